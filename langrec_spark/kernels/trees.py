"""Applying a LightGBM model to many rows at once, without branches (QuickScorer, Lucchese et al., SIGIR 2015).

A row's leaf is the leftmost that survives when every split that sends the row right strikes out the leaves on its left.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from langrec_spark.kernels.jit import kernel

MAX_LEAVES = 32
_BATCH = 256


class Forest(NamedTuple):
    starts: np.ndarray  # int64: the splits of tree t are starts[t]:starts[t + 1]
    features: np.ndarray  # int64
    thresholds: np.ndarray  # float32: a row goes right if it is above
    survivors: np.ndarray  # uint32: a bit for each leaf that a row can still reach if it goes right
    leaves: np.ndarray  # float64 (trees, MAX_LEAVES), from left to right


def new_forest(trees: Sequence[Mapping[str, Any]]) -> Forest:
    """From the `tree_info` of LightGBM's `dump_model`, for a model without missing values or categories."""
    starts, splits, leaves = [0], [], np.zeros((len(trees), MAX_LEAVES))

    def walk(node: Mapping[str, Any], tree: int, first: int) -> int:
        if "leaf_value" in node:
            leaves[tree, first] = node["leaf_value"]
            return first + 1
        middle = walk(node["left_child"], tree, first)
        splits.append((node["split_feature"], node["threshold"], 2**MAX_LEAVES - 1 - (2**middle - 2**first)))
        return walk(node["right_child"], tree, middle)

    for number, tree in enumerate(trees):
        walk(tree["tree_structure"], number, 0)
        starts.append(len(splits))
    features, exact, survivors = np.array(splits, np.float64).reshape(-1, 3).T
    rounded = exact.astype(np.float32)
    thresholds = np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded)
    return Forest(
        np.array(starts, np.int64), features.astype(np.int64), thresholds, survivors.astype(np.uint32), leaves
    )


@kernel
def predict(forest: Forest, rows: np.ndarray) -> np.ndarray:
    """float32 (rows, features) -> the raw scores."""
    scores = np.zeros(len(rows))
    columns, alive = np.zeros((rows.shape[1], _BATCH), np.float32), np.empty(_BATCH, np.uint32)
    for first in range(0, len(rows), _BATCH):
        batch, own = rows[first : first + _BATCH], scores[first : first + _BATCH]
        for row in range(len(batch)):
            for feature in range(batch.shape[1]):
                columns[feature, row] = batch[row, feature]
        for tree in range(len(forest.leaves)):
            for row in range(_BATCH):
                alive[row] = 0xFFFFFFFF
            for split in range(forest.starts[tree], forest.starts[tree + 1]):
                feature = np.uint64(forest.features[split])
                threshold, survivors = forest.thresholds[split], forest.survivors[split]
                for row in range(_BATCH):
                    alive[row] &= survivors if columns[feature, row] > threshold else np.uint32(0xFFFFFFFF)
            for row in range(len(batch)):
                own[row] += forest.leaves[tree, trailing_zeros(alive[row])]  # type: ignore[call-arg, index]
    return scores
