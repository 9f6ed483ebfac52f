"""A Jupyter kernel of this interpreter, for the chain and the form."""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from ipykernel.kernelspec import write_kernel_spec

from cropcap.core.processes import LAUNCH_VARIABLES

KERNEL = "cropcap"


@contextmanager
def own_kernel(*options: str, without: Sequence[str] = ()) -> Iterator[Path]:
    """The kernel called python3 may belong to another environment, so register this interpreter.

    It cannot import the modules in `without`. Yields the folder in which Jupyter now looks first.
    """
    launch = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({list(without)})); "
        "runpy.run_module('ipykernel_launcher', run_name='__main__')"
    )
    command = [sys.executable, "-c", launch, "-f", "{connection_file}"]
    options = ("--IPKernelApp.log_level=CRITICAL", *options)
    with tempfile.TemporaryDirectory() as folder:
        overrides = {"argv": [*command, *options]} if without else None
        write_kernel_spec(Path(folder, "kernels", KERNEL), overrides, list(options))
        with patch.dict(os.environ, JUPYTER_PATH=folder):
            for name in LAUNCH_VARIABLES:  # a kernel works alone, even under torchrun
                os.environ.pop(name, None)
            yield Path(folder)
