"""Co-views and a session-kNN. `sequences` and `queries` both have session_id, item_id and position."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from langrec_spark.kernels import rivals
from langrec_spark.kernels.postings import inverted
from langrec_spark.kernels.selection import Catalogue, new_picker
from langrec_spark.kernels.sparse import Sparse, from_sorted, places, rows_for
from langrec_spark.models.blocks import cores, per_block, to_blocks
from langrec_spark.models.catalogue import Rules, packed_catalogue, unpack_catalogue
from langrec_spark.models.ranking import numbered
from langrec_spark.models.staging import cached
from langrec_spark.params.lists import ListParams
from langrec_spark.params.rivals import SessionKnnParams
from langrec_spark.tables import NEXT_ITEMS, Keep

_ROWS_PER_BLOCK = 5_000_000  # Of evidence that a block reads, and of lists that it writes.
_SCHEMA = "setting int, query int, item int, rank int, score double, scored boolean"
Scorer = Callable[..., None]  # (queries, repeats, catalogue, picker, out): a kernel with its evidence bound.


class SessionRivals:
    """Numbers the items and queries once, for any number of rivals and settings."""

    def __init__(self, sequences: DataFrame, queries: DataFrame, lists: ListParams, keep: Keep = cached) -> None:
        self.sequences, self.lists, self.keep = sequences, lists, keep
        views = sequences.selectExpr("item_id", "1d count").union(queries.selectExpr("item_id", "0d"))
        counts = views.groupBy("item_id").agg(F.sum("count").alias("count")).withColumn("total", F.col("count"))
        self.items = keep("rival_items", numbered(counts, "item_id", "item"))
        self.names = keep("rival_queries", numbered(queries.select("session_id").distinct(), "session_id", "query"))
        coded = self._coded(queries).join(self.names, "session_id", "inner")
        self.queries = keep("rival_views", coded.select("query", "item", "position"))
        self.query_count, self.query_views = self.queries.selectExpr("max(query) + 1", "count(*)").collect()[0]
        self.item_count, self.views = self.items.selectExpr("count(*)", "sum(count)").collect()[0]

    def co_views(self, pairs: DataFrame) -> DataFrame:
        """NEXT_ITEMS, by the sum of each item's PAIRS counts with the query's items."""
        both_ways = "inline(array(struct(item_a item_id, item_b other_id), struct(item_b item_id, item_a other_id)))"
        others = self.items.selectExpr("item_id other_id", "item other")
        links = self._coded(pairs.selectExpr(both_ways, "count")).join(others, "other_id", "inner")
        blocks = self._blocks(2 * pairs.count(), self.item_count, 1)
        links = self._wanted(blocks).join(links, "item", "inner").select("block", "item", "other", "count")
        return self._lists("co-views", blocks, links, _co_view_scorers).drop("setting")

    def session_knn(self, grid: Sequence[SessionKnnParams]) -> DataFrame:
        """NEXT_ITEMS with `setting`, the index in `grid`. All settings share one shipment of sessions."""
        codes = numbered(self.sequences.select("session_id").distinct(), "session_id", "session")
        views = self._coded(self.sequences).join(codes, "session_id", "inner").select("session", "item", "position")
        views = self.keep("rival_sessions", views)
        sessions, sample = views.agg(F.max("session") + 1).collect()[0][0] or 1, max(one.sknn_sample for one in grid)
        blocks = self._blocks(self.views, sample * self.views / sessions, len(grid))
        if self.views <= _ROWS_PER_BLOCK:
            shipped = to_blocks(views, 0, blocks)
        else:
            latest = F.row_number().over(Window.partitionBy("item").orderBy(F.desc("session")))
            postings = views.withColumn("latest", latest).where(F.col("latest") <= sample)
            needed = self._wanted(blocks).join(postings, "item", "inner").select("block", "session").distinct()
            shipped = needed.join(views, "session", "inner")
        return self._lists("session-knn", blocks, shipped, functools.partial(_knn_scorers, grid, sessions))

    def _coded(self, rows: DataFrame) -> DataFrame:
        return rows.join(self.items.select("item_id", "item"), "item_id", "inner")

    def _wanted(self, blocks: int) -> DataFrame:
        return self.queries.selectExpr(f"query % {blocks} block", "item").distinct()

    def _blocks(self, evidence: float, per_item: float, settings: int) -> int:
        """Enough that a block's evidence fits: either all of it does, or `per_item` rows for each query item."""
        read = self.query_views * per_item if evidence > _ROWS_PER_BLOCK else 0
        rows = max(read, self.query_count * self.lists.n * settings)
        busy = min(cores(self.items.sparkSession), self.query_count * settings / 1_000)
        asked = self.query_count / (self.lists.block_size or math.inf)
        return math.ceil(min(max(rows / _ROWS_PER_BLOCK, busy, asked), self.query_count))

    def _lists(self, source: str, blocks: int, evidence: DataFrame, scorers: Callable[..., list[Scorer]]) -> DataFrame:
        parts = {
            "asked": self.queries.withColumn("block", F.col("query") % blocks),
            "evidence": evidence,
            "items": to_blocks(packed_catalogue(self.items, self.item_count, Rules()), 0, blocks),
        }
        n, repeats = self.lists.n, self.lists.repeats
        lists = per_block(parts, blocks, lambda _, **own: _answers(scorers, n, repeats, **own), _SCHEMA)
        lists = lists.withColumn("source", F.when(F.col("scored"), source).otherwise("popularity"))
        named = lists.join(self.names, "query", "inner").join(self.items, "item", "inner")
        return named.select(*NEXT_ITEMS.columns, "setting")


