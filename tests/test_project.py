import ast
from pathlib import Path

import pytest

import cropcap

PACKAGE = Path(cropcap.__file__).parent


@pytest.mark.parametrize(
    ("layer", "forbidden"),
    [
        ("data", {"cropping", "captioning", "feedback", "chain", "cli"}),
        ("cropping", {"captioning", "feedback", "chain", "cli"}),
        ("captioning", {"cropping", "feedback", "chain", "cli"}),
        ("feedback", {"cropping", "chain", "cli"}),
    ],
)
def test_imports_run_one_way(layer, forbidden):
    nodes = [
        node for path in (PACKAGE / layer).glob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))
    ]
    modules = [node.module.split(".") for node in nodes if isinstance(node, ast.ImportFrom)]
    imported = {parts[1] for parts in modules if parts[0] == "cropcap" and len(parts) > 1}
    assert layer in imported and not imported & forbidden
