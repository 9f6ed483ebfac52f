"""Serving one widget through Voilà, on localhost and behind a token."""

import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat

from cropcap.core.kernels import KERNEL, own_kernel

CLOSED_SECONDS = 45  # after which the kernel of a closed page is stopped; an open page's never is
PAGE = Path(__file__).with_name("form_page")


def serve(source: str, title: str, port: int, open_browser: bool) -> int:
    """Each visit runs `source` in a new kernel, and shows its last value. Returns the exit status."""
    spec = {"name": KERNEL, "display_name": KERNEL, "language": "python"}
    notebook = nbformat.v4.new_notebook(
        cells=[nbformat.v4.new_code_cell(source)], metadata={"kernelspec": spec, "title": title}
    )
    # Voilà serves the notebook's folder too, so that holds nothing else.
    with tempfile.TemporaryDirectory() as folder, own_kernel(without=("debugpy", "jedi")) as jupyter:
        shutil.copytree(PAGE, jupyter / "voila" / "templates" / "cropcap")
        nbformat.write(notebook, path := Path(folder, "page.ipynb"))
        options = [
            "--token",
            "--Voila.ip=localhost",
            f"--port={port}",
            f"--Voila.open_browser={open_browser}",
            "--template=cropcap",
            f"--MappingKernelManager.cull_idle_timeout={CLOSED_SECONDS}",
            "--MappingKernelManager.cull_interval=5",
        ]
        with subprocess.Popen([sys.executable, "-m", "voila", path, *options], cwd=folder) as server:
            signal.signal(signal.SIGTERM, lambda *_: server.terminate())
            try:
                return server.wait()
            finally:  # an interrupt may have reached this process alone
                server.terminate()
                server.wait()
