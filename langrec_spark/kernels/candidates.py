"""What the learned scorer's two kinds of evidence share: a shortlist for each query, and the list picked from it."""

from typing import NamedTuple

import numpy as np

from langrec_spark.kernels.evidence import Queries, bar, take_best
from langrec_spark.kernels.jit import kernel
from langrec_spark.kernels.selection import Catalogue, Picker, fill_from_popularity
from langrec_spark.kernels.tiers import Lists


class Shortlists(NamedTuple):
    """Row r is for the query first + r."""

    first: int
    items: np.ndarray  # int32 (queries, width); -1 past the end
    features: np.ndarray  # float32 (queries, width, features). The last is the score under fixed weights, above 0.
    credits: np.ndarray  # float32 (queries, width, 3): how much each of the query's last three items speaks for it


def new_shortlists(first: int, queries: int, width: int, features: int) -> Shortlists:
    shape = (queries, width)
    return Shortlists(
        first, np.full(shape, -1, np.int32), np.zeros((*shape, features), np.float32), np.zeros((*shape, 3), np.float32)
    )


@kernel
def pick(
    short: Shortlists,
    scores: np.ndarray,
    sources: np.ndarray,
    queries: Queries,
    catalogue: Catalogue,
    picker: Picker,
    out: Lists,
) -> None:
    """Fill each list from its shortlist, by source and then by score, and then from popularity."""
    width, n = short.items.shape[1], out.items.shape[1]
    for row in range(len(short.items)):
        query, start, filled = short.first + row, 0, np.int64(0)
        bar(queries, picker, query)
        while start < width and short.items[row, start] >= 0:
            end = start + 1  # A shortlist has its sources in order.
            while end < width and short.items[row, end] >= 0 and sources[row, end] == sources[row, start]:
                end += 1
            items, own = short.items[row][start:end], scores[row][start:end]
            for place in take_best(catalogue, picker, query, items, own, n - filled, -np.inf, np.int64(-1)):
                out.items[query, filled], out.scores[query, filled] = items[place], own[place]
                out.sources[query, filled] = sources[row, start]
                for slot in range(3):
                    out.terms[query, filled, slot] = short.credits[row, start + place, slot]
                filled += 1
            start = end
        fill_from_popularity(catalogue, picker, query, out.items[query], out.scores[query], filled)
