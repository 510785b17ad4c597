"""SQL text. One `selectExpr` costs one call to the JVM, where the same tree of Columns would cost hundreds."""

import re
from collections.abc import Iterable


def literal(text: str) -> str:
    """Any text as a constant. In hexadecimal nothing needs escaping, whatever the session's parser settings."""
    if re.fullmatch(r"[\w ,.;:()*=/-]*", text, re.ASCII):
        return f"'{text}'"
    return f"CAST(X'{text.encode(errors='replace').hex()}' AS STRING)"


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def case(branches: Iterable[tuple[str, str]], otherwise: str = "NULL") -> str:
    whens = " ".join(f"WHEN {condition} THEN {value}" for condition, value in branches)
    return f"CASE {whens} ELSE {otherwise} END" if whens else otherwise


def matches(value: str, pattern: str) -> str:
    return f"{value} RLIKE {literal(f'^(?:{pattern})$')}"
