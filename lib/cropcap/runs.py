"""A run: one profile, one data folder, and the folder that keeps what was trained from them."""

import json
import os
import shlex
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Generic, TypeVar
from unittest.mock import patch

import torch
from filelock import FileLock, Timeout

from cropcap.core.checkpoints import (
    Model,
    checkpoint_path,
    load_checkpoint,
    load_learned_state,
    read_header,
    store_stage,
)
from cropcap.core.devices import pick_device
from cropcap.core.errors import CropcapError
from cropcap.core.fingerprints import code_fingerprint, fingerprint, seed_from
from cropcap.core.locations import default_run_folder
from cropcap.core.overrides import as_stored, differences
from cropcap.core.processes import on_main, process_index
from cropcap.core.running_code import check_patches_reach
from cropcap.profiles import get_profile
from cropcap.settings import Profile
from cropcap.training import Curve, Job

Value = TypeVar("Value")

_LOCKED = "CROPCAP_LOCKED_RUN"


@dataclass(frozen=True)
class Trained(Generic[Model]):
    """A model with its learning curve. In a fingerprint it stands for its weights."""

    weights: str
    model: Model = field(compare=False, repr=False)
    curve: Curve = field(compare=False, repr=False)


@dataclass
class Used:
    """What a run's results rest on so far."""

    weights: dict[str, str] = field(default_factory=dict)  # of each stage
    sections: set[str] = field(default_factory=lambda: {"data", "seed"})  # of the profile
    sources: set[str] = field(default_factory=set)  # of data


