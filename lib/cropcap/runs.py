"""A run: one profile, one data folder, and the folder that keeps what was trained from them."""

import shlex
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field, is_dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch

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
from cropcap.core.processes import on_main
from cropcap.profiles import get_profile
from cropcap.settings import Profile
from cropcap.training import Curve, Job

Value = TypeVar("Value")


@dataclass(frozen=True)
class Trained(Generic[Model]):
    """A model with its learning curve. In a fingerprint it stands for its weights."""

    weights: str
    model: Model = field(compare=False, repr=False)
    curve: Curve = field(compare=False, repr=False)


@dataclass
class Run:
    profile: Profile
    folder: Path
    data: Path | None = None
    overrides: Sequence[str] = ()
    retrain: bool = False
    notebook: str | None = None  # a notebook trains its own stages only; None trains whatever is asked for
    used: dict[str, str] = field(default_factory=dict)  # stage -> weights, for each stage opened so far
    sections_used: set[str] = field(
        default_factory=lambda: {"data", "seed"}
    )  # of the profile, by those stages
    _memory: dict[str, Any] = field(default_factory=dict, repr=False)

    def once(self, key: str, make: Callable[[], Value]) -> Value:
        if key not in self._memory:
            self._memory[key] = make()
        return self._memory[key]

    def checkpoint(self, stage: str) -> Path:
        return checkpoint_path(self.folder, stage)

    def command(self, notebook: str) -> str:
        """The command that runs one notebook of this run."""
        words = ["cropcap", "reproduce", "--profile", self.profile.name, "--out", str(self.folder)]
        words += ["--data", str(self.data)] if self.data else []
        words += [word for override in self.overrides for word in ("--set", override)]
        return shlex.join([*words, "--only", notebook])

    def load_or_train(
        self,
        stage: str,
        *,
        notebook: str,
        code: Callable[..., Any],
        settings: dict[str, Any],
        data: Any,
        upstream: Sequence[Trained[Any]] = (),
        build: Callable[[], Model],
        train: Callable[[Model, Job], Curve],
    ) -> Trained[Model]:
        """Load the stage's checkpoint if its settings, data, code and upstream weights match. Else train."""
        recipe = {
            "settings": fingerprint([settings, self.profile.seed]),
            "data": fingerprint(data),
            "code": code_fingerprint(code),
            "upstream checkpoints": fingerprint(upstream),
        }
        path = self.checkpoint(stage)

        def open_stage() -> Trained[Model]:
            mine = self.notebook in (None, notebook)
            reason = "asked to retrain" if self.retrain and mine else on_main(lambda: _mismatch(path, recipe))
            if reason and not mine:
                raise CropcapError(
                    f"This step needs {stage!r} from notebook {notebook} ({reason}). "
                    f"Run that notebook first, or:\n  {self.command(notebook)}"
                )
            torch.manual_seed(seed_from(self.profile.seed, "weights"))
            model = build().to(pick_device())
            if reason:
                print(f"{stage}: training ({reason})", flush=True)
                resume_path = path.with_name(f"{stage}.{fingerprint(recipe)}.resume")
                started = time.monotonic()
                curve = train(model, Job(stage, self.profile.seed, resume_path))
                described = {key: _described(value) for key, value in settings.items()}
                about = {"recipe": recipe, "settings": described, "curve": curve}
                on_main(lambda: store_stage(self.folder, stage, model, about))
                resume_path.unlink(missing_ok=True)
                print(f"{stage}: trained in {time.monotonic() - started:.0f} s", flush=True)
            elif mine:
                print(f"{stage}: loaded its checkpoint", flush=True)
            tensors, header = on_main(lambda: load_checkpoint(path))
            load_learned_state(model, tensors)
            self.used[stage] = header["weights"]
            self.sections_used |= settings.keys() & vars(self.profile).keys()
            return Trained(header["weights"], model.eval(), header["curve"])

        return self.once(f"{stage} {fingerprint(recipe)}", open_stage)


def open_run(
    profile: str = "demo",
    data: str | Path | None = None,
    out: str | Path | None = None,
    overrides: Sequence[str] = (),
    retrain: bool = False,
    notebook: str | None = None,
) -> Run:
    settings = get_profile(profile, overrides)
    folder = Path(out or default_run_folder(profile)).expanduser().resolve()
    data_folder = Path(data).expanduser().resolve() if data else None
    return Run(settings, folder, data_folder, tuple(overrides), retrain, notebook)


def _mismatch(path: Path, recipe: dict[str, str]) -> str | None:
    if not path.exists():
        return "no checkpoint yet"
    stored = read_header(path)["recipe"]
    changed = [part for part in recipe if stored.get(part) != recipe[part]]
    return f"{' and '.join(changed)} changed" if changed else None


def _described(value: Any) -> Any:
    return asdict(value) if is_dataclass(value) and not isinstance(value, type) else value
