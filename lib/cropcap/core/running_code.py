"""A description of the code that a function would run, read from memory and not from files.

It follows names to what they stand for now, so a patch or a function from a notebook's cell counts.
Where code lives, its comments, and the names of its functions and variables do not.
"""

import dis
import sys
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import lru_cache
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from torch import Tensor

from cropcap.core.errors import CropcapError

# These count by name alone, as installed libraries do. They decide nothing that is learned, or what they
# decide reaches a fingerprint as settings and data.
PLUMBING = tuple(
    f"cropcap.{name}"
    for name in (
        "core.",
        "runs",
        "settings",
        "profiles",
        "data.cache",
        "data.examples",
        "data.photos",
        "data.shards",
        "experiments.sources",
        "experiments.measures",
    )
)
_NO_EFFECT = ("NOP", "RESUME", "PRECALL", "PUSH_NULL", "EXTENDED_ARG")
_METHODS = (FunctionType, property, staticmethod, classmethod)


def described(roots: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    """Each object reached, with an entry in which other objects stand as their number."""
    entered = {root.__module__ for root in roots if isinstance(root, FunctionType)}
    queue: list[Any] = [roots]
    numbers: dict[int, int] = {}

    def mention(value: Any) -> Any:
        if value is None or type(value) in (bool, int, float, str, bytes):
            return repr(value)
        if type(value) is tuple:  # equal tuples may or may not be one object
            return list(map(mention, value))
        if _counts_by_name(value, entered):
            return value.__name__
        if id(value) not in numbers:
            numbers[id(value)] = len(queue)
            queue.append(value)
        return numbers[id(value)]

    for value in queue:
        yield value, value if isinstance(value, Tensor) else list(map(mention, _parts(value, entered)))


def check_patches_reach(code: Any) -> None:
    """A patch of a name does nothing to code that had imported it, which would run as if it had none."""
    reached = {id(value): value for value, _ in described([code])}
    for function in (value for value in reached.values() if isinstance(value, FunctionType)):
        name, home = function.__qualname__, function.__globals__
        is_ours = home.get("__name__", "").startswith("cropcap.") and "__wrapped__" not in vars(function)
        if is_ours and id(home.get(name, function)) not in reached:
            modules = list(sys.modules.items())
            users = [n for n, m in modules if n.startswith("cropcap.") and vars(m).get(name) is function]
            raise CropcapError(
                f"{home['__name__']}.{name} was replaced, but this step took the original earlier and would "
                "run that. Give your function to an arm, as in docs/experiments.md"
                + f", or replace it where it is used: {', '.join(users)}"
                * bool(users)
            )


def _counts_by_name(value: Any, entered: set[str]) -> bool:
    if isinstance(value, type):
        return not _is_followed(value.__module__, entered)
    if isinstance(value, FunctionType) and _is_followed(value.__globals__.get("__name__", ""), entered):
        return False
    if "__wrapped__" in getattr(value, "__dict__", ()):  # a library's decorator, such as `cache`
        return _counts_by_name(value.__wrapped__, entered)
    return isinstance(value, ModuleType | FunctionType | BuiltinFunctionType)


def _parts(value: Any, entered: set[str]) -> list[Any]:
    if isinstance(value, FunctionType) and _is_followed(value.__globals__.get("__name__", ""), entered):
        cells = {}
        for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with suppress(ValueError):  # not assigned yet
                cells[name] = cell.cell_contents
        steps = _steps(value.__code__, value.__globals__, cells)
        attributes = [item for item in vars(value).items() if item[0][:2] != "__"]
        return [value.__defaults__, value.__kwdefaults__, *attributes, *steps]
    if isinstance(value, type):
        members = [(n, m) for n, m in vars(value).items() if isinstance(m, _METHODS) or n[:2] != "__"]
        return [value.__bases__, *sorted(members, key=lambda member: member[0])]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, staticmethod | classmethod) or "__wrapped__" in getattr(value, "__dict__", ()):
        return [value.__wrapped__]
    return _contents(value)


def _contents(value: Any) -> list[Any]:
    if type(value) in (set, frozenset):
        return sorted(value, key=repr)
    if type(value) in (list, tuple, dict):
        return list(value.items() if isinstance(value, dict) else value)
    if is_dataclass(value):
        return [type(value), *(getattr(value, item.name) for item in fields(value) if item.compare)]
    try:
        recipe = value.__reduce_ex__(4)  # what pickle would store
    except Exception:  # such as an open file
        return [type(value)]
    return [recipe] if isinstance(recipe, str) else [*recipe[:3], *(list(rest or ()) for rest in recipe[3:5])]


def _is_followed(module: str, entered: set[str]) -> bool:
    package = module.partition(".")[0]
    if package == "cropcap":
        return module in entered or not module.startswith(PLUMBING)
    is_installed = "-packages" in (getattr(sys.modules.get(package), "__file__", None) or "")
    return package == "__main__" or not (is_installed or package in sys.stdlib_module_names)


def _steps(code: CodeType, scope: dict[str, Any], cells: dict[str, Any]) -> list[Any]:
    """Each operation with its operand. A name from outside the function gives way to what it stands for."""
    steps: list[tuple[str, Any]] = []
    places, jumps = [], []
    for step in _instructions(code):
        name = step.argval
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(steps[-1][1], ModuleType):
            steps[-1] = ("value", _attribute(steps[-1][1], name))
            continue
        places.append(step.offset)
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            steps.append(("value", scope.get(name, name)))
        elif step.opname == "LOAD_DEREF" and name in cells and name in code.co_freevars:
            steps.append(("value", cells[name]))
        elif step.opcode in dis.hasconst:
            constant = code.co_consts[step.arg or 0]
            is_nested = isinstance(constant, CodeType)
            steps.append(("value", tuple(_steps(constant, scope, cells)) if is_nested else constant))
        elif step.opcode in dis.hasjrel:
            jumps.append(len(steps))
            steps.append((step.opname, step.argval))
        else:
            steps.append((step.opname, name if step.opcode in dis.hasname else step.arg))
    for i in jumps:
        steps[i] = (steps[i][0], bisect_left(places, steps[i][1]))
    return steps


def _attribute(module: ModuleType, name: str) -> Any:
    """A library's state, such as its random generator, is not code."""
    value = getattr(module, name, name)
    is_code = callable(value) or isinstance(value, ModuleType)
    return value if is_code or _is_followed(module.__name__, set()) else name


@lru_cache(maxsize=4096)
def _instructions(code: CodeType) -> list[dis.Instruction]:
    return [step for step in dis.get_instructions(code) if step.opname not in _NO_EFFECT]
