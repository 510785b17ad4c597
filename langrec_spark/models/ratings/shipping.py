"""Sending each block the rows of another matrix that it needs, each once, within a task's memory."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.kernels import sparse
from langrec_spark.kernels.packing import joined
from langrec_spark.kernels.pooling import taken
from langrec_spark.models.blocks import per_block
from langrec_spark.models.ratings.cells import CELL_SCHEMA, outline, piece_of
from langrec_spark.models.ratings.pools import too_large
from langrec_spark.models.ratings.shards import SHARD_SCHEMA, Shards, for_each_record, packed, resharded


@dataclass(frozen=True)
class Need:
    """A block needs the rows of `source` that the columns of its rows of `wanted` name."""

    wanted: Shards
    source: Shards
    budget: int  # The most entries of them that a task may get.


def in_blocks(
    own: Mapping[str, Shards], needs: Mapping[str, Need], block_size: int | None
) -> tuple[dict[str, DataFrame], int]:
    """The parts for `per_block`, and the number of blocks. `own` and each `wanted` are sharded alike.

    A source that fits in a task goes whole to every block, unless `block_size` asks for small blocks.
    """
    blocks = next(iter(own.values())).count
    selective = {name: need for name, need in needs.items() if block_size or need.source.entries > need.budget}
    for need in selective.values():
        blocks = _blocks_that_fit(need, blocks)
    parts = {name: resharded(shards, blocks).in_own_block() for name, shards in own.items()}
    for name, need in needs.items():
        parts[name] = _shipped(need, blocks) if name in selective else need.source.in_every_block(blocks)
    return parts, blocks


def _blocks_that_fit(need: Need, blocks: int) -> int:
    """Popular rows are long and often wanted, so the load is measured, not assumed."""
    while need.source.entries > need.budget:
        largest = _largest_load(need, blocks)
        if largest <= need.budget:
            break
        if blocks >= need.wanted.rows:
            raise too_large(largest, need.budget)
        # Where a block needs much of the source, half the block needs well over half as much.
        blocks *= math.ceil(1.2 * (largest / need.budget) ** (2 if 4 * largest > need.source.entries else 1))
    return blocks


def _largest_load(need: Need, blocks: int) -> int:
    def count(shard: int, source: pd.DataFrame, asks: pd.DataFrame) -> pd.DataFrame:
        codes, lengths = outline(source.to_dict("records"))
        wishes = _by_asker(joined(asks["wishes"], np.int64))
        return pd.DataFrame([(asker, lengths[np.isin(codes, wanted)].sum()) for asker, wanted in wishes])

    parts = {"source": need.source.in_own_block().drop("entries"), "asks": _asks(need, blocks)}
    loads = per_block(parts, need.source.count, count, "asker int, count long").groupBy("asker").sum("count")
    return loads.agg(F.max("sum(count)")).collect()[0][0] or 0


def _shipped(need: Need, blocks: int) -> DataFrame:
    """In two steps, since a grouped UDF holds all that it returns, and the answers are many times the source."""

    def match(shard: int, source: pd.DataFrame, asks: pd.DataFrame) -> pd.DataFrame:
        wishes = joined(asks["wishes"], np.int64)
        codes = wishes.astype(np.int32)
        own = [wishes[np.isin(codes, outline([record])[0])].tobytes() for record in source.to_dict("records")]
        return source.assign(wishes=pd.Series(own, dtype=object))  # Also for a shard that has no rows.

    def answer(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        for batch in batches:
            for record in batch.to_dict("records"):
                rows = piece_of(record)
                for asker, wanted in _by_asker(np.frombuffer(record["wishes"], np.int64)):
                    yield packed(asker, taken(rows, wanted))

    parts = {"source": need.source.in_own_block(), "asks": _asks(need, blocks)}
    matched = per_block(parts, need.source.count, match, f"{CELL_SCHEMA}, wishes binary")
    return matched.mapInPandas(answer, SHARD_SCHEMA).withColumnRenamed("shard", "block")


def _asks(need: Need, blocks: int) -> DataFrame:
    """For each shard of the source, wishes: the asking block in the high half of an integer, and a code in the low."""

    def ask(block: int, rows: sparse.Sparse) -> Iterator[pd.DataFrame]:
        codes = np.unique(rows.columns).astype(np.int64)
        groups = pd.Series(codes + (block << 32)).groupby(codes % sources)
        yield pd.DataFrame([(source, own.to_numpy().tobytes()) for source, own in groups], columns=["block", "wishes"])

    sources = need.source.count
    return for_each_record(resharded(need.wanted, blocks), ask, "block int, wishes binary")


def _by_asker(wishes: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    for asker, own in pd.Series(wishes).groupby(wishes >> 32):
        yield asker, np.unique(own.to_numpy().astype(np.int32))
