"""Running the notebooks in order, through papermill."""

import logging
import re
import sys
import time
from collections.abc import Sequence
from functools import partial
from itertools import count
from pathlib import Path

import papermill
from nbclient.exceptions import DeadKernelError

from cropcap.core.errors import CropcapError
from cropcap.core.kernels import KERNEL, own_kernel
from cropcap.core.launching import together
from cropcap.core.processes import process_count
from cropcap.product.notebook_copies import all_notebooks, is_unedited_output, stamped
from cropcap.runs import open_run

PRELOAD = "from cropcap.core.preloading import preload; preload('cropcap.widgets.display'); del preload"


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
    run, notebooks = open_run(profile, data, out, overrides, retrain), select_notebooks(only)
    folder = run.folder
    several = processes > 1 or process_count() > 1
    parameters: dict[str, object] = {
        "profile": profile,
        "data": str(run.data) if data else None,
        "out": str(folder),
        "overrides": list(overrides),
        "retrain": retrain and not several,
    }
    started = time.monotonic()
    with run.locked():
        execute = partial(_execute_all, notebooks, folder, parameters, started)
        if several:
            from cropcap.experiments.studies import train_for_notebooks  # slow to import

            together(
                partial(train_for_notebooks, run, [path.stem[:2] for path in notebooks]),
                processes,
                then=execute,
            )
        else:
            execute()
    return folder


def _execute_all(notebooks: list[Path], folder: Path, parameters: dict[str, object], started: float) -> None:
    with own_kernel(f"--IPKernelApp.exec_lines={PRELOAD}"):
        for position, notebook in enumerate(notebooks, start=1):
            name = f"{notebook.parent.name}/{notebook.name}"
            print(f"[{position}/{len(notebooks)}] {name}, at {_clock(started)}", flush=True)
            _execute(notebook, folder, parameters)
    print(f"Done in {_clock(started)}. The executed notebooks are in {folder}")
    if any(notebook.name.startswith("07") for notebook in notebooks):
        print(f"Open {folder / 'report.html'} for the results.")


def _execute(notebook: Path, folder: Path, parameters: dict[str, object]) -> None:
    content, name = stamped(notebook), Path(notebook.parent.name, notebook.name)
    places = (folder / ("executed/" * depth) / name for depth in count())
    executed = next(place for place in places if not place.exists() or is_unedited_output(place, content))
    if executed != folder / name:
        print(f"    The notebook of that name may hold your edits, so this run goes to {executed}")
    executed.parent.mkdir(parents=True, exist_ok=True)
    logging.getLogger("papermill").setLevel(logging.ERROR)
    logging.getLogger("papermill.translators").setLevel(logging.ERROR)
    try:
        papermill.execute_notebook(
            content,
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


def _clock(started: float) -> str:
    minutes, seconds = divmod(round(time.monotonic() - started), 60)
    return f"{minutes}:{seconds:02d}"
