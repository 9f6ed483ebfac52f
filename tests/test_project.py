import ast
import re
from pathlib import Path

import nbformat
import pytest

import cropcap
from cropcap.product.notebook_copies import all_notebooks

PACKAGE = Path(cropcap.__file__).parent
# Each imports only from itself and from the lines above its own.
ORDER = [
    {"settings"},
    {"core"},
    {"profiles", "training", "data"},
    {"cropping", "captioning"},
    {"feedback"},
    {"runs", "answers", "loading"},
    {"experiments"},
    {"widgets"},
    {"product"},
    {"__init__", "__main__"},
]
LEVEL = {name: level for level, names in enumerate(ORDER) for name in names}


def imported_by(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{'.' * node.level}{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (prefix + alias.name for alias in node.names)


@pytest.mark.parametrize("part", sorted(LEVEL))
def test_imports_run_one_way(part):
    paths = [*PACKAGE.glob(f"{part}/**/*.py"), *PACKAGE.glob(f"{part}.py")]
    modules = {module for path in paths for module in imported_by(path.read_bytes())}
    parts = {module.split(".")[1] for module in modules if module.startswith("cropcap.")} - {part}
    assert paths and not [module for module in modules if module.startswith(".")]
    assert not {other for other in parts if LEVEL[other] >= LEVEL[part]}


def test_every_part_has_a_place_in_the_order():
    assert {path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("*.py")} == set(
        LEVEL
    )


@pytest.mark.parametrize("path", all_notebooks(), ids=lambda path: path.stem)
def test_notebooks_do_not_import_commands(path):
    cells = [cell.source for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
    modules = [module for source in cells for module in imported_by(source)]
    assert modules and not [m for m in modules if re.search(r"_commands?\.|\.cli\b|\.options\.", m)]