def _answers(
    scorers: Callable[..., list[Scorer]], n: int, repeats: bool,
    asked: pd.DataFrame, evidence: pd.DataFrame, items: pd.DataFrame,
) -> pd.DataFrame:  # fmt: skip
    catalogue, queries = unpack_catalogue(items, None), _rows(asked, "query", "item", "position", order="position")
    count, frames = len(queries.codes), []
    for setting, scorer in enumerate(scorers(evidence, catalogue)):
        out = rivals.Lists(np.empty((count, n), np.int32), np.empty((count, n)), *np.zeros((2, count), np.int32))
        scorer(queries, repeats=repeats, catalogue=catalogue, picker=new_picker(catalogue), out=out)
        query, place = np.nonzero(np.arange(n) < out.filled[:, None])
        columns = {"query": queries.codes[query], "item": out.items[query, place], "rank": place + 1}
        columns |= {"score": out.scores[query, place], "scored": place < out.scored[query]}
        frames.append(pd.DataFrame({"setting": setting, **columns}))
    return pd.concat(frames)


def _co_view_scorers(links: pd.DataFrame, catalogue: Catalogue) -> list[Scorer]:
    pairs = rows_for(_rows(links, "item", "other", "count", order="other"), np.arange(len(catalogue.count)))
    return [functools.partial(rivals.co_views, pairs=pairs)]


def _knn_scorers(
    grid: Sequence[SessionKnnParams], total: int, views: pd.DataFrame, catalogue: Catalogue
) -> list[Scorer]:
    sessions = _rows(views, "session", "item", "position", order="position")
    postings = inverted(sessions._replace(values=places(sessions).astype(float)), len(catalogue.count))
    idf = np.log1p(total / np.maximum(catalogue.count, 1))
    return [
        functools.partial(
            rivals.session_knn, sessions=sessions, postings=postings,
            how=rivals.Neighbourhood(
                one.sknn_k, one.sknn_sample, one.sknn_recency, one.sknn_distance, one.sknn_earlier, idf**one.sknn_idf
            ),
        )
        for one in grid
    ]  # fmt: skip


def _rows(frame: pd.DataFrame, row: str, column: str, value: str, *, order: str) -> Sparse:
    at = np.lexsort((frame[order], frame[row]))
    return from_sorted(*(frame[name].to_numpy()[at] for name in (row, column, value)))
