"""Settings by their dotted names: listing them, changing them, and saying how two sets differ."""

import difflib
import json
import math
from collections.abc import Iterable
from dataclasses import Field, asdict, fields, is_dataclass, replace
from typing import Any, TypeVar, get_args

from cropcap.core.errors import CropcapError

Settings = TypeVar("Settings")


def overridden(settings: Settings, overrides: Iterable[str]) -> Settings:
    """With each `"reward.scale=2"` applied."""
    valid = list(flatten(settings))
    for override in [overrides] if isinstance(overrides, str) else overrides:
        setting, equals, text = (part.strip() for part in override.partition("="))
        if setting not in valid:
            close = "".join(
                f" Did you mean {match}?" for match in difflib.get_close_matches(setting, valid, 1)
            )
            raise CropcapError(f"Unknown setting {setting!r}.{close} Valid names: {', '.join(valid)}.")
        if not equals:
            raise CropcapError(f"{override!r} has no value. Write {setting}=VALUE.")
        settings = _with_value(settings, setting.split("."), text, setting)
    return settings


def flatten(settings: Any, prefix: str = "") -> dict[str, Any]:
    """Dotted name -> value, for everything that `--set` can change."""
    flat: dict[str, Any] = {}
    for item in fields(settings):
        value = getattr(settings, item.name)
        if is_dataclass(value):
            flat |= flatten(value, f"{prefix}{item.name}.")
        elif prefix or item.name != "name":
            flat[prefix + item.name] = value
    return flat


def _with_value(settings: Any, path: list[str], text: str, setting: str) -> Any:
    head, *rest = path
    if rest:
        return replace(settings, **{head: _with_value(getattr(settings, head), rest, text, setting)})
    item = next(item for item in fields(settings) if item.name == head)
    return replace(settings, **{head: _parse(item, text, setting)})


def _parse(item: Field[Any], text: str, setting: str) -> Any:
    if item.type is str:
        return text
    if item.type not in (int, float):
        choices = {"true": True, "false": False} if item.type is bool else {c: c for c in get_args(item.type)}
        if text.lower() not in choices:
            raise CropcapError(f"{setting} cannot be {text!r}. Choose from: {', '.join(choices)}.")
        return choices[text.lower()]

    low, high = item.metadata.get("range", (math.ulp(0), math.inf))
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    whole = item.type is int
    if not (math.isfinite(number) and low <= number <= high and (number.is_integer() or not whole)):
        bounds = f"from {low}" if "range" in item.metadata else "above 0"
        bounds += f" to {high}" if high < math.inf else ""
        raise CropcapError(f"{setting} cannot be {text!r}. Give a {'whole ' * whole}number {bounds}.")
    return int(number) if whole else number


def as_stored(settings: dict[str, Any]) -> dict[str, Any]:
    """Named settings as JSON holds them."""
    return json.loads(json.dumps(settings, default=asdict))


def differences(stored: dict[str, Any], settings: dict[str, Any]) -> list[str]:
    """How `settings` differ from what `as_stored` gave earlier. One added since was at its default then."""
    found = []
    for name, now in settings.items():
        if isinstance(stored.get(name), dict) and is_dataclass(now):
            then = {item.name: item.default for item in fields(now)} | stored[name]
            changes = differences(then, {item.name: getattr(now, item.name) for item in fields(now)})
            found += [f"{name}.{change}" for change in changes]
        elif stored.get(name) != now:
            is_short = name in stored and isinstance(now, int | float | str)
            found.append(f"{name} changed from {stored[name]} to {now}" if is_short else f"{name} changed")
    return found
