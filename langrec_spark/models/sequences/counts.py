"""The pair, triplet and triplet-target tables: mined from a log, or given as pooled tables."""

import logging
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.errors import InputError
from langrec_spark.kernels import mining
from langrec_spark.kernels.packing import joined, starts_of
from langrec_spark.models.blocks import cores, per_block
from langrec_spark.models.catalogue import check_item_count
from langrec_spark.models.sequences.sessions import Items, Log, Save, packed_log, unsaved, with_codes
from langrec_spark.models.staging import cached
from langrec_spark.params.sequences import SequenceParams
from langrec_spark.tables import PAIRS, TRIPLET_TARGETS, TRIPLETS, Keep, Table

MAX_PROJECTION = 12_000_000  # Views that one task can project within 1 GB.

_MINED = (PAIRS, TRIPLETS, TRIPLET_TARGETS)
_ROWS_PER_BLOCK = 5_000_000
_ROWS_PER_CELL = 200_000
_MIN_PAIRS_PER_TASK = 200_000
_VIEWS_PER_TRIPLET, _FEWEST_TRIPLETS = 10, 10_000  # The default support keeps at most so many.

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Counts:
    """`dataclasses.replace` drops `log` on purpose: it would reveal the targets of triplets that were filtered out."""

    pairs: DataFrame
    triplets: DataFrame
    triplet_targets: DataFrame
    min_support: int | None = None
    log: Log | None = field(default=None, init=False)

    def mined_from(self, source: Log) -> "Counts":
        counts = Counts(self.pairs, self.triplets, self.triplet_targets, self.min_support)
        object.__setattr__(counts, "log", source)
        return counts


def mine(sequences: DataFrame, params: SequenceParams, keep: Keep = cached, save: Save = unsaved) -> Counts:
    """SESSIONS -> exact counts."""
    source = packed_log(sequences, params, keep)
    _check_projections(source)
    support, triplets = _support(source, params)
    wanted = params.targets_per_triplet

    def count(block: mining.Log) -> pd.DataFrame:
        found = []
        for index, rows in enumerate(mining.mine(block, support, wanted)):
            found += [(index, rows[at : at + _ROWS_PER_CELL].tobytes()) for at in range(0, len(rows), _ROWS_PER_CELL)]
        return pd.DataFrame(found, columns=["kind", "cell"])

    mined = keep("mined", _per_first_item(source, params, triplets * wanted, count, "kind int, cell binary"))
    pairs, kept, targets = (
        save(table, _unpacked(mined.where(F.col("kind") == index), table, source)) for index, table in enumerate(_MINED)
    )
    return Counts(pairs, kept, targets, support).mined_from(source)


def items_of(counts: Counts, keep: Keep) -> Items:
    """The log's items. Pooled tables do not say how many sessions hold one, so its summed pair counts stand in."""
    if counts.log:
        return counts.log.items
    rows = counts.pairs.select(F.explode(F.array(*PAIRS.key)).alias("item_id"), "count")
    for table, key in ((counts.triplets, TRIPLETS.key), (counts.triplet_targets, ["target_id"])):
        rows = rows.union(table.select(F.explode(F.array(*key)), F.lit(0)))
    items = keep("pooled_items", with_codes(rows.groupBy("item_id").agg(F.sum("count").alias("count"))))
    check_item_count(count := items.count())
    if not count:
        raise InputError("The pooled tables are empty.")
    return Items(items, count)


