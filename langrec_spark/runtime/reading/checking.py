"""One pass over the input that keeps it, checks every row, counts and fingerprints.

The first pass is hasty: it reads only the plainest spellings, and notes only whether a row is in doubt. If any is, a
careful pass reads the input again, with every spelling and a reason for each bad row.
"""

import logging
from collections.abc import Collection, Mapping, Sequence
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


class InDoubt(Exception):
    """The hasty pass met a row that it cannot vouch for."""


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
    """`values` (name -> SQL), `bad` and, unless hasty, `reason`, `row` and `file`. Problems may name the values."""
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
    ids = [one for role, one in used.items() if role.endswith("_id")]
    # A name where a number belongs is enough to put a row in doubt.
    if source.layout and len(ids) > 1 and not (source.hasty and {"rating", "timestamp", "position"} & set(used)):
        names = ", ".join(map(literal, sorted({name.lower() for name in source.names} | _ID_HEADERS)))
        problems = [(" AND ".join(f"lower({one.sql}) IN ({names})" for one in ids), _STRAY_HEADER), *problems]
    parsed = ["*", *(f"{sql} AS {name}" for name, sql in values.items())]
    if source.hasty:
        doubt = " OR ".join(f"({condition})" for condition, _ in problems)
        return source.frame.selectExpr(*parsed).selectExpr(*values, f"({doubt}) IS TRUE AS bad")
    file = (
        "regexp_replace(_metadata.file_path, '//[^/@]*:[^/@]*@', '//')" if source.has_files else literal(source.where)
    )
    reason = case((condition, literal(text)) for condition, text in problems)
    reasoned = source.frame.selectExpr(*parsed, f"{file} AS _file").selectExpr("*", f"{reason} AS _reason")
    bad = "_reason IS NOT NULL"
    return reasoned.selectExpr(
        *values,
        f"{bad} AS bad",
        "_reason AS reason",
        f"IF({bad}, {row}, NULL) AS row",
        f"IF({bad}, _file, NULL) AS file",
    )


def summary(
    rows: DataFrame, source: Source, values: Collection[str], max_bad_share: float | None = None
) -> dict[str, Any]:
    """`count`, `bad`, `fingerprint` and `latest` of judged rows. Raises if too many are bad; None allows none."""
    total, bad, fingerprint, latest = rows.selectExpr(
        "count(*)",
        "count_if(bad)",
        f"sum(shiftright(xxhash64({', '.join(values)}), 32))",  # Shifted so that the sum cannot overflow.
        "max(IF(bad, NULL, timestamp))" if "timestamp" in values else "NULL",
    ).collect()[0]
    if bad:
        if source.hasty:
            raise InDoubt
        examples = _examples(rows)
        if _STRAY_HEADER in examples:
            raise InputError(f"The files of {source.where} do not match:\n{examples}")
        share = f"{bad:,} of the {total:,} rows of {source.where}"
        if bad / total > (max_bad_share or 0):
            remedy = "\nTo set a few such rows aside instead, give --max-bad-share, such as 0.001."
            remedy = f"\nThat is more than max_bad_share, {max_bad_share:g}." if max_bad_share else remedy
            raise InputError(
                f"{share} cannot be used:\n{examples}{remedy * (max_bad_share is not None and bad < total)}"
            )
        log.warning("Set aside %s:\n%s", share, examples)
    return {"count": total - bad, "bad": bad, "fingerprint": f"{total}:{fingerprint}", "latest": latest}


def _examples(rows: DataFrame) -> str:
    by_reason = rows.where("reason IS NOT NULL").groupBy("reason")
    found = by_reason.agg(
        F.expr("count(*) AS n"), F.expr("min(struct(file, row)) AS a"), F.expr("max(struct(file, row)) AS z")
    )
    lines = []
    for one in sorted(found.collect(), key=lambda one: (one.reason != _STRAY_HEADER, -one.n, one.reason))[:_EXAMPLES]:
        lines.append(f"  {one.n:,} × {one.reason}")
        for file, row in dict.fromkeys((one.a, one.z)):
            lines.append(f"      {redacted_text(file).rpartition('/')[2]}: {row[:200]!r}")
    return "\n".join(lines)
