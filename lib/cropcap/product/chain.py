"""Running the notebooks in order, through papermill."""

import logging
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path

import papermill
from filelock import FileLock, Timeout
from nbclient.exceptions import DeadKernelError

from cropcap.core.errors import CropcapError
from cropcap.core.kernels import KERNEL, own_kernel
from cropcap.core.launching import together
from cropcap.core.locations import NOTEBOOK_FOLDERS, default_run_folder, workbook_folder
from cropcap.core.processes import process_count, process_index
from cropcap.profiles import get_profile
from cropcap.runs import open_run

PRELOAD = "from cropcap.core.preloading import preload; preload('cropcap.widgets.display'); del preload"


def all_notebooks() -> list[Path]:
    return [path for name in NOTEBOOK_FOLDERS for path in sorted((workbook_folder() / name).glob("*.ipynb"))]


def select_notebooks(only: Sequence[str] = ()) -> list[Path]:
    """In chain order. A notebook is named by its number, or for data_prep by its name."""

    def names(path: Path) -> set[str]:
        number = path.stem[:2] if path.stem[0].isdigit() else path.stem
        return {number, number.lstrip("0"), path.stem, path.parent.name}

    notebooks = all_notebooks()
    if unknown := set(only).difference(*map(names, notebooks)):
        valid = ", ".join(path.stem[:2] if path.stem[0].isdigit() else path.stem for path in notebooks)
        raise CropcapError(f"No notebook is called {sorted(unknown)[0]!r}. Choose from: {valid}, data_prep.")
    return [path for path in notebooks if not only or names(path) & set(only)]


def reproduce(
    profile: str = "demo",
    data: Path | None = None,
    out: Path | None = None,
    only: Sequence[str] = (),
    overrides: Sequence[str] = (),
    retrain: bool = False,
    processes: int = 1,
) -> Path:
    """Execute the notebooks into the run folder, and return that folder."""
    settings, notebooks = get_profile(profile, overrides), select_notebooks(only)
    if data is not None and not data.is_dir():
        raise CropcapError(f"{data}: no such folder.")
    if data is None and settings.data.source == "real":
        raise CropcapError(f"The {profile} profile reads real photos. Name their folder with --data.")
    folder = (out or default_run_folder(profile)).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    several = processes > 1 or process_count() > 1
    parameters: dict[str, object] = {
        "profile": profile,
        "data": str(data.resolve()) if data else None,
        "out": str(folder),
        "overrides": list(overrides),
        "retrain": retrain and not several,
    }
    started = time.monotonic()
    with nullcontext() if process_index() else _sole_use_of(folder):
        execute = partial(_execute_all, notebooks, folder, parameters, started)
        if several:
            from cropcap.experiments.notebook_work import work_ahead  # slow to import

            run = open_run(profile, data, folder, overrides, retrain)
            together(partial(work_ahead, run, [path.stem[:2] for path in notebooks]), processes, then=execute)
        else:
            execute()
    return folder


def _execute_all(notebooks: list[Path], folder: Path, parameters: dict[str, object], started: float) -> None:
    with own_kernel(f"--IPKernelApp.exec_lines={PRELOAD}"):
        for position, notebook in enumerate(notebooks, start=1):
            name = f"{notebook.parent.name}/{notebook.name}"
            print(f"[{position}/{len(notebooks)}] {name}, at {_clock(started)}", flush=True)
            _execute(notebook, folder / name, parameters)
    print(f"Done in {_clock(started)}. The executed notebooks are in {folder}")
    if notebooks[-1] == all_notebooks()[-1]:
        print(f"Open {folder / 'report.html'} for the results.")


def _execute(notebook: Path, executed: Path, parameters: dict[str, object]) -> None:
    executed.parent.mkdir(exist_ok=True)
    logging.getLogger("papermill").setLevel(logging.ERROR)
    logging.getLogger("papermill.translators").setLevel(logging.ERROR)
    try:
        papermill.execute_notebook(
            notebook,
            executed,
            parameters,
            kernel_name=KERNEL,
            progress_bar=False,
            log_output=True,
            stdout_file=_Indented(),
            cwd=executed.parent,
        )
    except papermill.PapermillExecutionError as error:
        cause = error.evalue if error.ename == "CropcapError" else f"{error.ename}: {error.evalue}"
        raise CropcapError(
            f"{notebook.name} failed in cell [{error.exec_count}]: {cause}\nSee {executed}"
        ) from error
    except DeadKernelError as error:
        raise CropcapError(
            f"{notebook.name}: the kernel died, perhaps out of memory. See {executed}"
        ) from error


class _Indented:
    """Shows what a notebook prints, under its name."""

    def write(self, text: str) -> None:
        sys.stdout.write(re.sub(r"(?m)^(?=.)", "    ", text))

    def flush(self) -> None:
        sys.stdout.flush()


@contextmanager
def _sole_use_of(folder: Path) -> Iterator[None]:
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout as error:
        raise CropcapError(
            f"Another run is writing to {folder}. Wait for it, or choose another --out."
        ) from error
    with lock:
        yield


def _clock(started: float) -> str:
    minutes, seconds = divmod(round(time.monotonic() - started), 60)
    return f"{minutes}:{seconds:02d}"
