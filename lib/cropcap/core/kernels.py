"""A Jupyter kernel of this interpreter, for the chain and the form."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from ipykernel.kernelspec import write_kernel_spec

from cropcap.core.processes import LAUNCH_VARIABLES

KERNEL = "cropcap"


@contextmanager
def own_kernel(*options: str) -> Iterator[None]:
    """The kernel called python3 may belong to another environment, so register this interpreter."""
    with tempfile.TemporaryDirectory() as folder:
        write_kernel_spec(
            Path(folder, "kernels", KERNEL), extra_arguments=["--IPKernelApp.log_level=CRITICAL", *options]
        )
        with patch.dict(os.environ, JUPYTER_PATH=folder):
            for name in LAUNCH_VARIABLES:  # a kernel works alone, even under torchrun
                os.environ.pop(name, None)
            yield
