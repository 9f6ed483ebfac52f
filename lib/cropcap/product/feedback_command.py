"""`cropcap feedback`: caption the photos into a store, and serve the form through Voilà."""

import argparse
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import nbformat

from cropcap.answers.store import Store
from cropcap.core.errors import CropcapError
from cropcap.core.kernels import KERNEL, own_kernel
from cropcap.product.caption_command import caption_row
from cropcap.product.captioner import Captioner
from cropcap.product.inputs import find_photos
from cropcap.product.rows import Row, print_rows
from cropcap.product.tasks import add_task

IDLE_SECONDS = 3600  # after which the kernel of a closed page is stopped


def feedback_command(arguments: argparse.Namespace) -> int:
    if arguments.import_from or arguments.export:
        if arguments.paths:
            raise CropcapError("Name either photos to ask about, or --import and --export.")
        store = Store(arguments.store, create=bool(arguments.import_from))
        if arguments.import_from:
            print(f"Added {store.import_lines(arguments.import_from)} answers to {store.path}")
        if arguments.export:
            print(f"Wrote {store.export_lines(arguments.export)} answers to {arguments.export}")
        return 0
    store = Store(arguments.store, create=bool(arguments.paths))
    task_ids = _caption_into(store, arguments) if arguments.paths else [task.id for task in store.tasks()]
    if not task_ids:
        raise CropcapError("There are no photos to ask about.")
    return _serve(store, task_ids, arguments.port, not arguments.no_browser)


def _caption_into(store: Store, arguments: argparse.Namespace) -> list[int]:
    inputs, task_ids = find_photos(arguments.paths), []

    def rows() -> Iterator[list[Row]]:
        for result in Captioner(arguments.run).caption_inputs(inputs):
            if result.caption:
                task_ids.append(add_task(store, result))
            yield [caption_row(result)]

    print_rows(rows(), len(inputs), False, lambda row: "")
    return task_ids


def _serve(store: Store, task_ids: Sequence[int], port: int, open_browser: bool) -> int:
    source = (
        "from cropcap.widgets.form import FeedbackForm\nfrom cropcap.answers.store import Store\n"
        f"FeedbackForm(Store({str(store.path)!r}), {list(task_ids)})"
    )
    spec = {"name": KERNEL, "display_name": KERNEL, "language": "python"}
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(source)], metadata={"kernelspec": spec}
    )
    print(f"Answers are saved in {store.path}. Stop with Ctrl+C, then see: cropcap teach -h", flush=True)
    # Voilà serves the notebook's folder too, so that holds nothing else.
    with tempfile.TemporaryDirectory() as folder, own_kernel():
        nbformat.write(notebook, path := Path(folder, "feedback.ipynb"))
        options = [
            "--token",
            "--Voila.ip=localhost",
            f"--port={port}",
            f"--Voila.open_browser={open_browser}",
        ]
        options += [f"--MappingKernelManager.cull_idle_timeout={IDLE_SECONDS}"]
        with subprocess.Popen([sys.executable, "-m", "voila", path, *options], cwd=folder) as server:
            signal.signal(signal.SIGTERM, lambda *_: server.terminate())
            return server.wait()
