"""How a setting is declared and checked."""

import dataclasses
import functools
import math
import numbers
import os
import types
import typing
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from langrec_spark.errors import InputError

Check = Callable[[Any], str | None]  # Returns what the value should have been, or None if it is fine.
P = TypeVar("P", bound="Params")

_KIND_NAMES = {int: "a whole number", float: "a finite number", bool: "true or false", str: "text"}


def at_least(low: float) -> Check:
    return lambda value: None if value >= low else f"at least {low:g}"


def at_most(high: float) -> Check:
    return lambda value: None if value <= high else f"at most {high:g}"


def above(low: float, why: str = "") -> Check:
    return lambda value: None if value > low else f"above {low:g}" + (f" ({why})" if why else "")


def below(high: float) -> Check:
    return lambda value: None if value < high else f"below {high:g}"


def param(default: Any, *checks: Check, help: str, required: bool = False, positional: bool = False) -> Any:
    """Declare a field. `required` binds the command line only; Python callers pass DataFrames instead of paths."""
    return dataclasses.field(
        default=default, metadata={"checks": checks, "help": help, "required": required, "positional": positional}
    )


@dataclass(frozen=True)
class Setting:
    """One declared field. Its annotation is int, float, bool, str or a Literal, a tuple of these, or one or None."""

    name: str
    kind: type
    choices: tuple[Any, ...]
    many: bool
    default: Any
    checks: tuple[Check, ...]
    help: str
    required: bool
    positional: bool
    group: str

    @property
    def key(self) -> str:
        """The TOML key. Python spells the reserved word `lambda` as `lambda_`."""
        return self.name.rstrip("_")

    @property
    def flag(self) -> str:
        return "--" + self.key.replace("_", "-")

    def checked(self, value: Any) -> Any:
        if value is None and self.default is None:
            return None
        if not self.many:
            return self._checked_one(value)
        return tuple(self._checked_one(one) for one in (value if isinstance(value, list | tuple) else [value]))

    def _checked_one(self, value: Any) -> Any:
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        wanted = self._kind_wanted(value) or next(filter(None, (check(value) for check in self.checks)), None)
        if wanted:
            raise InputError(f"The setting {self.key} must be {wanted}, not {value!r}.")
        return self.kind(value)

    def _kind_wanted(self, value: Any) -> str | None:
        if self.choices:
            return None if value in self.choices else "one of " + ", ".join(map(str, self.choices))
        accepted = {int: numbers.Integral, float: numbers.Real}.get(self.kind, self.kind)
        fits = isinstance(value, accepted) and isinstance(value, bool) == (self.kind is bool)
        return None if fits and (self.kind is not float or math.isfinite(value)) else _KIND_NAMES[self.kind]


def settings_of(cls: type["Params"]) -> tuple[Setting, ...]:
    return _settings_of(typing.cast(Hashable, cls))


@functools.cache
def _settings_of(cls: Any) -> tuple[Setting, ...]:
    hints = typing.get_type_hints(cls)
    found = []
    for field in dataclasses.fields(cls):
        hint = hints[field.name]
        if typing.get_origin(hint) in (typing.Union, types.UnionType):
            hint = typing.get_args(hint)[0]
        many = typing.get_origin(hint) is tuple
        hint = typing.get_args(hint)[0] if many else hint
        choices = typing.get_args(hint) if typing.get_origin(hint) is Literal else ()
        owner = next(base for base in cls.__mro__ if field.name in getattr(base, "__annotations__", {}))
        group = (owner.__doc__ or "").splitlines()[0]
        kind = type(choices[0]) if choices else hint
        found.append(Setting(field.name, kind, choices, many, field.default, group=group, **field.metadata))
    return tuple(found)


@dataclass(frozen=True, kw_only=True)
class Params:
    """A group of settings. A command's settings inherit from every group that it takes."""

    def __post_init__(self) -> None:
        for setting in settings_of(type(self)):
            object.__setattr__(self, setting.name, setting.checked(getattr(self, setting.name)))

    def only(self, group: type[P]) -> P:
        """`group`, with the values of the settings that it shares with this one."""
        names = [setting.name for setting in settings_of(group)]
        return group(**{name: getattr(self, name) for name in names if hasattr(self, name)})

    def as_dict(self) -> dict[str, Any]:
        """The values by TOML key."""
        return {setting.key: getattr(self, setting.name) for setting in settings_of(type(self))}
