"""MLlib's ALS for implicit feedback, with seen items taken out before each list is cut."""

import math

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.models.blocks import cores, per_block, to_blocks
from langrec_spark.models.ranking import numbered, top_k
from langrec_spark.models.staging import cached
from langrec_spark.params.lists import ListParams
from langrec_spark.params.rivals import AlsParams
from langrec_spark.tables import RECOMMENDATIONS, Keep

_FACTORS_PER_BLOCK = 10_000_000  # Of users, and again of items.
_SCORES_AT_ONCE = 10_000_000
_RATINGS_PER_ALS_BLOCK = 2_000_000


def als(ratings: DataFrame, users: DataFrame, params: AlsParams, lists: ListParams, keep: Keep = cached) -> DataFrame:
    """RECOMMENDATIONS for those of `users` who have a rating above 0. `ratings` has one row per user and item."""
    from pyspark.ml.recommendation import ALS

    user_codes = keep("als_users", numbered(ratings.select("user_id").distinct(), "user_id", "user"))
    item_codes = keep("als_items", numbered(ratings.select("item_id").distinct(), "item_id", "item"))
    coded = ratings.join(user_codes, "user_id", "inner").join(item_codes, "item_id", "inner")
    coded = keep("als_ratings", coded.select("user", "item", F.log1p("rating").alias("rating")))
    count, user_count, item_count = coded.selectExpr("count(*)", "max(user) + 1", "max(item) + 1").collect()[0]
    # The random start depends on the number of blocks, so that follows from the data and not from the cluster.
    blocks = max(2, math.ceil(count / _RATINGS_PER_ALS_BLOCK))
    model = ALS(
        rank=params.als_rank, maxIter=params.als_iterations, regParam=params.als_reg, alpha=params.als_alpha,
        implicitPrefs=True, seed=lists.seed, numUserBlocks=blocks, numItemBlocks=blocks,
    ).fit(coded.where("rating > 0"))  # fmt: skip

    size = lists.block_size or _FACTORS_PER_BLOCK // params.als_rank
    rows = max(math.ceil(user_count / size), min(cores(ratings.sparkSession), math.ceil(user_count / 1_000)))
    columns = math.ceil(item_count / size)
    wanted = user_codes.join(users, "user_id", "semi")
    user_factors = model.userFactors.toDF("user", "factors").join(wanted, "user", "semi")
    seen = coded.where(F.lit(not lists.repeats)).join(wanted, "user", "semi")
    first, column = F.col("user") % rows * columns, F.col("item") % columns
    parts = {
        "users": to_blocks(_packed(user_factors), first, columns),
        "items": to_blocks(_packed(model.itemFactors.toDF("item", "factors")), column, rows, columns),
        "seen": seen.select((first + column).alias("block"), "user", "item"),
    }
    n, rank = lists.n, params.als_rank
    best = per_block(parts, rows * columns, lambda _, **own: _best(n, rank, **own), "user int, item int, score double")
    best = top_k(best, per=["user"], by="score", tie="item", k=n).withColumn("source", F.lit("als"))
    return best.join(user_codes, "user", "inner").join(item_codes, "item", "inner").select(*RECOMMENDATIONS.columns)


def _packed(rows: DataFrame) -> DataFrame:
    def pack(factors: pd.Series) -> pd.Series:
        return factors.map(lambda vector: np.asarray(vector, np.float32).tobytes())

    return rows.withColumn("factors", F.pandas_udf(pack, "binary")("factors"))  # type: ignore[call-overload]


def _best(n: int, rank: int, users: pd.DataFrame, items: pd.DataFrame, seen: pd.DataFrame) -> pd.DataFrame:
    """Each user's best n unseen items of this block, and any that tie with the last."""
    if users.empty or items.empty:
        return pd.DataFrame()
    ours, theirs = (np.frombuffer(b"".join(rows["factors"]), np.float32).reshape(-1, rank) for rows in (users, items))
    user_ids, item_ids = users["user"].to_numpy(), items["item"].to_numpy()
    seen_rows, seen_columns = pd.Index(user_ids).get_indexer(seen["user"]), pd.Index(item_ids).get_indexer(seen["item"])
    step, last = max(1, _SCORES_AT_ONCE // len(items)), max(len(items) - n, 0)
    found = []
    for start in range(0, len(users), step):
        scores = ours[start : start + step] @ theirs.T
        here = (seen_rows >= start) & (seen_rows < start + step) & (seen_columns >= 0)
        scores[seen_rows[here] - start, seen_columns[here]] = -np.inf
        cut = np.partition(scores, last, axis=1)[:, [last]].clip(min=np.finfo(np.float32).min)
        row, column = np.nonzero(scores >= cut)
        found.append(
            pd.DataFrame({"user": user_ids[start + row], "item": item_ids[column], "score": scores[row, column]})
        )
    return pd.concat(found)
