"""The learned scorer within one block: shortlists and their features, from the log or from the tables, then lists."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from langrec_spark.kernels import log_features, pooled_features, tiers, trees
from langrec_spark.kernels.candidates import Shortlists, new_shortlists, pick
from langrec_spark.kernels.evidence import TARGET, Evidence
from langrec_spark.kernels.packing import joined, starts_of
from langrec_spark.kernels.selection import Catalogue, new_picker
from langrec_spark.models.sequences import evidence, neighbourhood
from langrec_spark.models.sequences.delivery import Block

WIDTH = 40  # Candidates per query, unless lists are long.
TRAINING_SCHEMA = "lot long, features binary, labels binary, weight double"

_CANDIDATES_AT_ONCE = 80_000
_Arrays = tuple[Evidence, np.ndarray, np.ndarray]  # The lists, `evidence.lists_of`, and the slots.


@dataclass(frozen=True)
class FromLog:
    """A training query is the start of a session, and every later item of that session is a hit."""

    sample: int
    stepping_stones: int
    names = log_features.FEATURES
    boosting = (("num_iterations", 40), ("num_leaves", 16))

    def shortlists(self, block: Block, catalogue: Catalogue, width: int) -> Iterator[tuple[Shortlists, np.ndarray]]:
        log, lots = neighbourhood.unpacked(block.evidence, len(catalogue.count))
        training = "later" in block.rows
        own = pd.Index(lots).get_indexer(block.rows["session_id"]) if training else np.full(len(block.rows), -1)
        picker, scratch = new_picker(catalogue), log_features.new_scratch(log, self.sample)
        for short in _blanks(block, width, width, self.names):
            stones = self.stepping_stones
            log_features.shortlist(log, block.slots, block.queries, own, stones, catalogue, picker, scratch, short)
            yield short, np.zeros(short.items.shape)

    def examples(self, block: Block) -> Iterator[tuple[Shortlists, np.ndarray, np.ndarray]]:
        starts, later = starts_of(block.rows["later"], np.int32), joined(block.rows["later"], np.int32)
        hits = pd.Index(np.repeat(np.arange(len(block.rows)) << 32, np.diff(starts)) + later)
        for short, _ in self.shortlists(block, block.catalogue, WIDTH):
            queries = short.first + np.arange(len(short.items))
            labels = hits.get_indexer(((queries[:, None] << 32) + short.items).ravel()) >= 0
            # Recall counts a hit for less where there is more to find.
            yield short, labels.reshape(short.items.shape), np.diff(starts)[queries] ** -0.5

    def trained_for(self, slots: np.ndarray) -> np.ndarray:
        return np.ones(len(slots), bool)


@dataclass(frozen=True)
class FromTables:
    """A training query is a triplet. Its first five targets are hits, and the next five half hits, as in MARp."""

    names = pooled_features.FEATURES
    boosting = (("num_iterations", 100), ("num_leaves", trees.MAX_LEAVES), ("feature_fraction", 0.4))

    def shortlists(self, block: Block, catalogue: Catalogue, width: int) -> Iterator[tuple[Shortlists, np.ndarray]]:
        arrays = (evidence.unpacked(block.evidence), evidence.lists_of(block.evidence, block.slots), block.slots)
        picker = new_picker(catalogue)
        for short, (plain, _) in zip(
            _blanks(block, width, width, self.names), self._plain(block, arrays, width), strict=True
        ):
            known = np.zeros(short.items.shape)
            pooled_features.shortlist(*arrays, block.queries, catalogue, picker, True, short, known)
            pooled_features.compare(short, plain)
            yield short, known

    def examples(self, block: Block) -> Iterator[tuple[Shortlists, np.ndarray, np.ndarray]]:
        lists, which = evidence.unpacked(block.evidence), evidence.lists_of(block.evidence, block.slots)
        starts, ends = lists.starts[which[:, TARGET, 0]], lists.starts[which[:, TARGET, 0] + 1]
        bars = [lists.values[starts + lists.by_value[np.minimum(starts + z, ends) - 1]] for z in (5, 10)]
        for short, known in self._plain(block, (lists, which, block.slots)):
            pooled_features.compare(short, short)
            labels = np.mean([known >= bar[short.first : short.first + len(known), None] for bar in bars], axis=0)
            yield short, labels, np.ones(len(known))

    def trained_for(self, slots: np.ndarray) -> np.ndarray:
        return slots.min(axis=1) >= 0

    def _plain(self, block: Block, arrays: _Arrays, widest: int = WIDTH) -> Iterator[tuple[Shortlists, np.ndarray]]:
        """The shortlists of the last three items alone, under no rules and blind to their own targets."""
        free = block.catalogue._replace(allowed=np.ones_like(block.catalogue.allowed), max_per_category=WIDTH)
        known_slots = block.slots >= 0
        starts = np.append(0, known_slots.sum(axis=1).cumsum())
        queries, picker = (
            block.queries._replace(barred_starts=starts, barred=block.slots[known_slots]),
            new_picker(free),
        )
        for short in _blanks(block, WIDTH, widest, self.names):
            known = np.zeros(short.items.shape)
            pooled_features.shortlist(*arrays, queries, free, picker, False, short, known)
            yield short, known


Features = FromLog | FromTables


def training_rows(block: Block, *, features: Features) -> pd.DataFrame:
    """TRAINING_SCHEMA, for each query whose shortlist has a hit: the others say nothing about order."""
    lots, rows = block.rows["session_id"].to_numpy(), []
    for short, labels, weights in features.examples(block):
        for row in np.flatnonzero(labels.any(axis=1)):
            filled = short.items[row] >= 0
            cells = (array[row, filled].astype(np.float32).tobytes() for array in (short.features, labels))
            rows.append((lots[short.first + row], *cells, weights[row]))
    return pd.DataFrame(rows)


def by_ranker(block: Block, *, features: Features, forest: trees.Forest, n: int) -> tiers.Lists:
    """The score is ln of the score under fixed weights, plus the trees. A triplet's own targets come first."""
    lists, picker = tiers.new_lists(len(block.rows), n), new_picker(block.catalogue)
    width = max(WIDTH, 2 * n)
    # With each category's share of the shortlist capped like this, a full shortlist always makes a full list.
    roomier = block.catalogue._replace(max_per_category=block.catalogue.max_per_category * (width // n))
    for short, known in features.shortlists(block, roomier, width):
        scores = trees.predict(forest, short.features.reshape(-1, len(features.names))).reshape(known.shape)
        scores *= features.trained_for(block.slots[short.first : short.first + len(known)])[:, None]
        scores = np.where(known > 0, known, scores + baseline(short.features))
        sources = np.where(known > 0, tiers.TRIPLET, tiers.LEARNED).astype(np.int8)
        pick(short, scores, sources, block.queries, block.catalogue, picker, lists)
    return lists


def baseline(features: np.ndarray) -> np.ndarray:
    return np.log(features[..., -1].clip(1e-30), dtype=np.float64)


def _blanks(block: Block, width: int, widest: int, names: tuple[str, ...]) -> Iterator[Shortlists]:
    step = max(1, _CANDIDATES_AT_ONCE // widest)
    for first in range(0, len(block.rows), step):
        yield new_shortlists(first, min(step, len(block.rows) - first), width, len(names))
