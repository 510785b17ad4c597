"""The columns of ratings and of events: by name or position, and never by a guess that could be wrong unnoticed."""

import dataclasses
import re
from collections.abc import Callable, Mapping

from langrec_spark.errors import InputError
from langrec_spark.params.inputs import NO_COLUMN, EventsInput, RatingsInput
from langrec_spark.runtime.reading.columns import Wanted, flag_of, listed, plain, usual_names
from langrec_spark.runtime.reading.sources import Source
from langrec_spark.runtime.reading.values import Field

_NOT_A_MEASURE = re.compile(r"|.*(?<!pa)id|index|unnamed\d*|indexlevel\d+|row(num|number)?|year|month|day|hour")
_ROLES = ("user_id", "session_id", "item_id", "rating", "timestamp", "position", "event", "category")
_KNOWN = {name for role in _ROLES for group in usual_names(role) for name in group}


def rating_columns(params: RatingsInput) -> Wanted:
    # With event weights, a rating column is a factor only on request: most events in such a log have no rating.
    rating = params.rating_column or (NO_COLUMN if params.event_weights else None)
    named = {"rating": rating, "event": params.event_column, "timestamp": params.time_column}
    return Wanted(
        ("user_id", "item_id", *(["event"] if params.event_weights else [])),
        ("rating", "timestamp"),
        {"user_id": params.user_column, "item_id": params.item_column} | named,
        {"user_id": usual_names("session_id")},
    )


def event_columns(params: EventsInput) -> Wanted:
    """Looks for a session column or else a user column; `find_events` tells which of them it found."""
    by_user = params.session_column == NO_COLUMN
    owner = "user_id" if by_user else "session_id"
    named = {"item_id": params.item_column, "timestamp": params.time_column, "position": params.position_column}
    users = [[plain(params.user_column)]] if params.user_column else usual_names("user_id")
    return Wanted(
        (owner, "item_id"),
        ("timestamp", "position"),
        {owner: params.user_column if by_user else params.session_column} | named,
        {"session_id": users},
    )


def find_ratings(source: Source, params: RatingsInput) -> dict[str, Field]:
    wanted = rating_columns(params)
    used = _found(source, wanted, ["event", "rating", "timestamp"])
    if "rating" in wanted.roles and "rating" not in used:
        _refuse_unknown(
            source, used, "rating", lambda one: one.holds_numbers and not one.holds_times, "each row counts 1"
        )
    return used


def find_events(source: Source, params: EventsInput) -> dict[str, Field]:
    sessions = Wanted(("session_id",), named={"session_id": params.session_column}).find(source.names, source.where)
    users = params.user_column or Wanted(("user_id",)).recognised(source.names)
    if users and not sessions:
        params = dataclasses.replace(params, session_column=NO_COLUMN)
    wanted = event_columns(params)
    used = _found(source, wanted, ["position"])
    if not {"timestamp", "position"} & set(used) and NO_COLUMN not in (params.time_column, params.position_column):
        _refuse_unknown(source, used, "timestamp", lambda one: one.holds_numbers or one.holds_times, "row order counts")
    return used


def sql_of(used: Mapping[str, Field]) -> set[str]:
    return {sql for field in used.values() for sql in (field.sql, *re.findall(r"\bc\d+\b(?!\.)", field.sql))}


def _found(source: Source, wanted: Wanted, after_ids: list[str]) -> dict[str, Field]:
    found = wanted.find(source.names, source.where)
    if source.by_position:
        _add_by_position(source, wanted, found, after_ids)
    wanted.check(found, source.names, source.where)
    used = {role: source.fields[found[role]] for role in wanted.roles if role in found}
    days = [one for one in source.fields if one.holds_dates and one.sample and one not in used.values()]
    if (clock := used.get("timestamp")) and clock.holds_clocks and len(days) == 1:  # As a spreadsheet splits them.
        sample = [f"{day} {clock.sample[0]}" for day in days[0].sample]
        used["timestamp"] = Field(
            f"concat({days[0].sql}, ' ', {clock.sql})", f"{days[0].name} and {clock.name}", clock.kind, sample
        )
    return used


def _add_by_position(source: Source, wanted: Wanted, found: dict[str, int], after_ids: list[str]) -> None:
    """The ids come first, then `after_ids`. A time is known by its looks, wherever it stands."""
    fields = source.fields
    free = [at for at, one in enumerate(fields) if at not in found.values() and one.sample]
    if len(free) > 4 and not found:
        raise InputError(
            f"{source.where} has {len(fields)} columns and no header that names them. Give their numbers, from 1, "
            f"with {', '.join(flag_of(role) for role in wanted.roles)}."
        )
    times = [at for at in free if fields[at].holds_dates] or [at for at in free if at > 1 and fields[at].holds_times]
    if times and "timestamp" not in found:
        free.remove(times[0])
        if "timestamp" in wanted.roles:
            found["timestamp"] = times[0]
    # Beside a time, a further number in a log is more likely a rating or a price than a position.
    order = [*wanted.required[:2], *(role for role in after_ids if role != "position" or "timestamp" not in found)]
    for role in order:
        if role not in found and free and (role in wanted.roles or (role == "rating" and "event" not in wanted.roles)):
            at = free.pop(0)
            if role in wanted.roles:
                found[role] = at


def _refuse_unknown(
    source: Source, used: Mapping[str, Field], role: str, could_be: Callable[[Field], bool], otherwise: str
) -> None:
    taken = sql_of(used)
    unknown = [
        one.name
        for one in source.fields
        if one.sql not in taken and one.name not in source.partitions and could_be(one)
        if plain(one.name) not in _KNOWN and not _NOT_A_MEASURE.fullmatch(plain(one.name))
    ]
    if unknown:
        flag = flag_of(role)
        also = " or --position-column" * (role == "timestamp")
        raise InputError(
            f"No column of {source.where} has a usual name for the {flag.split('-')[2]}, but {listed(unknown)} could "
            f"hold it. Choose with {flag}{also}, or give {flag} none so that {otherwise}."
        )
