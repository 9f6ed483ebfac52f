"""Copy a demo run's outputs into the committed notebooks: store_outputs.py RUN_FOLDER."""

import sys
from pathlib import Path

import nbformat

from cropcap.product.notebook_copies import all_notebooks

WIDGET = "application/vnd.jupyter.widget-view+json"

for path in all_notebooks():
    notebook = nbformat.read(path, 4)
    executed = nbformat.read(Path(sys.argv[1]) / path.parent.name / path.name, 4)
    parameters = executed.metadata.papermill.parameters
    if parameters["profile"] != "demo" or parameters["overrides"]:
        sys.exit(
            f"{path.name} did not run on the plain demo profile. Outputs of real data are never committed."
        )
    code, results = ([c for c in each.cells if c.cell_type == "code"] for each in (notebook, executed))
    results = [cell for cell in results if "injected-parameters" not in cell.metadata.tags]
    if [cell.source for cell in results] != [cell.source for cell in code]:
        sys.exit(f"{path.name}'s code has changed since that run.")

    for count, (cell, result) in enumerate(zip(code, results, strict=True), start=1):
        cell.execution_count = count
        cell.outputs = [
            output for output in result.outputs if output.get("name") != "stderr"
        ]  # may name local paths
        for output in cell.outputs:
            if "execution_count" in output:
                output.execution_count = count
            if WIDGET in output.get("data", {}):  # shown on GitHub, and in a notebook that is not yet trusted
                output.data["text/plain"] = "This is interactive. Run the notebook to use it."
    notebook.metadata.pop("widgets", None)
    if "widgets" in executed.metadata:
        notebook.metadata.widgets = executed.metadata.widgets
    nbformat.write(notebook, path)
