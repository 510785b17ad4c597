"""The score of any (user, item) pair, and the parts that it is made of."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.kernels.reasons import Reasons
from langrec_spark.kernels.sparse import Sparse, rows_for
from langrec_spark.models.blocks import per_block
from langrec_spark.models.ratings.model import RatingsModel
from langrec_spark.models.ratings.scoring import Block, open_blocks, reasons_for, score_block
from langrec_spark.models.ratings.shards import decoded, unpacked

_CELLS = 4_000_000  # Reasons are dense in (items asked × own items), so many items go a few at a time.
_BASE, _ITEM, _NEIGHBOUR = range(3)


def pair_scores(model: RatingsModel, pairs: DataFrame) -> DataFrame:
    """(user_id, item_id) -> with `score`, for the pairs whose item has ratings and whose user has neighbours."""

    def scores(reasons: Reasons) -> pd.DataFrame:
        return pd.DataFrame({"score": reasons.base + reasons.from_own_items.sum(axis=1)})

    return _per_pair(model, pairs, scores, "score double").select("user_id", "item_id", "score")


def pair_reasons(model: RatingsModel, pairs: DataFrame) -> DataFrame:
    """-> (user_id, item_id, kind, own_item_id, neighbour_id, amount), for the same pairs as `pair_scores`.

    The rows of kinds `base` and `item` add up to the score. Those of kind `neighbour` split the `item` rows another
    way, less what the item side of a blend added.
    """

    def parts(reasons: Reasons) -> pd.DataFrame:
        tables = [pd.DataFrame({"kind": _BASE, "code": -1, "amount": reasons.base})]
        for kind, codes, amounts in (
            (_ITEM, reasons.own_items, reasons.from_own_items),
            (_NEIGHBOUR, reasons.neighbours, reasons.from_neighbours),
        ):
            item, part = np.nonzero(amounts)
            tables.append(pd.DataFrame({"kind": kind, "code": codes[part], "amount": amounts[item, part]}, index=item))
        return pd.concat(tables)

    rows = _per_pair(model, pairs, parts, "kind int, code int, amount double")
    for kind, codes, name in (
        (_ITEM, model.collection.item_codes, "own_item_id"),
        (_NEIGHBOUR, model.collection.users.codes, "neighbour_id"),
    ):
        rows = decoded(rows.withColumn("own", F.when(F.col("kind") == kind, F.col("code"))), "own", codes, name, "left")
    kind_name = F.lit(["base", "item", "neighbour"])[F.col("kind")].alias("kind")
    return rows.select("user_id", "item_id", kind_name, "own_item_id", "neighbour_id", "amount")


def _per_pair(
    model: RatingsModel, pairs: DataFrame, as_rows: Callable[[Reasons], pd.DataFrame], schema: str
) -> DataFrame:
    """The index of what `as_rows` returns says which of the items each row is about."""
    params, names = model.params, [column.split()[0] for column in schema.split(",")]

    def explain(number: int, asked: pd.DataFrame, **rows: pd.DataFrame) -> pd.DataFrame:
        wanted = unpacked(asked)
        return pd.concat(
            explained(block, rows_for(wanted, block.histories.codes)) for block in open_blocks(None, **rows)
        )

    def explained(block: Block, wanted: Sparse) -> pd.DataFrame:
        scored = score_block(block, params)
        tables = [pd.DataFrame(columns=["user", "item", *names], dtype=int)]
        for user in np.flatnonzero(np.diff(block.links.starts) * np.diff(wanted.starts)).tolist():
            items = wanted.columns[wanted.starts[user] : wanted.starts[user + 1]]
            items = items[block.catalogue.total[items] > 0]
            step = max(1, _CELLS // (block.histories.starts[user + 1] - block.histories.starts[user] + params.k))
            for first in range(0, len(items), step):
                table = as_rows(reasons_for(block, scored, user, items[first : first + step]))
                tables.append(table.assign(user=wanted.codes[user], item=items[first + table.index]))
        return pd.concat(tables, ignore_index=True)

    parts, blocks = model.parts(model.links, model.item_weights, asked=pairs)
    rows = per_block(parts, blocks, explain, f"user int, item int, {schema}")
    return decoded(
        decoded(rows, "user", model.queries.codes, "user_id"), "item", model.collection.item_codes, "item_id"
    )
