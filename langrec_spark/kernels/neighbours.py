"""One tile of the self-join: each query's best k among the tile's candidates, exactly."""

import numpy as np

from langrec_spark.kernels.jit import kernel
from langrec_spark.kernels.packing import offsets as starts_from
from langrec_spark.kernels.postings import inverted, search_postings, settle
from langrec_spark.kernels.screening import TOO_MANY_TIES, screen
from langrec_spark.kernels.similarity import candidate_weights, in_units
from langrec_spark.kernels.sparse import Sparse, places_of, row_sums

_DENSE_SHARE = 1 / 12  # An item that this share of the candidates have is quicker as a dense row.
_DENSE_CELLS = 2**20  # The dense rows of one chunk of candidates stay in cache.
_WIDEST = 2**13  # Candidates in a chunk.
_SHORTLIST_CELLS = 2**23
_INDEX_COST = 10  # Postings that could be searched in the time that either way takes to index one entry.


def nearest(
    similarity: str, parameter: float, queries: Sparse, candidates: Sparse, item_totals: np.ndarray, k: int,
    known: Sparse | None = None,
) -> Sparse:  # fmt: skip
    """Profiles with ratings above 0 -> for each query, its neighbours' codes and similarities, best first.

    `known` is the result of a search among other candidates. They compete too, and set the bar for the new ones.
    """
    weights, offsets = candidate_weights(similarity, parameter, candidates, item_totals)
    return best(similarity, queries, candidates._replace(values=weights), offsets, len(item_totals), k, known)


def best(
    similarity: str, queries: Sparse, candidates: Sparse, offsets: np.ndarray, items: int, k: int, known: Sparse | None
) -> Sparse:
    """As `nearest`, for candidates whose values are already their weights."""
    queries, unit = in_units(similarity, queries)
    floors = np.full(len(unit), -np.inf)  # In rounded sums: no lower one can be among the best k.
    if known:
        full = np.diff(known.starts) == k
        floors[full] = known.values[known.starts[1:][full] - 1] / unit[full] - 2
    links = _links(queries, candidates, unit, *_search(queries, candidates, offsets, items, floors, k))
    return best_of_both(known, links, k) if known and len(known.columns) else links


@kernel
def best_of_both(left: Sparse, right: Sparse, k: int) -> Sparse:
    """Two sets of links of the same queries, to different candidates."""
    starts = np.zeros_like(left.starts)
    for row in range(len(left.codes)):
        both = left.starts[row + 1] - left.starts[row] + right.starts[row + 1] - right.starts[row]
        starts[row + 1] = starts[row] + min(both, k)
    columns, values = np.empty(starts[-1], np.int32), np.empty(starts[-1])
    for row in range(len(left.codes)):
        a, b = left.starts[row], right.starts[row]
        for at in range(starts[row], starts[row + 1]):
            if b == right.starts[row + 1] or (
                a < left.starts[row + 1] and (left.values[a], right.columns[b]) > (right.values[b], left.columns[a])
            ):
                columns[at], values[at], a = left.columns[a], left.values[a], a + 1
            else:
                columns[at], values[at], b = right.columns[b], right.values[b], b + 1
    return Sparse(left.codes, starts, columns, values)


def rescored(
    similarity: str,
    parameter: float,
    queries: Sparse,
    shortlists: Sparse,
    pool: Sparse,
    item_totals: np.ndarray,
    k: int,
) -> Sparse:
    """As `nearest`, but each query looks only at those of `pool` whom its row of `shortlists` names."""
    weights, offsets = candidate_weights(similarity, parameter, pool, item_totals)
    queries, unit = in_units(similarity, queries)
    lengths = np.diff(shortlists.starts)
    places = np.zeros((len(lengths), lengths.max(initial=0)), np.int32)
    places[np.arange(places.shape[1]) < lengths[:, None]] = np.searchsorted(pool.codes, shortlists.columns)
    results = _empty_results(len(lengths), k)
    everyone, pool = np.arange(len(lengths)), pool._replace(values=weights)
    settle(queries, everyone, places, lengths, pool, offsets, len(item_totals), *results)
    return _links(queries, pool, unit, *results)


def _search(
    queries: Sparse, candidates: Sparse, offsets: np.ndarray, items: int, floors: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each query by the quicker of two exact ways: screened and then settled, or by posting lists."""
    k = max(1, min(k, len(offsets)))
    own, results = places_of(candidates.codes, queries.codes), _empty_results(len(queries.codes), k)
    raters = np.bincount(candidates.columns, minlength=items)
    by_screen = _quicker_by_screen(queries, candidates, raters, k)

    is_dense = raters > _DENSE_SHARE * len(offsets)
    dense_row = np.cumsum(is_dense) * is_dense
    width = int(np.clip(min(_DENSE_CELLS / (dense_row.max() + 1), len(offsets) + 63) // 64, 1, _WIDEST // 64)) * 64
    room, screened = 2 * k + 96, np.flatnonzero(by_screen)
    for first in range(0, len(screened), step := max(1, _SHORTLIST_CELLS // room)):
        chosen = screened[first : first + step]
        shortlists = np.empty((len(chosen), room), np.int32)
        lengths = screen(queries, own, floors, chosen, candidates, offsets, dense_row, width, k, shortlists)
        settle(queries, chosen, shortlists, lengths, candidates, offsets, items, *results)
        by_screen[chosen[lengths == TOO_MANY_TIES]] = False
    if len(offsets) and not by_screen.all():
        postings = inverted(candidates, items)
        search_postings(queries, own, floors, np.flatnonzero(~by_screen), postings, offsets, *results)
    return results


def _quicker_by_screen(queries: Sparse, candidates: Sparse, raters: np.ndarray, k: int) -> np.ndarray:
    """Screening looks at every candidate and then settles the best, but pays far less for each posting."""
    lengths = np.diff(candidates.starts)
    settling = k * (lengths @ lengths) / max(lengths.sum(), 1)  # Long profiles are the likelier neighbours.
    savings = row_sums(queries, raters[queries.columns]) - len(lengths) / 8 - settling / 2
    by_screen, indexing = savings > 0, _INDEX_COST * len(candidates.columns)
    if min(gain := savings[by_screen].sum(), loss := -savings[~by_screen].sum()) < indexing:
        by_screen[:] = gain > loss
    return by_screen


def _empty_results(queries: int, k: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return np.zeros((queries, k), np.int32), np.zeros((queries, k)), np.zeros(queries, np.int64)


def _links(
    queries: Sparse, candidates: Sparse, unit: np.ndarray, found: np.ndarray, sums: np.ndarray, sizes: np.ndarray
) -> Sparse:
    filled = np.arange(found.shape[1]) < sizes[:, None]
    sums *= unit[:, None]
    return Sparse(queries.codes, starts_from(sizes), candidates.codes[found[filled]], sums[filled])
