"""Dividing data into a part to learn from and a part to find.

Chance comes from a seeded hash of the ids, never from `rand`, so both parts are the same however often and on however
many partitions they are computed. Ids are hashed as text, so a CSV file and the same data in Parquet split alike.
"""

from collections.abc import Callable
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from langrec_spark.errors import InputError

Parts = tuple[DataFrame, DataFrame]  # Training rows, test rows.
TRIPLET = ("item_a", "item_b", "item_c")
_BUCKETS = 1_000_000


@dataclass(frozen=True)
class Questions:
    """What lists are judged against. Every table has the column `owner`, and `item_id`."""

    owner: str  # user_id or session_id
    history: DataFrame  # What the model was told of each owner, with a `rating` or a `position`.
    truth: DataFrame  # What it should find, one row per owner and item, with a `gain` above 0.
    usage: DataFrame  # Training and test together, which is what MSI counts an item's popularity over.


def seeded_hash(seed: int, *names: str) -> Column:
    return F.xxhash64(F.lit(seed).cast("long"), *(F.col(name).cast("string") for name in names))


def in_share(share: float, seed: int, *names: str) -> Column:
    """True for about `share` of the keys."""
    return F.pmod(seeded_hash(seed, *names), F.lit(_BUCKETS)) < share * _BUCKETS


def random_per_user(ratings: DataFrame, share: float, seed: int) -> Parts:
    """The nearest whole number to `share` of each user's ratings is held out, but never the last one left."""
    count = F.count("*").over(Window.partitionBy("user_id"))
    return _parts(ratings, _shuffled_place(seed) <= F.least(F.round(count * share), count - 1))


def fold_per_user(ratings: DataFrame, fold: int, folds: int, seed: int) -> Parts:
    """Each user's ratings are dealt out in turn, so every rating is held out in exactly one of the folds 1, 2, …"""
    first = F.pmod(seeded_hash(seed, "user_id"), F.lit(folds))
    return _parts(ratings, (first + _shuffled_place(seed)) % folds == fold - 1)


def leave_last_out(rows: DataFrame, owner: str, order: str, seed: int) -> Parts:
    """The last row by `order` of each owner who has two or more. The hash picks among rows that tie."""
    own = Window.partitionBy(owner)
    last_first = own.orderBy(F.desc(order), seeded_hash(seed, owner, "item_id"), "item_id")
    return _parts(rows, (F.row_number().over(last_first) == 1) & (F.count("*").over(own) > 1))


def by_time(rows: DataFrame, share: float) -> Parts:
    """The latest `share` of the rows. Rows with the same time stay together, so the share is not exact."""
    # Exact, since an approximate percentile changes with the partitioning: narrow down to one time, slice by slice.
    low, high, count = rows.agg(F.min("timestamp"), F.max("timestamp"), F.count("*")).collect()[0]
    if low == high:
        raise InputError("Every row has the same time, so the data cannot be split by time. Choose another --split.")
    time, latest, wanted = F.col("timestamp"), high, max(1, round(count * (1 - share)))
    while low < high:
        slices = rows.where(time.between(low, high)).groupBy(F.floor((time - low) / (high - low) * 10_000))
        for _, size, low, high in sorted(slices.agg(F.count("*"), F.min(time), F.max(time)).collect()):  # noqa: B007
            if size >= wanted:
                break
            wanted -= size
    return _parts(rows, (time > low) | (time == latest))


def held_out_sessions(sequences: DataFrame, share: float, seed: int, fold: int = 1) -> Parts:
    """Whole sessions. Folds take one `share` after another."""
    upto, before = (in_share(share * folds, seed, "session_id") for folds in (fold, fold - 1))
    return _parts(sequences, upto & ~before)


def held_out_triplets(rows: DataFrame, share: float, seed: int, fold: int = 1) -> Parts:
    """Triplets, or their targets, by CRC-32 of the text `a,b,c` mod 100. A seed other than 0 is a fourth field."""
    fields = [F.col(name).cast("string") for name in TRIPLET] + ([F.lit(str(seed))] if seed else [])
    bucket = F.crc32(F.concat_ws(",", *fields).cast("binary")) % 100
    return _parts(rows, (bucket >= round(100 * share * (fold - 1))) & (bucket < round(100 * share * fold)))


