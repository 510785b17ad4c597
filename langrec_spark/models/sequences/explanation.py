"""Why an item has its score for a query, taken from the code that scores the lists."""

import functools
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.kernels import tiers
from langrec_spark.kernels.evidence import SLOTS
from langrec_spark.models.catalogue import Rules
from langrec_spark.models.sequences import shortlists
from langrec_spark.models.sequences.delivery import Block, per_query_block
from langrec_spark.models.sequences.learned import Ranker
from langrec_spark.models.sequences.model import Model, as_asked, scorer_of, with_scorer
from langrec_spark.models.sequences.scoring import Scoring
from langrec_spark.models.staging import cached
from langrec_spark.params.sequences import SequenceParams
from langrec_spark.tables import Keep

_SCHEMA = "score double, source int, slots binary, terms binary, features binary"
_ABOUT_A_SLOT = ("viewed_with_", "viewed_after_", "item_sessions_")


@dataclass(frozen=True)
class Part:
    evidence: str  # doublet, single, pair, triplet, popularity, or a feature of the learned scorer
    items: tuple[Any, ...]  # The query's items that it is about, if it is about particular ones.
    value: float
    contribution: float


@dataclass(frozen=True)
class Explanation:
    """The contributions, largest first, make the score when `combined`."""

    score: float
    source: str
    combined: Literal["sum", "product"]
    parts: list[Part]


def explain(
    model: Model, history: DataFrame, item_id: Any, params: SequenceParams, keep: Keep = cached
) -> Explanation | None:
    """`history` is one session's rows of `sequences`. None if the model could not list the item at any rank.

    No score depends on the business rules, so the item is scored as if it alone were allowed.
    """
    model = with_scorer(model, params, keep)
    params = replace(params.only(SequenceParams), n=1, repeats=True, max_per_category=None, block_size=None)
    source, scoring = scorer_of(model, params, keep)
    ranker = model.ranker if params.scorer == "learned" else None
    run = functools.partial(_details, scoring=scoring, features=ranker.features if ranker else None)
    only = Rules(allowed=model.items.rows.where(F.col("item_id").cast("string") == str(item_id)))
    asked = as_asked(model, history, params, keep)
    found = per_query_block(asked, source, model.items, only, params, run, _SCHEMA).collect()
    if not found:
        return None
    score, tier, slots, terms, features = found[0]
    codes = np.frombuffer(slots, np.int32)
    names = {
        row["item"]: row["item_id"] for row in model.items.rows.where(F.col("item").isin(codes.tolist())).collect()
    }
    ids = [names.get(code) for code in codes]
    if tier == tiers.LEARNED and ranker:
        parts = _learned_parts(ranker, np.frombuffer(features, np.float32), codes, ids)
    elif tier in (tiers.TRIPLET, tiers.POPULARITY):
        parts = [Part(tiers.SOURCES[tier], tuple(ids) if tier == tiers.TRIPLET else (), score, score)]
    else:
        parts = _tier_parts(model, tier, np.frombuffer(terms), ids, only.allowed)
    multiplied = params.scorer == "product" and tier <= tiers.ONE_DOUBLET
    parts.sort(key=lambda part: -abs(part.contribution))
    return Explanation(score, tiers.SOURCES[tier], "product" if multiplied else "sum", parts)


def _details(block: Block, *, scoring: Scoring, features: shortlists.Features | None) -> pd.DataFrame:
    lists, values = scoring(block), b""
    if lists.items[0, 0] < 0:
        return pd.DataFrame()
    if features:
        values = next(features.shortlists(block, block.catalogue, shortlists.WIDTH))[0].features[0, 0].tobytes()
    cells = (block.slots[0].tobytes(), lists.terms[0, 0].tobytes(), values)
    return pd.DataFrame([(lists.scores[0, 0], int(lists.sources[0, 0]), *cells)])


def _tier_parts(model: Model, tier: int, terms: np.ndarray, ids: list[Any], target: Any) -> list[Part]:
    if tier > tiers.ONE_DOUBLET:
        name = "single" if tier == tiers.SINGLES else "pair"
        return [Part(name, (item,), term, term) for item, term in zip(ids, terms.tolist(), strict=True) if term]
    known = [item for item in ids if item is not None]
    rows = model.doublets.where(F.col("item_a").isin(known) & F.col("item_b").isin(known))
    rows = rows.join(target.select(F.col("item_id").alias("target_id")), "target_id", "semi")
    chances = {frozenset((row["item_a"], row["item_b"])): row["probability"] for row in rows.collect()}
    doublets = [(ids[first], ids[second]) for first, second in SLOTS[2]]
    return [
        Part("doublet", doublet, chances[frozenset(doublet)], term)
        for doublet, term in zip(doublets, terms.tolist(), strict=True)
        if frozenset(doublet) in chances
    ]


def _learned_parts(ranker: Ranker, values: np.ndarray, codes: np.ndarray, ids: list[Any]) -> list[Part]:
    """The trees' share is split by Shapley values; `average` is what they add to any candidate."""
    shares = np.zeros(len(values) + 1)
    if ranker.text and ranker.features.trained_for(codes[None])[0]:
        shares = np.array(ranker.booster().predict(values[None], pred_contrib=True, num_threads=1))[0]
    shares[-2] += shortlists.baseline(values)
    parts = []
    for name, value, share in zip(
        (*ranker.features.names, "average"), [*values.tolist(), 0.0], shares.tolist(), strict=True
    ):
        item = ids[int(name[-1]) - 1] if name.startswith(_ABOUT_A_SLOT) else None
        if share or item is not None:
            parts.append(Part(name, (), value, share) if item is None else Part(name[:-2], (item,), value, share))
    return parts
