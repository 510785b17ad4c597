"""Ratings and events: finding their columns, checking their rows, and the window of days."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable
from typing import TypeVar

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from langrec_spark.errors import InputError
from langrec_spark.params.inputs import EventsInput, InputParams, RatingsInput
from langrec_spark.runtime.reading import roles
from langrec_spark.runtime.reading.checking import InDoubt, Input, Problem, id_problems, judged, summary
from langrec_spark.runtime.reading.columns import Wanted, role_word
from langrec_spark.runtime.reading.files import blamed_on, format_by_name
from langrec_spark.runtime.reading.sources import Source, frame_source, open_source
from langrec_spark.runtime.reading.sql import case, literal
from langrec_spark.runtime.reading.values import Field, as_id, as_number, as_seconds
from langrec_spark.runtime.reading.window import Window
from langrec_spark.runtime.redaction import redacted_text
from langrec_spark.tables import Keep

log = logging.getLogger(__name__)
P = TypeVar("P", bound=InputParams)

MAX_RATING = 1e15  # Sums and squares of ratings stay finite in the kernels' single precision.
MAX_HALF_LIVES = 40  # Older rows keep this weight, about 1e-12, so that none rounds to 0.
_NUMBER_ADVICE = "if it is written like 1,500 or 1.500, give --decimal-mark"


def read_ratings(spark: SparkSession, params: RatingsInput, keep: Keep, path: str | None = None) -> Input:
    """Rows of user_id, item_id and, where the input has them, rating and timestamp.

    With a half-life, `rating` has been multiplied by the further column `decay`. A `path`, such as that of a test
    set, is read in place of `params.input`, and without the window and the decay.
    """
    return _read(spark, params, keep, path, roles.rating_columns(params), _ratings)


def read_events(spark: SparkSession, params: EventsInput, keep: Keep, path: str | None = None) -> Input:
    """Rows of session_id (or else user_id), item_id, and timestamp, position or both."""
    return _read(spark, params, keep, path, roles.event_columns(params), _events)


def check_ratings(frame: DataFrame, params: RatingsInput, keep: Keep) -> Input:
    return _in_two_passes(lambda hasty: _ratings(dataclasses.replace(frame_source(frame), hasty=hasty), params, keep))


def check_events(frame: DataFrame, params: EventsInput, keep: Keep) -> Input:
    return _in_two_passes(lambda hasty: _events(dataclasses.replace(frame_source(frame), hasty=hasty), params, keep))


def _read(
    spark: SparkSession,
    params: P,
    keep: Keep,
    path: str | None,
    wanted: Wanted,
    check: Callable[[Source, P, Keep], Input],
) -> Input:
    if path:
        format = None if format_by_name(path) else params.format
        params = dataclasses.replace(params, until=None, days=None, half_life=None, format=format)
    if not (path := path or params.input):
        raise InputError("The setting input is missing. Give it as --input or in the --config file.")
    window = Window.of(params)
    with blamed_on(redacted_text(path)):
        return _in_two_passes(
            lambda hasty: check(open_source(spark, path, wanted, params, window, hasty), params, keep)
        )


def _in_two_passes(read: Callable[[bool], Input]) -> Input:
    with contextlib.suppress(InDoubt):
        return read(True)
    return read(False)


def _ratings(source: Source, params: RatingsInput, keep: Keep) -> Input:
    used = roles.find_ratings(source, params)
    factors, problems = [], []
    if "event" in used:
        weights = params.weights_by_event()
        event = f"lower(trim(CAST({used['event'].sql} AS STRING)))"
        branches = [(f"{event} = {literal(name)}", f"{weight!r}D") for name, weight in weights.items()]
        factors += [case(branches, f"{weights['*']!r}D" if "*" in weights else "NULL")]
        problems += [(f"{factors[0]} IS NULL", "the event type has no weight; add it, or *=0, to --event-weights")]
    if "rating" in used:
        factors += [_number(source, used["rating"], params)]
        problems += [
            (f"{used['rating'].sql} IS NULL", "the rating is missing"),
            ("rating IS NULL", f"the rating is not a number ({_NUMBER_ADVICE})"),
            (f"abs(rating) > {MAX_RATING}D", f"the rating is NaN, infinite or above {MAX_RATING:g}"),
        ]
        if params.negative_ratings == "refuse":
            fix = "--negative-ratings seen counts such items as seen, with no weight"
            problems += [("rating < 0", f"the rating is negative ({fix})")]
    if params.half_life and "timestamp" not in used:
        raise InputError(f"half_life needs a time, and {source.where} has none. Name it with --time-column.")
    read = _checked("ratings", source, used, {"rating": " * ".join(factors)} if factors else {}, problems, params, keep)
    rows = read.rows
    if factors and params.negative_ratings == "seen":
        rows = rows.withColumn("rating", F.expr("greatest(rating, 0D)"))
    if params.half_life:
        window = Window.of(params)
        now = window.end.timestamp() if window else read.description["latest"]
        half_lives = f"least(({now!r}D - timestamp) / {params.half_life * 86400!r}D, {MAX_HALF_LIVES})"
        rows = rows.withColumn("decay", F.expr(f"pow(0.5D, {half_lives})"))
        rows = rows.withColumn("rating", F.expr("rating * decay" if factors else "decay"))
    if "event" in used or (params.half_life and not factors):  # These weights count events, so repeats add up.
        rows = rows.withMetadata("rating", {"additive": True})
    return dataclasses.replace(read, rows=rows)


def _events(source: Source, params: EventsInput, keep: Keep) -> Input:
    used = roles.find_events(source, params)
    values, problems = {}, []
    if "position" in used:
        values["position"] = _number(source, used["position"], params)
        problems += [("NOT coalesce(abs(position) < 1e300, false)", f"the position is not a number ({_NUMBER_ADVICE})")]
    elif "timestamp" not in used:
        # Spark reads the pieces of files in an order of its own, so a row's number within its piece is not enough.
        piece = "length(_metadata.file_path), _metadata.file_path, _metadata.file_block_start, " * source.has_files
        numbered = source.frame.selectExpr("*", f"struct({piece}monotonically_increasing_id()) AS _order")
        source = dataclasses.replace(source, frame=numbered)
        owner = as_id(next(iter(used.values())))
        values["position"] = f"CAST(row_number() OVER (PARTITION BY {owner} ORDER BY _order) - 1 AS DOUBLE)"
    return _checked("events", source, used, values, problems, params, keep)


def _number(source: Source, field: Field, params: InputParams) -> str:
    return as_number(field, params.decimal_mark, bool(source.layout and source.layout.separator == ";"))


def _checked(
    what: str,
    source: Source,
    used: dict[str, Field],
    values: dict[str, str],
    problems: list[Problem],
    params: InputParams,
    keep: Keep,
) -> Input:
    """Adds the ids, the time and the window to what is particular to ratings or to events."""
    ids = {role: field for role, field in used.items() if role.endswith("_id")}
    values = {role: as_id(field) for role, field in ids.items()} | values
    problems = [problem for role, field in ids.items() for problem in id_problems(role, field)] + problems
    if "timestamp" in used:
        values["timestamp"] = as_seconds(used["timestamp"], params)
        advice = "give its spelling with --time-format, or do without it with --time-column none"
        problems += [("NOT coalesce(abs(timestamp) < 1e300, false)", f"the time is missing or unreadable ({advice})")]
    if window := Window.of(params):
        if partitions := window.partition_filter(source.partitions, exact="timestamp" not in used):
            source = dataclasses.replace(source, frame=source.frame.where(partitions))
        elif "timestamp" not in used:
            raise InputError(f"until needs a time, and {source.where} has none. Name it with --time-column.")
    rows = judged(source, used, values, problems)
    if window and "timestamp" in used:
        rows = rows.where(window.keeps("timestamp"))
    rows = keep(what, rows)
    facts = summary(rows, source, values, params.max_bad_share)
    if not facts["count"]:
        raise InputError(f"{source.where} has no rows{f' {window}' if window else ''}.")
    description = {
        "path": source.where,
        "format": str(source.layout or source.format),
        "columns": {role: field.name for role, field in used.items()},
        "ignored_columns": [one.name for one in source.fields if one.name and one.sql not in roles.sql_of(used)],
        "window": window and str(window),
        "rows": facts["count"],
        "rejected_rows": facts["bad"],
        "latest": facts["latest"],
        "fingerprint": facts["fingerprint"],
    }
    log.info("%s", _sentence(what, description))
    if not facts["bad"]:
        return Input(rows.select(*values), facts["count"], description)
    rejected = rows.where("bad").select("file", "row", "reason")
    return Input(rows.where("NOT bad").select(*values), facts["count"], description, rejected)


def _sentence(what: str, description: dict) -> str:
    columns = description["columns"]
    parts = [", ".join(f"{role_word(role)} = {name}" for role, name in columns.items())]
    if what == "ratings" and not {"rating", "event"} & set(columns):
        parts += ["each row counts 1"]
    if what == "events" and not {"timestamp", "position"} & set(columns):
        parts += ["in the order of the rows"]
    if description["ignored_columns"]:
        parts += ["not used: " + ", ".join(description["ignored_columns"][:12])]
    rows = " ".join(filter(None, [f"{description['rows']:,} rows", description["window"]]))
    return f"Read {rows} of {description['path']} ({description['format']}): {'; '.join(parts)}"