@dataclass
class Run:
    profile: Profile
    folder: Path = field(compare=False)
    data: Path | None = field(default=None, compare=False)
    overrides: Sequence[str] = field(default=(), compare=False)
    retrain: bool = field(default=False, compare=False)
    notebook: str | None = field(default=None, compare=False)  # a notebook trains no other notebook's stages
    used: Used = field(default_factory=Used, compare=False, repr=False)
    _first: "Run | None" = field(default=None, compare=False, repr=False)
    _memory: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)

    def once(self, key: str, make: Callable[[], Value]) -> Value:
        """What `make` returns, remembered for as long as its code stays the same."""
        return self.remembered(f"{key} {code_fingerprint(make)}", make)

    def with_seed(self, seed: int) -> "Run":
        """This run again with another seed, in a folder of its own."""
        if seed == self.profile.seed:
            return self
        profile, folder = replace(self.profile, seed=seed), self.folder / "studies" / f"seed-{seed}"
        return Run(profile, folder, self.data, self.overrides, self.retrain, _first=self)

    @property
    def first_seed(self) -> "Run":
        """The run that `with_seed` was called on. What comes from there is shared by a study's seeds."""
        return self._first or self

    def checkpoint(self, stage: str) -> Path:
        return checkpoint_path(self.folder, stage)

    def picture(self, title: str) -> Path:
        """A figure that is saved here goes into the report."""
        return self.folder / "pictures" / f"{self.notebook}. {title}.jpg"

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep others out of the folder. The holder's own processes and kernels inherit the lock."""
        self.folder.mkdir(parents=True, exist_ok=True)
        is_held = process_index() or os.environ.get(_LOCKED) == str(self.folder)
        try:
            lock = nullcontext() if is_held else FileLock(self.folder / ".lock").acquire(blocking=False)
        except Timeout as error:
            raise CropcapError(
                f"Another run is writing to {self.folder}. Wait for it, or choose another --out."
            ) from error
        with lock, patch.dict(os.environ, {_LOCKED: str(self.folder)}):
            yield

    def needs(self, what: str, notebook: str, problem: str, made_with: Sequence[str] | None) -> CropcapError:
        """The error for another notebook's work that is missing or does not fit, with the ways out."""
        words = ["cropcap", "reproduce", "--profile", self.profile.name, "--out", str(self.folder)]
        words += ["--data", str(self.data)] if self.data else []
        words += [word for override in self.overrides for word in ("--set", override)]
        advice = "Run that notebook first, with the same parameters and code as this one"
        if made_with is not None and list(made_with) != list(self.overrides):
            advice = (
                f"Notebook {notebook} ran with overrides = {json.dumps(list(made_with))}, and this one has "
                f"{json.dumps(list(self.overrides))}. Use the same here, or run that one again with these"
            )
        return CropcapError(
            f"This step needs {what} notebook {notebook} ({problem}).\n"
            f"{advice}:\n  {shlex.join([*words, '--only', notebook])}"
        )

    def load_or_train(
        self,
        stage: str,
        *,
        notebook: str | None,
        code: Any,
        settings: dict[str, Any],
        data: Any,
        upstream: Sequence[Trained[Any]] = (),
        build: Callable[[], Model],
        train: Callable[[Model, Job], Curve],
    ) -> Trained[Model]:
        """Load the stage's checkpoint if its settings, data, code and upstream weights match. Else train.

        `notebook` is the one that trains it, or None for any. `code` is the function that defines the stage,
        or a list of that and the functions which it was handed.
        """
        check_patches_reach(code)
        settings = settings | {"seed": self.profile.seed}
        recipe = {
            "data": fingerprint(data),
            "code": code_fingerprint(code),
            "upstream checkpoints": fingerprint(upstream),
        }
        path, key = self.checkpoint(stage), fingerprint([settings, recipe])
        mine = notebook is None or self.notebook in (None, notebook)

        def open_stage() -> Trained[Model]:
            asked = self.retrain and mine
            header = None if asked else on_main(lambda: read_header(path) if path.exists() else None)
            reason = "asked to retrain" if asked else _mismatch(header, settings, recipe)
            if reason and not mine:
                raise self.needs(f"{stage!r} from", str(notebook), reason, (header or {}).get("overrides"))
            torch.manual_seed(seed_from(self.profile.seed, "weights"))
            model = build().to(pick_device())
            if reason:
                print(f"{stage}: training ({reason})", flush=True)
                resume_path, started = path.with_name(f"{stage}.{key}.resume"), time.monotonic()
                curve = train(model, Job(stage, self.profile.seed, resume_path))
                about = {"recipe": recipe, "settings": as_stored(settings), "overrides": self.overrides}
                on_main(lambda: store_stage(self.folder, stage, model, about | {"curve": curve}))
                resume_path.unlink(missing_ok=True)
                print(f"{stage}: trained in {time.monotonic() - started:.0f} s", flush=True)
            tensors, stored = on_main(lambda: load_checkpoint(path))
            load_learned_state(model, tensors)
            if mine and not reason:
                print(f"{stage}: loaded its checkpoint", flush=True)
            return Trained(stored["weights"], model.eval(), stored["curve"])

        trained = self.remembered(f"{stage} {key}", open_stage)
        self.used.weights[stage] = trained.weights
        self.used.sections |= settings.keys() & vars(self.profile).keys()
        return trained

    def remembered(self, key: str, make: Callable[[], Value]) -> Value:
        if key not in self._memory:
            self._memory[key] = make()
        return self._memory[key]


def open_run(
    profile: str = "demo",
    data: str | Path | None = None,
    out: str | Path | None = None,
    overrides: Sequence[str] = (),
    retrain: bool = False,
    notebook: str | None = None,
) -> Run:
    """With `data`, every profile learns from that folder and not from drawn scenes."""
    settings = get_profile(profile, ["data.source=real", *overrides] if data else overrides)
    folder = Path(out or default_run_folder(profile)).expanduser().resolve()
    data_folder = Path(data).expanduser().resolve() if data else None
    if data_folder and not data_folder.is_dir():
        raise CropcapError(f"{data}: no such folder.")
    if data_folder and settings.data.source == "scenes":
        raise CropcapError(f"data.source=scenes would leave {data} unread. Give one or the other.")
    if not data_folder and settings.data.source == "real":
        raise CropcapError(f"The {profile} profile reads real photos. Name their folder with --data.")
    return Run(settings, folder, data_folder, tuple(overrides), retrain, notebook)


def _mismatch(header: dict[str, Any] | None, settings: dict[str, Any], recipe: dict[str, str]) -> str:
    if header is None:
        return "no checkpoint yet"
    if "seed" not in header["settings"]:
        return "an earlier release trained it"
    changes = differences(header["settings"], settings)
    return "; ".join(
        changes + [f"{part} changed" for part in recipe if header["recipe"][part] != recipe[part]]
    )
