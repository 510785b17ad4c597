"""Settings as keyword arguments."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from langrec_spark.errors import InputError
from langrec_spark.params.base import P, settings_of
from langrec_spark.params.config import unknown_setting
from langrec_spark.params.inputs import EventsInput, RatingsInput
from langrec_spark.params.ratings import RatingsParams

PER_CALL = ("n", "repeats", "max_per_category", "because")  # What a fitted model lets each call change.

_ABOUT_FILES = {"input", "format", "read_options", "separator", "header", "multiline", "encoding", "category_column"}
_KEYWORDS = {one.flag: one.name for group in (RatingsParams, RatingsInput, EventsInput) for one in settings_of(group)}


def names_of(group: type) -> list[str]:
    return [one.name for one in settings_of(group) if one.name not in _ABOUT_FILES]


def check_names(keywords: Collection[str], known: Collection[str], where: str) -> None:
    for name in keywords:
        if name not in known:
            raise unknown_setting(name, known, where)


def updated(params: P, keywords: Mapping[str, Any]) -> P:
    """`params` with those of the keywords that belong to it."""
    return replace(params, **{name: keywords[name] for name in names_of(type(params)) if name in keywords})


def given(params: P | None, group: type[P]) -> P:
    if params is not None and not isinstance(params, group):
        raise InputError(f"params must be a {group.__name__}, not a {type(params).__name__}.")
    return group() if params is None else params


@contextmanager
def in_python_words() -> Iterator[None]:
    """Messages name a setting by its flag, and a Python caller needs the keyword."""
    try:
        yield
    except InputError as error:
        error.args = (re.sub(r"--[a-z-]+", lambda flag: _KEYWORDS.get(flag[0], flag[0]), str(error)),)
        raise
