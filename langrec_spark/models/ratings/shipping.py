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
from langrec_spark.models.blocks import per_block, to_blocks
from langrec_spark.models.ratings.planning import POOL_BYTES
from langrec_spark.models.ratings.pools import too_large
from langrec_spark.models.ratings.shards import SHARD_SCHEMA, Shards, for_each_record, packed, resharded, unpacked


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


def expected_entries(need: Need, blocks: int) -> float:
    """What all blocks get between them, if rows were of average length and no two in a block wanted the same."""
    return min(need.wanted.entries * need.source.entries / max(need.source.rows, 1), need.source.entries * blocks)


def _blocks_that_fit(need: Need, blocks: int) -> int:
    """Popular rows are long and often wanted, so the load is measured, not assumed."""
    while need.source.entries > need.budget:
        loads = _shipped(need, blocks, measure=True).groupBy("block").agg(F.sum("count").alias("count"))
        largest = loads.agg(F.max("count")).collect()[0][0] or 0
        if largest <= need.budget:
            break
        if blocks >= need.wanted.rows:
            raise too_large(largest, need.budget)
        # Where a block needs much of the source, half the block needs well over half as much.
        blocks *= math.ceil(1.2 * (largest / need.budget) ** (2 if 4 * largest > need.source.entries else 1))
    return blocks


def _shipped(need: Need, blocks: int, measure: bool = False) -> DataFrame:
    sources = need.source.count
    # A source shard serves the blocks in several turns, which bounds what one task sends.
    sent = expected_entries(need, blocks) * need.source.entry_bytes
    turns = 1 if measure else math.ceil(2 * sent / sources / POOL_BYTES) or 1

    def ask(block: int, rows: sparse.Sparse) -> Iterator[pd.DataFrame]:
        codes = np.unique(rows.columns)
        groups = pd.Series(codes).groupby(codes % sources)
        asks = [(source * turns + block % turns, block, own.to_numpy().tobytes()) for source, own in groups]
        yield pd.DataFrame(asks, columns=["block", "asker", "wanted"])

    def answer(block: int, source: pd.DataFrame, asks: pd.DataFrame) -> pd.DataFrame:
        rows = unpacked(source)
        wishes = [(asker, np.unique(joined(own, np.int32))) for asker, own in asks.groupby("asker")["wanted"]]
        if measure:
            return pd.DataFrame([(asker, sparse.lengths_for(rows, codes).sum()) for asker, codes in wishes])
        return pd.concat([pd.DataFrame(), *(packed(asker, sparse.rows_for(rows, codes)) for asker, codes in wishes)])

    parts = {
        "source": to_blocks(need.source.frame, F.col("shard") * turns, turns).drop("shard"),
        "asks": for_each_record(resharded(need.wanted, blocks), ask, "block int, asker int, wanted binary"),
    }
    answers = per_block(parts, sources * turns, answer, "shard int, count long" if measure else SHARD_SCHEMA)
    return answers.withColumnRenamed("shard", "block")
