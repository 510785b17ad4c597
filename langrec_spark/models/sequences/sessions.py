"""From events to sequences, and from sequences to the arrays of item codes that kernels read."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from langrec_spark.errors import InputError
from langrec_spark.kernels.packing import cells, offsets
from langrec_spark.models.blocks import cores, per_block, small
from langrec_spark.models.catalogue import check_item_count
from langrec_spark.models.ranking import id_order, numbered
from langrec_spark.models.staging import cached
from langrec_spark.params.sequences import SequenceParams
from langrec_spark.tables import SESSIONS, Keep, Table

SLOT_COLUMNS = ("slot_0", "slot_1", "slot_2")
SLOT_SCHEMA = ", ".join(f"{name} int" for name in SLOT_COLUMNS)

_ROWS_PER_BLOCK = 2_000_000
_MIN_ROWS_PER_TASK = 50_000

# save(table, rows) returns the same rows. A run writes them; a Python caller need not.
Save = Callable[[Table, DataFrame], DataFrame]

log = logging.getLogger(__name__)


def unsaved(table: Table, rows: DataFrame) -> DataFrame:
    return rows


@dataclass(frozen=True)
class Items:
    """Every item that a model knows."""

    rows: DataFrame  # item_id, item (its code), rarity (0 for the rarest), total, count
    count: int

    def coded(self, table: DataFrame, **codes: str) -> DataFrame:
        """For each name=column, add the code of that id column under that name; -1 for an unknown id."""
        for name, column in codes.items():
            known = self.rows.select(F.col("item_id").alias(column), F.col("item").alias(name))
            table = table.join(small(known, self.count), column, "left")
        return table.fillna(-1, list(codes))

    def named(self, table: DataFrame, **ids: str) -> DataFrame:
        """For each name=column, replace that column of codes by its ids under that name; null for -1."""
        for name, column in ids.items():
            known = self.rows.select(F.col("item_id").alias(name), F.col("item").alias(column))
            table = table.join(small(known, self.count), column, "left")
        return table.drop(*ids.values())


@dataclass(frozen=True)
class Log:
    """A log's sequences in kernel form. The sizes leave robots out."""

    sequences: DataFrame
    items: Items
    packed: DataFrame  # see `packed`; with the robots, since they get lists too
    max_length: int
    sessions: int
    robots: int
    views: int
    pair_views: float  # Σ over sessions of length choose 2
    triple_views: float

    @property
    def counted(self) -> DataFrame:
        return self.packed.where(F.col("length") <= self.max_length)


@dataclass(frozen=True)
class Asked:
    """Queries in the form of `packed`."""

    rows: DataFrame
    count: int


def sequences(events: DataFrame, params: SequenceParams, keep: Keep = cached, *, ordered: bool = True) -> DataFrame:
    """Events -> SESSIONS: each session's items in time order, the first view of each, equal times by item id.

    With `ordered`, as for a log to learn from, refuses events of which most neighbours tie.
    """
    clocks = [name for name in ("timestamp", "position") if name in events.columns]
    when = F.struct(*clocks) if len(clocks) > 1 else F.col(clocks[0])
    firsts = with_sessions(events, params).groupBy("session_id", "item_id").agg(F.min(when).alias("when"))
    in_order = Window.partitionBy("session_id").orderBy("when", *id_order(firsts, "item_id"))
    position, tied = F.row_number().over(in_order) - 1, F.lag("when").over(in_order) == F.col("when")
    rows = firsts.select("session_id", "item_id", position.alias("position"), tied.alias("tied"))
    if ordered:
        rows = keep(SESSIONS.name, rows)
        steps, ties = rows.agg(F.count("tied"), F.count_if("tied")).collect()[0]
        if 2 * ties > steps:
            raise InputError(
                f"The log has no order to learn from: {ties:,} of {steps:,} neighbouring views share their "
                f"{' and '.join(clocks)}, as with dates that lack a time of day. Give a finer time, or a position."
            )
    return rows.select(*SESSIONS.columns)


def is_cut(events: DataFrame, params: SequenceParams) -> bool:
    return "session_id" not in events.columns and "timestamp" in events.columns and params.session_gap > 0


def with_sessions(events: DataFrame, params: SequenceParams) -> DataFrame:
    """Add session_id where there is none: `user#k` for a user's k-th visit, or the user where nothing is cut."""
    if "session_id" in events.columns:
        return events
    if not is_cut(events, params):
        return events.withColumn("session_id", F.col("user_id"))
    in_time = Window.partitionBy("user_id").orderBy("timestamp")
    silence = F.col("timestamp") - F.lag("timestamp").over(in_time)
    # The sum's frame is a range of times, so events of the same time always land in the same session.
    visit = F.count_if(silence > 60 * params.session_gap).over(in_time) + 1
    return events.withColumn("session_id", F.concat_ws("#", F.col("user_id").cast("string"), visit.cast("string")))


