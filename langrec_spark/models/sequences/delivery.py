"""Blocks of queries, each with the evidence that it reads and the business rules."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame

from langrec_spark.kernels.evidence import Queries
from langrec_spark.kernels.packing import joined, offsets, starts_of
from langrec_spark.kernels.selection import Catalogue
from langrec_spark.models.blocks import cores, per_block, to_blocks
from langrec_spark.models.catalogue import Rules, packed_catalogue, unpack_catalogue
from langrec_spark.models.sequences.sessions import SLOT_COLUMNS, Asked, Items, session_block
from langrec_spark.params.sequences import SequenceParams

_SLOTS_PER_BLOCK = 1_500_000
_MIN_QUERIES_PER_TASK = 1_000


class Source(Protocol):
    """Where evidence comes from: the keyed lists of the tables, or the log's sessions."""

    def queries_that_fit(self, asked: Asked) -> float:
        """The most queries whose evidence fits in one block."""

    def sent_to(self, queries: DataFrame, blocks: int) -> DataFrame:
        """The rows of evidence that each `block` of the queries needs."""


@dataclass(frozen=True)
class Block:
    rows: pd.DataFrame  # The queries, as `sessions.packed` has them.
    queries: Queries
    slots: np.ndarray  # (queries, 3) item codes
    evidence: pd.DataFrame
    catalogue: Catalogue


def per_query_block(
    asked: Asked,
    source: Source,
    items: Items,
    rules: Rules,
    params: SequenceParams,
    run: Callable[[Block], pd.DataFrame],
    schema: str,
) -> DataFrame:
    tasks = min(cores(asked.rows.sparkSession), asked.count // _MIN_QUERIES_PER_TASK + 1)
    size = min(params.block_size or _SLOTS_PER_BLOCK // params.n, source.queries_that_fit(asked))
    blocks = tasks * math.ceil(max(asked.count, 1) / size / tasks)
    queries = asked.rows.drop("length", "rarities").withColumn("block", session_block(blocks))
    parts = {
        "queries": queries,
        "evidence": source.sent_to(queries, blocks),
        "catalogue": to_blocks(packed_catalogue(items.rows, items.count, rules), 0, blocks),
    }
    if rules.excluded is not None:
        excluded = items.coded(rules.excluded.dropna(), item="item_id")
        parts["excluded"] = excluded.select(session_block(blocks), "session_id", "item")
    repeats, per_category = params.repeats, params.max_per_category

    def call(block: int, queries: pd.DataFrame, **own: pd.DataFrame) -> pd.DataFrame:
        if queries.empty:
            return pd.DataFrame()
        slots = np.ascontiguousarray(queries[list(SLOT_COLUMNS)], np.int32)
        arrays = _queries(queries, own.get("excluded"), repeats)
        return run(Block(queries, arrays, slots, own["evidence"], unpack_catalogue(own["catalogue"], per_category)))

    return per_block(parts, blocks, call, schema)


def _queries(rows: pd.DataFrame, excluded: pd.DataFrame | None, repeats: bool) -> Queries:
    starts, items = starts_of(rows["views"], np.int32), joined(rows["views"], np.int32)
    owners = np.repeat(np.arange(len(rows)), np.diff(starts))
    barred = np.where(repeats, np.int32(-1), items)
    if excluded is not None:
        owners = np.append(owners, pd.Index(rows["session_id"]).get_indexer(excluded["session_id"]))
        barred = np.append(barred, excluded["item"].to_numpy(np.int32))
    known = (owners >= 0) & (barred >= 0)
    owners, barred = owners[known], barred[known]
    return Queries(starts, items, offsets(np.bincount(owners, minlength=len(rows))), barred[np.argsort(owners)])