def _support(source: Log, params: SequenceParams) -> tuple[int, float]:
    """The support to mine at, and an upper bound on the number of triplets that reach it."""
    chosen, limit = params.min_support, params.max_triplets
    if chosen and source.triple_views / chosen <= limit:
        return chosen, source.triple_views / chosen
    if not chosen:
        limit = min(limit, max(source.views // _VIEWS_PER_TRIPLET, _FEWEST_TRIPLETS))
    lowest = chosen or 2  # One session is no pattern.
    fits, triplets = (
        (lowest, limit) if source.triple_views / lowest <= limit else _fitting(source, params, lowest, limit)
    )
    if chosen and fits > chosen:
        raise InputError(
            f"min_support {chosen} gives more than max_triplets = {limit:,} triplets. "
            f"The lowest support that fits is {fits}, with {triplets:,}."
        )
    if not chosen:
        log.info("min_support is %d, the lowest from 2 up that keeps at most %s triplets.", fits, f"{limit:,}")
    return fits, triplets


def _fitting(source: Log, params: SequenceParams, lowest: int, limit: int) -> tuple[int, int]:
    """The count-only pass: the lowest support from `lowest` up with at most `limit` triplets, and their number."""

    def histogram(block: mining.Log) -> pd.DataFrame:
        triplets, floor = mining.support_histogram(block, lowest, limit)
        supports = np.union1d(np.flatnonzero(triplets), [0])
        return pd.DataFrame({"support": supports, "triplets": triplets[supports], "floor": floor})

    parts = _per_first_item(source, params, 0, histogram, "support long, triplets long, floor long")
    rows = parts.groupBy("support").agg(F.sum("triplets"), F.max("floor")).collect()
    floor, total = max((row[2] for row in rows), default=lowest), 0
    for support, triplets, _ in sorted(rows, reverse=True):
        if support < floor:
            break
        if total + triplets > limit:
            return support + 1, total
        total += triplets
    return floor, total


def _per_first_item(
    source: Log, params: SequenceParams, rows: float, run: Callable[[mining.Log], pd.DataFrame], schema: str
) -> DataFrame:
    """Deal the items out to blocks, and call `run` on the sessions in which a block's items start a pair.

    `rows` bounds what `run` returns besides pairs.
    """
    rows += min(source.pair_views, source.items.count**2 / 2)
    # A session goes to one block for each of its items, but to none twice.
    shipped = 2 * source.pair_views if source.views > MAX_PROJECTION else 0
    tasks = min(cores(source.packed.sparkSession), int(source.pair_views // _MIN_PAIRS_PER_TASK) + 1)
    blocks = tasks * math.ceil(max(rows, shipped, 1) / _ROWS_PER_BLOCK / tasks)
    if params.block_size:
        blocks = max(blocks, math.ceil(source.sessions / params.block_size))

    def route(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for batch in filter(len, batches):
            views, rarities = (joined(batch[name], np.int32) for name in ("views", "rarities"))
            for block, bundle in mining.dealt(batch["length"].to_numpy(), views, rarities, blocks):
                yield pd.DataFrame([(block, *(array.tobytes() for array in bundle))])

    def project(block: int, bundles: pd.DataFrame) -> pd.DataFrame:
        columns = (bundles[name] for name in mining.Bundle._fields)
        return run(mining.new_log(mining.Bundle(*map(joined, columns, mining.BUNDLE_TYPES))))

    cells = ", ".join(f"`{name}` binary" for name in mining.Bundle._fields)
    routed = source.counted.select("length", "views", "rarities").mapInPandas(route, f"block int, {cells}")
    return per_block({"bundles": routed}, blocks, project, schema)


def _unpacked(mined: DataFrame, table: Table, source: Log) -> DataFrame:
    codes = [f"{name}_code" for name in table.key]
    names = [*codes, "count"]

    def unpack(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for batch in batches:
            for cell in batch["cell"]:
                yield pd.DataFrame(np.frombuffer(cell, np.int32).reshape(-1, len(names)), columns=names)

    rows = mined.select("cell").mapInPandas(unpack, ", ".join(f"{name} int" for name in names))
    rows = source.items.named(rows, **dict(zip(table.key, codes, strict=True)))
    return rows.select(*table.key, F.col("count").cast("long"))


def _check_projections(source: Log) -> None:
    """Refuse a log in which the sessions that one item starts from would not fit in a task."""
    if source.views <= MAX_PROJECTION:
        return

    def loads(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for batch in filter(len, batches):
            rarity, lengths = joined(batch["rarities"], np.int32), batch["length"].to_numpy(np.int64)
            highest = np.maximum.reduceat(rarity, starts_of(batch["rarities"], np.int32)[:-1])
            views = pd.DataFrame({"rarity": rarity, "views": np.repeat(lengths, lengths)})
            yield views[rarity < np.repeat(highest, lengths)].groupby("rarity", as_index=False).sum()

    by_item = source.counted.select("rarities", "length").mapInPandas(loads, "rarity int, views long")
    heavy = by_item.groupBy("rarity").agg(F.sum("views").alias("views")).where(F.col("views") > MAX_PROJECTION)
    if worst := heavy.join(source.items.rows, "rarity", "inner").orderBy(F.desc("views")).first():
        raise InputError(
            f"The sessions that hold item {worst['item_id']} and a more frequent one have {worst['views']:,} views; "
            f"the limit is {MAX_PROJECTION:,}. Use a shorter window (--days), or drop that item from the log."
        )