def rating_questions(
    train: DataFrame, test: DataFrame, *, binary: bool = False, relevant_from: float = 0.0
) -> Questions:
    """Both parts have one row per user and item. A rating of 0 only marks an item as seen."""
    if "decay" in test.columns:  # Age weighs the training data, and says nothing of how much an item was liked.
        test = test.withColumn("rating", F.round(F.col("rating") / F.col("decay"), 9))
    relevant = test.where((F.col("rating") > 0) & (F.col("rating") >= relevant_from))
    gain = F.lit(1.0) if binary else F.col("rating")
    keys = ("user_id", "item_id")
    usage = train.where("rating > 0").select(*keys).union(test.where("rating > 0").select(*keys))
    return Questions("user_id", train, relevant.select(*keys, gain.alias("gain")), usage)


def session_questions(train: DataFrame, test: DataFrame, given: int) -> Questions:
    """The first `given` items of each test session are the query, and the rest the truth. Shorter ones ask nothing."""
    truth = test.where(F.col("position") >= given)
    queries = test.where(F.col("position") < given).join(truth.where(F.col("position") == given), "session_id", "semi")
    # A test file may number its sessions from 1 again, so each side's ids get a mark.
    learnt, tested = (
        part.withColumn("session_id", F.concat(F.lit(side), F.col("session_id").cast("string")))
        for side, part in (("a", train), ("b", test))
    )
    return Questions("session_id", queries, _each_worth_one(truth), learnt.unionByName(tested))


def last_item_questions(train: DataFrame, test: DataFrame) -> Questions:
    """The rest of each session, which is in training too, is the query for its last item."""
    return Questions("session_id", train.join(test, "session_id", "semi"), _each_worth_one(test), train.union(test))


def triplet_questions(targets: DataFrame, sequences: DataFrame) -> Questions:
    """Each held-out triplet that has a target is a query, named `[a,b,c]`. The gain is the target's count."""
    named = targets.withColumn("session_id", F.to_json(F.array(*TRIPLET)))
    triplets = named.select("session_id", *TRIPLET).distinct()
    queries = triplets.select("session_id", F.posexplode(F.array(*TRIPLET)).alias("position", "item_id"))
    truth = named.select("session_id", F.col("target_id").alias("item_id"), F.col("count").cast("double").alias("gain"))
    return Questions("session_id", queries.select("session_id", "item_id", "position"), truth, sequences)


def sampled(questions: Questions, most: int, seed: int) -> Questions:
    """The same questions for at most `most` owners: those with the lowest hash."""
    owner = questions.owner
    chosen = questions.truth.select(owner).distinct().orderBy(seeded_hash(seed + _BUCKETS, owner), owner).limit(most)
    history, truth = (rows.join(chosen, owner, "semi") for rows in (questions.history, questions.truth))
    return Questions(owner, history, truth, questions.usage)


def _each_worth_one(rows: DataFrame) -> DataFrame:
    return rows.select("session_id", "item_id", F.lit(1.0).alias("gain"))


def _shuffled_place(seed: int) -> Column:
    shuffled = Window.partitionBy("user_id").orderBy(seeded_hash(seed, "user_id", "item_id"), "item_id")
    return F.row_number().over(shuffled)


def stored(parts: Parts, keep: Callable[[str, DataFrame], DataFrame]) -> Parts:
    """Both parts from one call of `keep`, so that what they share is shuffled once."""
    train, test = (part.withColumn("held_out", F.lit(side == 1)) for side, part in enumerate(parts))
    train, test = _parts(keep("split", train.unionByName(test, allowMissingColumns=True)), F.col("held_out"))
    return train.select(*parts[0].columns), test.select(*parts[1].columns)


def _parts(rows: DataFrame, held_out: Column) -> Parts:
    marked = rows.withColumn("held_out", held_out)
    return marked.where("not held_out").drop("held_out"), marked.where("held_out").drop("held_out")
