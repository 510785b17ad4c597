"""The learned scorer: boosted trees over a query's evidence, fitted on the driver to a seeded sample of queries."""

from __future__ import annotations

import functools
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.kernels import trees
from langrec_spark.kernels.packing import joined, starts_of
from langrec_spark.models.catalogue import Rules
from langrec_spark.models.sequences import shortlists
from langrec_spark.models.sequences.delivery import Source, per_query_block
from langrec_spark.models.sequences.neighbourhood import Neighbourhood
from langrec_spark.models.sequences.sessions import SLOT_COLUMNS, SLOT_SCHEMA, Asked, Items, last_three
from langrec_spark.params.sequences import SequenceParams
from langrec_spark.tables import TRIPLETS

if TYPE_CHECKING:
    import lightgbm

MIN_EXAMPLES = 1_000  # Trees fitted to fewer queries did worse than the fixed weights.

_LONGEST_START = 20
_BOOSTING = {
    "objective": "cross_entropy",
    "learning_rate": 0.2,
    "max_bin": 63,
    "min_data_in_leaf": 100,
    "lambda_l2": 10,
    "max_delta_step": 2,  # Newton steps from a low baseline overshoot.
    "bin_construct_sample_cnt": 30_000,
    "use_missing": False,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,  # A driver seldom has more to itself, and OpenMP crawls on shared cores.
    "verbose": -1,
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ranker:
    source: Source
    features: shortlists.Features
    text: str  # LightGBM's text format, which holds no code. Empty for the fixed weights.

    def booster(self) -> lightgbm.Booster:
        import lightgbm  # Takes a second, which the other scorers need not spend.

        return lightgbm.Booster(model_str=self.text)

    def forest(self) -> trees.Forest:
        return trees.new_forest(self.booster().dump_model()["tree_info"] if self.text else [])


def session_starts(source: Neighbourhood, params: SequenceParams) -> Asked:
    """Training queries: sampled sessions, each cut at a random view. The session's lot is the query's id."""
    draw = F.xxhash64("lot")
    # Short starts are the likelier, as they are among the sessions that a site has to answer.
    cut = F.floor(F.pow(F.least("length", F.lit(_LONGEST_START)), F.pmod(F.xxhash64(draw), F.lit(10_000)) / 10_000))
    sample = source.sessions.select("lot", "views", cut.alias("cut")).orderBy(draw).limit(params.training_queries)
    rows = sample.mapInPandas(_cut, f"session_id long, views binary, later binary, {SLOT_SCHEMA}")
    return Asked(rows, min(params.training_queries, source.log.sessions))


def sampled_triplets(targets: DataFrame, items: Items, params: SequenceParams) -> Asked:
    """Training queries: sampled triplets that have a target. They need no history besides their slots."""
    lot = F.xxhash64(*(F.col(name).cast("string") for name in TRIPLETS.key), F.lit(params.seed))
    sample = targets.select(*TRIPLETS.key).distinct().withColumn("session_id", lot)
    sample = sample.orderBy("session_id").limit(params.training_queries)
    coded = items.coded(sample, **dict(zip(SLOT_COLUMNS, TRIPLETS.key, strict=True)))
    return Asked(coded.select("session_id", F.lit(b"").alias("views"), *SLOT_COLUMNS), params.training_queries)


def train(asked: Asked, source: Source, features: shortlists.Features, items: Items, params: SequenceParams) -> str:
    """The text of a `Ranker`."""
    rows = []
    if asked.count >= MIN_EXAMPLES:
        run = functools.partial(shortlists.training_rows, features=features)
        plain = SequenceParams(block_size=params.block_size)  # What is learned does not depend on the rules.
        rows = sorted(per_query_block(asked, source, items, Rules(), plain, run, shortlists.TRAINING_SCHEMA).collect())
    labels = joined((row["labels"] for row in rows), np.float32)
    if len(rows) < MIN_EXAMPLES or labels.min() == labels.max():
        log.info(
            "Too little data to learn from (under %s queries with hits and misses): the scorer uses fixed weights.",
            f"{MIN_EXAMPLES:,}",
        )
        return ""
    import lightgbm

    values = joined((row["features"] for row in rows), np.float32).reshape(len(labels), -1)
    weights = np.repeat([row["weight"] for row in rows], [len(row["labels"]) // 4 for row in rows])
    start = shortlists.baseline(values)
    start += np.log(np.average(labels, weights=weights) / np.average(np.exp(start), weights=weights))
    examples = lightgbm.Dataset(values, labels, weight=weights, init_score=start, feature_name=list(features.names))
    booster = lightgbm.train({**_BOOSTING, **dict(features.boosting), "seed": params.seed % 2**31}, examples)
    log.info(
        "Learned %d trees from %s queries with a hit, in a seeded sample of at most %s.",
        *(booster.num_trees(), f"{len(rows):,}", f"{params.training_queries:,}"),
    )
    return booster.model_to_string()


def _cut(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    for batch in filter(len, batches):
        starts, cuts = starts_of(batch["views"], np.int32)[:-1], batch["cut"].to_numpy()
        halves = [(views[: 4 * cut], views[4 * cut :]) for views, cut in zip(batch["views"], cuts, strict=True)]
        slots = last_three(joined(batch["views"], np.int32), starts + cuts, cuts)
        yield pd.DataFrame(halves, columns=["views", "later"]).assign(session_id=batch["lot"].to_numpy(), **slots)
