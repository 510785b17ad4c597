"""One pass over the input that keeps it, checks every row, counts and fingerprints."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.errors import InputError
from langrec_spark.runtime.reading.columns import role_word
from langrec_spark.runtime.reading.sources import Source
from langrec_spark.runtime.reading.sql import case, literal, matches
from langrec_spark.runtime.reading.values import Field
from langrec_spark.runtime.redaction import redacted_text

log = logging.getLogger(__name__)

Keep = Callable[[str, DataFrame], DataFrame]
Problem = tuple[str, str]  # SQL that is true of a bad row, and the reason that the user is given.

_STRAY_HEADER = "this is a header that differs from the first one; give every file the same columns in the same order"
_ID_HEADERS = {word + end for word in ("user", "session", "item", "movie", "product") for end in ("", "id", "_id")}
_EXAMPLES = 5


@dataclass(frozen=True)
class Input:
    """Checked rows. `rejected` has the rows that were set aside, as file, row and reason."""

    rows: DataFrame
    count: int
    description: dict[str, Any]
    rejected: DataFrame | None = None


def text_problems(role: str, field: Field) -> list[Problem]:
    # Spark decodes a wrong byte to U+FFFD, which would make different ids equal.
    reason = f"the {role_word(role)} has bytes that do not decode; name the file's encoding with --encoding"
    return [(f"contains({field.sql}, {literal(chr(0xFFFD))})", reason)] if field.is_text else []


def id_problems(role: str, field: Field) -> list[Problem]:
    problems = [(f"{role} IS NULL", f"the {role_word(role)} is missing"), *text_problems(role, field)]
    if field.sample:
        rounded = f"contains({role}, 'E+') AND {matches(role, '[0-9]([.,][0-9]+)?E[+][0-9]+')}"
        problems += [(rounded, f"a spreadsheet has rounded the {role_word(role)} id; export that column as text")]
    return problems


def judged(
    source: Source, used: Mapping[str, Field], values: Mapping[str, str], problems: Sequence[Problem]
) -> DataFrame:
    """`values` (name -> SQL), and for bad rows `reason`, `row` and `file`. A problem may refer to the values."""
    if source.layout:
        width = len(source.layout.names)
        shape = f"the row does not have {width} fields (if quoted fields hold line breaks, add --multiline)"
        cells = ", ".join(f"coalesce({one.sql}, '')" for one in source.fields[:width])
        row = f"concat_ws({literal(source.layout.separator)}, {cells})"
    else:
        shape = "the line is not a JSON object in UTF-8"
        members = ", ".join(f"{literal(one.name)}, CAST({one.sql} AS STRING)" for one in used.values())
        row = f"to_json(named_struct({members}), map('ignoreNullFields', 'false'))"
    if source.broken:
        problems, row = [(f"{source.broken} IS NOT NULL", shape), *problems], f"coalesce({source.broken}, {row})"
    if source.layout and len(ids := [one for role, one in used.items() if role.endswith("_id")]) > 1:
        names = ", ".join(map(literal, sorted({name.lower() for name in source.names} | _ID_HEADERS)))
        problems = [(" AND ".join(f"lower({one.sql}) IN ({names})" for one in ids), _STRAY_HEADER), *problems]
    file = "_metadata.file_path" if source.has_files else literal(source.where)
    parsed = source.frame.selectExpr("*", f"{file} AS _file", *(f"{sql} AS {name}" for name, sql in values.items()))
    reason = case((condition, literal(text)) for condition, text in problems)
    return parsed.selectExpr("*", f"{reason} AS _reason").selectExpr(
        *values,
        "_reason AS reason",
        f"{case([('_reason IS NOT NULL', row)])} AS row",
        f"{case([('_reason IS NOT NULL', '_file')])} AS file",
    )


def summary(rows: DataFrame, where: str, max_bad_share: float | None = None) -> dict[str, Any]:
    """`count`, `bad`, `fingerprint` and `latest` of judged rows. Raises if too many are bad; None allows none."""
    values = ", ".join(columns := rows.columns[:-3])
    facts = rows.selectExpr(
        "count(*) - count(reason) AS count",
        "count(reason) AS bad",
        f"count_if(reason = {literal(_STRAY_HEADER)}) AS stray",
        # The sum sees repeated rows, which cancel out of the wider hash.
        f"concat(hex(bit_xor(xxhash64({values}))), '-', hex(sum(hash({values})))) AS fingerprint",
        f"max({case([('reason IS NULL', 'timestamp')]) if 'timestamp' in columns else 0}) AS latest",
    ).collect()[0]
    bad, total = facts["bad"], facts["bad"] + facts["count"]
    if facts["stray"]:
        raise InputError(f"The files of {where} do not match:\n{_examples(rows.where(rows.reason == _STRAY_HEADER))}")
    if bad and bad / total > (max_bad_share or 0):
        remedy = (
            ""
            if max_bad_share is None or bad == total
            else f"\nThat is more than max_bad_share, {max_bad_share:g}."
            if max_bad_share
            else "\nTo set a few such rows aside instead, give --max-bad-share, such as 0.001."
        )
        raise InputError(f"{bad:,} of the {total:,} rows of {where} cannot be used:\n{_examples(rows)}{remedy}")
    if bad:
        log.warning("Set aside %s of the %s rows of %s:\n%s", f"{bad:,}", f"{total:,}", where, _examples(rows))
    return facts.asDict()


def _examples(rows: DataFrame) -> str:
    by_reason = rows.where("reason IS NOT NULL").groupBy("reason")
    found = by_reason.agg(
        F.expr("count(*) AS n"), F.expr("min(struct(file, row)) AS a"), F.expr("max(struct(file, row)) AS z")
    )
    lines = []
    for one in sorted(found.collect(), key=lambda one: (-one.n, one.reason))[:_EXAMPLES]:
        lines.append(f"  {one.n:,} × {one.reason}")
        for file, row in dict.fromkeys((one.a, one.z)):
            lines.append(f"      {redacted_text(file).rpartition('/')[2]}: {row[:200]!r}")
    return "\n".join(lines)
