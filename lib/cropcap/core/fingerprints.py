"""Short hashes of settings, data, weights and code, which decide when stored work may be reused."""

import ast
import hashlib
import inspect
import json
import sys
import textwrap
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from torch import Tensor

# What these hold reaches a fingerprint as values, or does not affect what is trained.
_NOT_TRAINING_CODE = {
    f"cropcap.{name}"
    for name in (
        "runs",
        "settings",
        "core.errors",
        "core.files",
        "core.progress",
        "core.processes",
        "core.model_hub",
        "core.locations",
        "experiments.sources",
        "data.examples",
    )
}


def fingerprint(value: Any) -> str:
    """Hash JSON-like values, tensors and dataclasses. Fields with `compare=False` do not count."""
    return hashlib.sha256(json.dumps(value, default=_plain, sort_keys=True).encode()).hexdigest()[:16]


def seed_from(*parts: Any) -> int:
    return int(fingerprint(parts)[:15], 16)


def _plain(value: Any) -> Any:
    if isinstance(value, Tensor):
        return hashlib.sha256(value.cpu().numpy().tobytes()).hexdigest()
    if is_dataclass(value):
        return {item.name: getattr(value, item.name) for item in fields(value) if item.compare}
    raise TypeError(f"Cannot fingerprint a {type(value).__name__}")


@cache
def code_fingerprint(function: Callable[..., Any]) -> str:
    """Hash a function, the helpers beside it that it names, and the package modules those rely on.

    Comments, docstrings and layout do not count.
    """
    sources: dict[str, str] = {}
    _collect(function, sources)
    return fingerprint(sources)


def _collect(code: Callable[..., Any] | ModuleType, sources: dict[str, str]) -> None:
    if isinstance(code, ModuleType):
        name, module, source = code.__name__, code, Path(inspect.getfile(code)).read_text(encoding="utf-8")
    else:
        module = sys.modules[code.__module__]
        name, source = f"{module.__name__}:{code.__qualname__}", textwrap.dedent(inspect.getsource(code))
    if name in sources:
        return
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    sources[name] = ast.unparse(tree)

    origins = _imported_from(module)
    for used in {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} & vars(module).keys():
        value = vars(module)[used]
        if used in origins:
            origin = value if isinstance(value, ModuleType) else sys.modules[origins[used]]
            if origin.__name__ not in _NOT_TRAINING_CODE:
                _collect(origin, sources)
        elif code is not module and callable(value) and getattr(value, "__module__", None) == module.__name__:
            _collect(value, sources)
        elif code is not module and used.isupper():
            sources[f"{module.__name__}:{used}"] = repr(value)


@cache
def _imported_from(module: ModuleType) -> dict[str, str]:
    """For each name that a module imports from this package, the module it comes from."""
    return {
        alias.asname or alias.name: node.module
        for node in ast.parse(inspect.getsource(module)).body
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith("cropcap")
        for alias in node.names
    }
