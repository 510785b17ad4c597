"""Several values of a model's settings, written as text: `k=50,100` for a grid, `k=100,lambda=0.85` for a variant."""

import dataclasses
import itertools
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from langrec_spark.errors import InputError
from langrec_spark.params.base import P, Params, Setting, settings_of
from langrec_spark.params.config import unknown_setting
from langrec_spark.params.lists import ListParams

Axes = Mapping[str, Sequence[Any]]  # By field name.
MAX_SETTINGS = 2_000
# These decide what the lists or the test data are, so results under two values could not be compared.
_FIXED = {setting.name for setting in settings_of(ListParams)} | {"duplicates", "session_gap"}


def axes_of(texts: Sequence[str], group: type[Params]) -> Axes:
    axes: dict[str, list[Any]] = {}
    for text in texts:
        key, _, values = text.partition("=")
        setting = varied_setting(key, group)
        if not values.strip():
            raise InputError(f"Give {key} its values as {key}=A,B.")
        axes.setdefault(setting.name, []).extend(_value(setting, value.strip()) for value in values.split(","))
    if (size := math.prod(len(set(values)) for values in axes.values())) > MAX_SETTINGS:
        raise InputError(f"The grid has {size:,} settings; the limit is {MAX_SETTINGS:,}. Search it in parts.")
    return axes


def variant_of(text: str, base: P) -> P:
    axes = axes_of(text.split(","), type(base))
    return dataclasses.replace(base, **{name: values[-1] for name, values in axes.items()})


def combinations(base: P, axes: Axes) -> list[P]:
    chosen = itertools.product(*map(dict.fromkeys, axes.values()))
    return [dataclasses.replace(base, **dict(zip(axes, values, strict=True))) for values in chosen]


def changes(base: Params, other: Params) -> dict[str, Any]:
    """By TOML key, the values of `other` that differ."""
    before = base.as_dict()
    return {key: value for key, value in other.as_dict().items() if value != before[key]}


def varied_setting(key: str, group: type[Params]) -> Setting:
    settings, key = {one.key: one for one in settings_of(group)}, key.strip().replace("-", "_")
    if key not in settings:
        raise unknown_setting(key, settings, f"the settings that can vary ({(group.__doc__ or '').lower()})")
    if key in _FIXED:
        raise InputError(f"The setting {key} cannot vary within one comparison: it changes what is being compared.")
    return settings[key]


def _value(setting: Setting, text: str) -> Any:
    value: Any = text
    if setting.kind is bool:
        value = {"true": True, "false": False}.get(text.lower(), text)
    else:
        with suppress(ValueError):  # The check below says what it should have been.
            value = setting.kind(text)
    return setting.checked(value)
