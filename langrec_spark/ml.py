"""The ratings model as a `pyspark.ml` Estimator, with the names and output shapes of ALS."""

import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from pyspark.ml import Estimator, Model
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.util import DefaultParamsReadable, DefaultParamsReader, DefaultParamsWritable, DefaultParamsWriter
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.types import NumericType

from langrec_spark.api.keywords import check_names
from langrec_spark.api.ratings import RatingsRecommender, fit_ratings, load_ratings
from langrec_spark.errors import InputError
from langrec_spark.params.base import Setting, settings_of
from langrec_spark.params.inputs import NO_COLUMN, RatingsInput
from langrec_spark.params.ratings import RatingsParams
from langrec_spark.runtime.reading.sql import quoted
from langrec_spark.runtime.storage import is_connect

__all__ = ["Langrec", "LangrecModel"]

S = TypeVar("S", bound="_ModelParams")

_SETTINGS = {
    one.name: one
    for one in (
        *settings_of(RatingsParams),
        *(one for one in settings_of(RatingsInput) if one.name == "negative_ratings"),
    )
    if one.name not in ("n", "because", "max_per_category")
}


def _declared(name: str, doc: str, convert: Callable[[Any], Any] = TypeConverters.toString) -> Param:
    return Param(Params._dummy(), name, doc, convert)


def _from_setting(setting: Setting) -> Param:
    return _declared(setting.name, setting.help, setting.checked)


def _strategy(value: Any) -> str:
    if str(value).lower() not in ("nan", "drop"):
        raise InputError(f"coldStartStrategy must be nan or drop, not {value!r}.")
    return value.lower()


class _ModelParams(Params):
    userCol = _declared("userCol", "column of user ids, numbers or text")
    itemCol = _declared("itemCol", "column of item ids, numbers or text")
    predictionCol = _declared("predictionCol", "column that transform adds")
    coldStartStrategy = _declared("coldStartStrategy", "nan or drop: what becomes of a row with no score", _strategy)
    repeats = _from_setting(_SETTINGS["repeats"])

    def __init__(self) -> None:
        super().__init__()
        self._setDefault(
            userCol="user", itemCol="item", predictionCol="prediction", coldStartStrategy="nan", repeats=False
        )

    def setParams(self: S, **values: Any) -> S:
        check_names(values, [param.name for param in self.params], f"{type(self).__name__}()")
        return self._set(**values)

    def setUserCol(self: S, value: str) -> S:
        return self.setParams(userCol=value)

    def setItemCol(self: S, value: str) -> S:
        return self.setParams(itemCol=value)

    def setPredictionCol(self: S, value: str) -> S:
        return self.setParams(predictionCol=value)

    def setColdStartStrategy(self: S, value: str) -> S:
        return self.setParams(coldStartStrategy=value)

    def getUserCol(self) -> str:
        return self.getOrDefault(self.userCol)

    def getItemCol(self) -> str:
        return self.getOrDefault(self.itemCol)

    def getPredictionCol(self) -> str:
        return self.getOrDefault(self.predictionCol)

    def getColdStartStrategy(self) -> str:
        return _strategy(self.getOrDefault(self.coldStartStrategy))  # A param map's values arrive unchecked.


class LangrecModel(Model, _ModelParams, DefaultParamsReadable, DefaultParamsWritable):
    """What `Langrec.fit` returns. `recommender` is the model behind it, with neighbours, rules and explanations."""

    recommender: RatingsRecommender

    def recommendForAllUsers(self, numItems: int) -> DataFrame:
        """(userCol, recommendations: array of (itemCol, rating)), best first."""
        return self._as_arrays(None, numItems)

    def recommendForUserSubset(self, dataset: DataFrame, numItems: int) -> DataFrame:
        """The same for the users in `dataset`. As in ALS, users whom the model does not know get no row."""
        known = self.recommender.users()
        asked = dataset.select(_column(dataset, self.getUserCol()).alias("asked"))
        return self._as_arrays(known.join(asked, _same_id(asked, "asked", known, "user_id"), "semi"), numItems)

    def release(self) -> None:
        """Drop the model's cached tables now, rather than when the model is garbage-collected."""
        self.recommender.release()

    def write(self) -> DefaultParamsWriter:
        return _ModelWriter(self)

    @classmethod
    def read(cls) -> DefaultParamsReader:
        return _Reader(cls)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        if (name := self.getPredictionCol()).casefold() in map(str.casefold, dataset.columns):
            raise InputError(f"The dataset already has a column {name!r}. Set another predictionCol.")
        user, item = _column(dataset, self.getUserCol()), _column(dataset, self.getItemCol())
        pairs = dataset.select(user.alias("user_id"), item.alias("item_id")).dropna()
        scores = self.recommender.scores(pairs).toDF("_langrec_user", "_langrec_item", "_langrec_score")
        rows = dataset.withColumns({"_langrec_asked_user": user, "_langrec_asked_item": item})
        same = [_same_id(rows, f"_langrec_asked_{role}", scores, f"_langrec_{role}") for role in ("user", "item")]
        rows = rows.join(scores, same, "inner" if self.getColdStartStrategy() == "drop" else "left")
        prediction = F.coalesce("_langrec_score", F.lit(float("nan"))).cast("float")
        return rows.withColumn(name, prediction).drop("_langrec_asked_user", "_langrec_asked_item", *scores.columns)

    def _as_arrays(self, users: DataFrame | None, n: int) -> DataFrame:
        lists = self.recommender.recommendations(users, n=n, repeats=self.getOrDefault(self.repeats))
        # A fallback's score is a count, and ALS's shape has no label for it. Sorting by rating must keep the order.
        score = F.when(F.col("source") != "popularity", F.col("score"))
        lowest = F.coalesce(F.min(score).over(Window.partitionBy("user_id")), F.lit(0.0))
        rating = F.coalesce(score, lowest - F.col("rank")).cast("float").alias("rating")
        entry = F.struct(F.col("item_id").alias(self.getItemCol()), "rating").alias("entry")
        ranked = F.sort_array(F.collect_list(F.struct("rank", entry)))["entry"]
        rows = lists.select("user_id", "item_id", "rank", rating).groupBy("user_id").agg(ranked)
        return rows.toDF(self.getUserCol(), "recommendations")

    def _holding(self, recommender: RatingsRecommender) -> "LangrecModel":
        self.recommender = recommender
        # A CrossValidator drops its models without a word. Copies of this model share the recommender.
        weakref.finalize(recommender, recommender._cache.release).atexit = False
        return self


