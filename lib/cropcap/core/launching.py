"""Starting a command's work in several processes: `--processes N` on this machine, or torchrun."""

import logging
import os
import socket
import tempfile
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from pathlib import Path

import torch
from torch.multiprocessing import ProcessExitedException, ProcessRaisedException, spawn

from cropcap.core.devices import pick_device
from cropcap.core.errors import CropcapError
from cropcap.core.processes import (
    LAUNCH_VARIABLES,
    MEETING_POINT,
    leave,
    on_main,
    process_count,
    process_index,
)

Work = Callable[[], object]


def together(work: Work, processes: int = 1, then: Work = lambda: None) -> None:
    """Do the work in that many processes, or in torchrun's. Only one of them prints, and does `then`."""
    if processes > 1:
        _spawn(work, processes)
    else:
        with redirect_stdout(None) if process_index() else nullcontext():
            work()
    on_main(then)
    leave()


def _spawn(work: Work, processes: int) -> None:
    _check_room(processes)
    logging.getLogger("torch.multiprocessing.spawn").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        try:
            spawn(
                _process, (work, processes, max(1, torch.get_num_threads() // processes), folder), processes
            )
        except (ProcessExitedException, ProcessRaisedException) as error:
            # When one process fails the others lose their connection, so its own message comes first.
            causes = [path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.error"))]
            raise CropcapError(causes[0] if causes else f"Training stopped: {error}") from error


def _check_room(processes: int) -> None:
    if process_count() > 1:
        raise CropcapError("torchrun has started the processes already. Leave out --processes.")
    if ":" in os.environ.get("CROPCAP_DEVICE", ""):
        raise CropcapError(
            "CROPCAP_DEVICE names one GPU. To choose several, set CUDA_VISIBLE_DEVICES instead."
        )
    if pick_device().type != "cpu" and processes > (cards := torch.accelerator.device_count()):
        raise CropcapError(
            f"Each of {processes} processes needs a GPU, and this machine has {cards}. "
            "Use fewer, or set CROPCAP_DEVICE=cpu."
        )


def _process(index: int, work: Work, processes: int, threads: int, folder: Path) -> None:
    os.environ.update(zip(LAUNCH_VARIABLES, map(str, (index, processes) * 2), strict=True))
    # They meet through a file and talk over the loopback interface, so no port is open to the network.
    loopback = socket.if_indextoname(1)
    os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback, OMP_NUM_THREADS=str(threads))
    os.environ[MEETING_POINT] = f"file://{folder / 'meeting'}"
    torch.set_num_threads(threads)
    try:
        together(work)
    except (CropcapError, OSError) as error:
        (folder / f"{index}.error").write_text(str(error), encoding="utf-8")
        raise
