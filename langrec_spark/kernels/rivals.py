"""The session rivals. Each fills `items` and `scores`, both (queries, n), and counts what it filled.

A row of `queries` or of `sessions` holds its items in the order in which they were viewed.
"""

from typing import NamedTuple

import numpy as np

from langrec_spark.kernels.heap import drop_top, heapify
from langrec_spark.kernels.jit import kernel
from langrec_spark.kernels.selection import Catalogue, Picker, fill_from_popularity, is_open, take
from langrec_spark.kernels.sparse import Sparse


class Lists(NamedTuple):
    items: np.ndarray
    scores: np.ndarray
    scored: np.ndarray  # per query: the places that have a score of their own
    filled: np.ndarray  # per query: those, and the ones from popularity


class Neighbourhood(NamedTuple):
    k: int
    sample: int
    recency: float
    distance: float
    earlier: float
    item_weights: np.ndarray


@kernel
def co_views(queries: Sparse, pairs: Sparse, repeats: bool, catalogue: Catalogue, picker: Picker, out: Lists) -> None:
    """score(t) = Σ over query items q of the sessions that hold both q and t. `pairs` has a row for every item."""
    totals, touched = np.zeros(len(catalogue.count)), np.empty(len(catalogue.count), np.int32)
    for query in range(len(queries.codes)):
        own, count = queries.columns[queries.starts[query] : queries.starts[query + 1]], 0
        for item in own:
            for at in range(pairs.starts[item], pairs.starts[item + 1]):
                count = _add(totals, touched, count, pairs.columns[at], pairs.values[at])
        _write_list(query, own[:0] if repeats else own, totals, touched[:count], catalogue, picker, out)


@kernel
def session_knn(
    queries: Sparse, sessions: Sparse, postings: Sparse, how: Neighbourhood, repeats: bool,
    catalogue: Catalogue, picker: Picker, out: Lists,
) -> None:  # fmt: skip
    """A session-kNN with the position weights of STAN and the item weights of V-SKNN.

    similarity(s) = Σ over shared items q of recency^(steps from q to the query's end) / √|s|
    score(t) = weight(t) · Σ over the k most similar s of similarity(s) · distance^(steps from the anchor to t)

    The anchor is the shared item that is latest in the query, and an item before it is times `earlier`. `postings`
    has a row for every item: its sessions, ascending, with the item's position in each. The later session wins a tie.
    """
    totals, touched = np.zeros(len(catalogue.count)), np.empty(len(catalogue.count), np.int32)
    overlap, found = np.zeros(len(sessions.codes)), np.empty(len(sessions.codes), np.int32)
    anchors, keys = np.empty(len(sessions.codes), np.int32), np.empty(len(sessions.codes))
    lengths = sessions.starts[1:] - sessions.starts[:-1]
    fading = how.distance ** np.arange(lengths.max() if len(lengths) else 0)
    for query in range(len(queries.codes)):
        own, size = queries.columns[queries.starts[query] : queries.starts[query + 1]], 0
        for place, item in enumerate(own):
            weight, end = how.recency ** (len(own) - 1 - place), postings.starts[item + 1]
            for at in range(max(postings.starts[item], end - how.sample), end):
                size = _add(overlap, found, size, postings.columns[at], weight)
                anchors[postings.columns[at]] = postings.values[at]
        for place in range(size):
            session = found[place]
            keys[place], found[place], overlap[session] = overlap[session] / np.sqrt(lengths[session]), -session, 0
        heapify(keys, found, size)
        count = 0
        for _ in range(min(how.k, size)):
            similarity, session = keys[0], -found[0]
            size = drop_top(keys, found, size)
            for position in range(lengths[session]):
                item, steps = sessions.columns[sessions.starts[session] + position], position - anchors[session]
                vote = similarity * fading[abs(steps)] * (how.earlier if steps < 0 else 1.0)
                count = _add(totals, touched, count, item, vote * how.item_weights[item])
        _write_list(query, own[:0] if repeats else own, totals, touched[:count], catalogue, picker, out)


@kernel
def _add(totals: np.ndarray, touched: np.ndarray, count: int, key: int, amount: float) -> int:
    if totals[key] == 0 and amount > 0:
        touched[count] = key
        count += 1
    totals[key] += amount
    return count


@kernel
def _write_list(
    query: int, seen: np.ndarray, totals: np.ndarray, touched: np.ndarray, catalogue: Catalogue, picker: Picker,
    out: Lists,
) -> None:  # fmt: skip
    """Also clears `totals` for the next query."""
    keys, size, filled = np.empty(len(touched)), len(touched), 0
    for place, item in enumerate(touched):
        keys[place], totals[item] = totals[item], 0
    for item in seen:
        picker.barred[item] = query
    heapify(keys, touched, size)
    while size and filled < out.items.shape[1]:
        if is_open(catalogue, picker, query, touched[0]):
            take(catalogue, picker, query, touched[0])
            out.items[query, filled], out.scores[query, filled] = touched[0], keys[0]
            filled += 1
        size = drop_top(keys, touched, size)
    out.scored[query] = filled
    out.filled[query] = fill_from_popularity(catalogue, picker, query, out.items[query], out.scores[query], filled)
