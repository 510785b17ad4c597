"""The log itself as evidence: its sessions, bundled for the blocks of queries that read them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from langrec_spark.kernels import log_features
from langrec_spark.kernels.packing import joined
from langrec_spark.models.blocks import to_blocks
from langrec_spark.models.sequences.sessions import SLOT_COLUMNS, Asked, Log, session_lot

VIEWS_PER_BLOCK = 12_000_000  # A log up to this size goes whole to every block.
WHOLE_SAMPLE, PART_SAMPLE = 2_000, 100  # Sessions read per item where a block has the whole log, and where not.

_SCHEMA = "block int, lots binary, lengths binary, bundle binary"


@dataclass(frozen=True)
class Neighbourhood:
    log: Log
    seed: int

    @property
    def is_whole(self) -> bool:
        return self.log.views <= VIEWS_PER_BLOCK

    @property
    def sample(self) -> int:
        return WHOLE_SAMPLE if self.is_whole else PART_SAMPLE

    @property
    def stepping_stones(self) -> int:
        """Which sessions a second step needs is not known in advance."""
        return log_features.STEPPING_STONES if self.is_whole else 0

    @property
    def sessions(self) -> DataFrame:
        """Those that have something to tell, with their `lot`."""
        return self.log.counted.where(F.col("length") > 1).withColumn("lot", session_lot(self.seed))

    def queries_that_fit(self, asked: Asked) -> float:
        typical_length = 2 * self.log.pair_views / self.log.views + 1  # Of the session that holds a random view.
        return math.inf if self.is_whole else max(1, VIEWS_PER_BLOCK / (3 * self.sample * typical_length))

    def sent_to(self, queries: DataFrame, blocks: int) -> DataFrame:
        sessions = self.sessions.select("lot", "length", "views")
        if self.is_whole:
            return to_blocks(sessions.withColumn("block", F.lit(0)).mapInPandas(_bundles, _SCHEMA), 0, blocks)
        views = self.log.sequences.join(self.sessions.select("session_id", "lot"), "session_id", "inner")
        drawn = F.row_number().over(Window.partitionBy("item_id").orderBy("lot"))
        samples = self.log.items.coded(
            views.withColumn("drawn", drawn).where(f"drawn <= {self.sample}"), item="item_id"
        )
        wanted = queries.select("block", F.explode(F.array(*SLOT_COLUMNS)).alias("item")).distinct()
        needed = wanted.join(samples, "item", "inner").select("block", "lot").distinct()
        return needed.join(sessions, "lot", "inner").mapInPandas(_bundles, _SCHEMA)


def unpacked(bundles: pd.DataFrame, item_count: int) -> tuple[log_features.Sessions, np.ndarray]:
    """A block's sessions, and their lots."""
    lots, lengths = joined(bundles["lots"], np.int64), joined(bundles["lengths"], np.int32)
    return log_features.new_sessions(lots, lengths, joined(bundles["bundle"], np.int32), item_count), lots


def _bundles(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    for batch in filter(len, batches):
        yield pd.DataFrame(
            (block, rows["lot"].to_numpy().tobytes(), rows["length"].to_numpy().tobytes(), b"".join(rows["views"]))
            for block, rows in batch.groupby("block")
        )