def packed_log(rows: DataFrame, params: SequenceParams, keep: Keep) -> Log:
    """SESSIONS -> Log."""
    limit, position = params.max_session_length, F.col("position").cast("double")
    sizes = {  # A view at position p completes p pairs and p choose 2 triples.
        "sessions": F.count_if(position == 0),
        "robots": F.count_if(position == limit),
        "pair_views": F.sum(position),
        "triple_views": F.sum(position * (position - 1) / 2),
    }

    def measured(name: str, views: DataFrame) -> tuple[Items, dict]:
        by_item = views.groupBy("item_id").agg(F.count("*").alias("count"), *(v.alias(k) for k, v in sizes.items()))
        kept = keep(name, with_codes(by_item))
        found = kept.agg(F.count("*").alias("items"), *(F.sum(k).alias(k) for k in ["count", *sizes])).collect()[0]
        check_item_count(found["items"])
        return Items(kept.drop(*sizes), found["items"]), found.asDict()

    items, found = measured("items", rows)
    if robots := found["robots"]:
        log.info("Left %s robot session(s) of more than %s items out of the counts.", f"{robots:,}", f"{limit:,}")
        long_ones = rows.where(position == limit).select("session_id")
        items, found = measured("items_without_robots", rows.join(long_ones, "session_id", "left_anti"))
    if not items.count:
        raise InputError(f"The log has no session of 1 to max_session_length = {limit:,} items to learn from.")
    arrays = keep("packed_sessions", packed(rows, items, found["count"]))
    return Log(
        rows,
        items,
        arrays,
        limit,
        found["sessions"],
        robots,
        found["count"],
        found["pair_views"],
        found["triple_views"],
    )


def with_codes(items: DataFrame) -> DataFrame:
    """(item_id, count) -> the rows of `Items`."""
    rarity = F.row_number().over(Window.orderBy("count", "item")) - 1
    return numbered(items, "item_id", "item").withColumns({"rarity": rarity, "total": F.col("count")})


def packed(rows: DataFrame, items: Items, views: int, *, known_last: bool = False) -> DataFrame:
    """SESSIONS -> a row per session: its length, cells of codes and rarities, and the codes of its last three items.

    With `known_last`, unknown items move to the front. Ids of another type than the model's match by their spelling.
    """
    known = items.rows.select("item_id", "item", "rarity")
    if dict(rows.dtypes)["item_id"] != dict(known.dtypes)["item_id"]:
        rows, known = (table.withColumn("item_id", F.col("item_id").cast("string")) for table in (rows, known))
    coded = rows.join(small(known, items.count), "item_id", "left").fillna(-1, ["item", "rarity"])
    if known_last:
        coded = coded.withColumn("position", F.when(F.col("item") >= 0, F.col("position")).otherwise(-1))
    blocks = block_count(rows, views)
    part = coded.select(session_block(blocks), "session_id", "position", "item", "rarity")
    schema = f"session_id {dict(rows.dtypes)['session_id']}, length int, views binary, rarities binary, {SLOT_SCHEMA}"
    return per_block({"rows": part}, blocks, _pack, schema)


def block_count(table: DataFrame, rows: int) -> int:
    """How many blocks to pack so many rows in."""
    return max(min(cores(table.sparkSession), rows // _MIN_ROWS_PER_TASK), rows // _ROWS_PER_BLOCK + 1)


def session_block(blocks: int) -> Column:
    return F.pmod(F.xxhash64("session_id"), F.lit(blocks)).alias("block")


def session_lot(seed: int) -> Column:
    """A seeded number for each session, the same whether its id is text or an integer."""
    return F.xxhash64(F.col("session_id").cast("string"), F.lit(seed))


def last_three(items: np.ndarray, ends: np.ndarray, lengths: np.ndarray) -> dict[str, np.ndarray]:
    """SLOT_COLUMNS for the runs of `items` with these ends and lengths."""
    return {
        name: np.where(lengths >= back, items.take(ends - back, mode="clip"), np.int32(-1))
        for name, back in zip(SLOT_COLUMNS, (3, 2, 1), strict=True)
    }


def _pack(block: int, rows: pd.DataFrame) -> pd.DataFrame:
    session, ids = pd.factorize(rows["session_id"])
    order = np.lexsort((rows["position"].to_numpy(), session))
    lengths = np.bincount(session)
    starts, items = offsets(lengths), rows["item"].to_numpy(np.int32)[order]
    return pd.DataFrame(
        {
            "session_id": ids,
            "length": lengths.astype(np.int32),
            "views": cells(items, starts),
            "rarities": cells(rows["rarity"].to_numpy(np.int32)[order], starts),
            **last_three(items, starts[1:], lengths),
        }
    )
