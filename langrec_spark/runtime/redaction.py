"""Keeping credentials out of logs, records and manifests."""

import re
from collections.abc import Mapping
from typing import Any

_MASK = "***"
_SECRET_NAME = (
    r"[\w.-]*(?:password|passwd|pwd|secret|token|credential|signature|authorization"
    r"|(?:access|account|api|private)[._-]?key)[\w.-]*|sig"
)
_IN_TEXT = [  # Group 1 stays and group 2 is the secret.
    re.compile(r"(://)([^\s/:@]+:(?!\d+/)[^\s'\"]*)(?=@)"),  # user:password@, where the password may hold / or @
    re.compile(r"(\b(?:https?|ftps?)://)([^\s/:@]+)(?=@)"),  # token@; in abfss:// that place names a container
    re.compile(r"(jdbc:oracle:\w+:)([^\s@]+)(?=@)"),
    re.compile(rf"((?<![\w.-])(?:{_SECRET_NAME})=)(\{{[^}}]*\}}|[^\s&;'\"]+)", re.IGNORECASE),
]
_OPTION = re.compile(rf"((?:{_SECRET_NAME})\s*=)(.+)", re.IGNORECASE | re.DOTALL)  # One whole setting: key=value.
_SHORTEST = 6  # Masking shorter text wherever it occurs would garble ordinary words and numbers.
_met: set[str] = set()  # Drivers and servers echo a secret without the name that gave it away.


def redacted_text(text: str) -> str:
    for secret in sorted(_met, key=len, reverse=True):
        text = text.replace(secret, _MASK)
    for pattern in _IN_TEXT:
        text = pattern.sub(_masked, text)
    return text


def redacted(value: Any) -> Any:
    """A JSON-like value without its credentials, which are from then on masked in any text."""
    if isinstance(value, Mapping):
        return {key: _MASK if _is_secret(key, one) else redacted(one) for key, one in value.items()}
    if isinstance(value, list | tuple):
        return [redacted(one) for one in value]
    if not isinstance(value, str):
        return value
    option = _OPTION.fullmatch(value)
    return _masked(option) if option else redacted_text(value)


def _is_secret(key: Any, value: Any) -> bool:
    secret = isinstance(value, str) and bool(re.fullmatch(_SECRET_NAME, str(key), re.IGNORECASE))
    if secret:
        _remember(value)
    return secret


def _masked(match: re.Match[str]) -> str:
    _remember(match[2])
    _remember(match[2].partition(":")[2])
    return match[1] + _MASK


def _remember(secret: str) -> None:
    if len(secret) >= _SHORTEST and _MASK not in secret:
        _met.add(secret)