class Langrec(Estimator[LangrecModel], _ModelParams, DefaultParamsReadable, DefaultParamsWritable):
    """In place of `pyspark.ml.recommendation.ALS`. The ratings model's settings, such as `k`, are Params too."""

    ratingCol = _declared("ratingCol", "column of ratings; if empty, each row counts 1")
    timeCol = _declared("timeCol", "column of times, by which the latest of repeated ratings wins; may be empty")

    def __init__(
        self, *, userCol: str | None = None, itemCol: str | None = None, ratingCol: str | None = None, **values: Any
    ) -> None:
        super().__init__()
        self._setDefault(ratingCol="rating", timeCol="", **{name: one.default for name, one in _SETTINGS.items()})
        columns = {"userCol": userCol, "itemCol": itemCol, "ratingCol": ratingCol}
        self.setParams(**{name: value for name, value in columns.items() if value is not None}, **values)

    def setRatingCol(self, value: str) -> "Langrec":
        return self.setParams(ratingCol=value)

    def getRatingCol(self) -> str:
        return self.getOrDefault(self.ratingCol)

    def write(self) -> DefaultParamsWriter:
        return _Writer(self)

    def _fit(self, dataset: DataFrame) -> LangrecModel:
        names = {"user_id": self.getUserCol(), "item_id": self.getItemCol()}
        optional = {"rating": self.getRatingCol(), "timestamp": self.getOrDefault(self.timeCol)}
        names |= {role: name for role, name in optional.items() if name}
        ratings = dataset.select(*(_column(dataset, name).alias(role) for role, name in names.items()))
        settings = {name: self.getOrDefault(name) for name in _SETTINGS}
        recommender = fit_ratings(ratings, rating_column="rating" if "rating" in names else NO_COLUMN, **settings)
        return self._copyValues(LangrecModel()._holding(recommender)._resetUid(self.uid))

    if TYPE_CHECKING:  # The settings become attributes below.

        def __getattr__(self, name: str) -> Param: ...


for _setting in _SETTINGS.values():
    setattr(Langrec, _setting.name, _from_setting(_setting))


class _Writer(DefaultParamsWriter):
    def save(self, path: str) -> None:
        if not is_connect(self.sparkSession):
            return super().save(path)
        from pyspark.ml.connect.readwrite import RemoteMLWriter

        RemoteMLWriter.handleOverwrite(path, self.shouldOverwrite)  # The default writer needs a JVM for this.
        self.saveImpl(path)


class _ModelWriter(_Writer):
    def saveImpl(self, path: str) -> None:
        super().saveImpl(path)
        self.instance.recommender.save(f"{path}/model")  # type: ignore[attr-defined]


class _Reader(DefaultParamsReader):
    def load(self, path: str) -> LangrecModel:
        recommender = load_ratings(self.sparkSession, f"{path}/model")  # Refuses a later format version.
        return super().load(path)._holding(recommender)


def _column(dataset: DataFrame, name: str) -> Column:
    if name.casefold() not in map(str.casefold, dataset.columns):
        raise InputError(f"The dataset has no column {name!r}; it has {', '.join(dataset.columns)}.")
    return F.col(quoted(name))


def _same_id(left: DataFrame, one: str, right: DataFrame, other: str) -> Column:
    """Numbers match by value, as StringIndexer's doubles must. Anything else matches by its spelling."""
    kinds = left.schema[one].dataType, right.schema[other].dataType
    if kinds[0] == kinds[1] or all(isinstance(kind, NumericType) for kind in kinds):
        return F.col(one) == F.col(other)
    return F.col(one).cast("string") == F.col(other).cast("string")
