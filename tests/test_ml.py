"""The Estimator and Model beside ALS itself."""

import gc
import math

import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.feature import StringIndexer
from pyspark.ml.recommendation import ALS

from langrec_spark import InputError
from langrec_spark.ml import Langrec, LangrecModel
from tests.api.conftest import cached_tables  # noqa: F401
from tests.ratings_cases import as_frame, awkward_ratings, both

RATINGS = awkward_ratings()
ORACLE, PARAMS = both(RATINGS, k=5)
COLUMNS = {"userCol": "buyer", "itemCol": "sku", "ratingCol": "stars"}
SETTINGS = {name: value for name, value in vars(PARAMS).items() if name not in ("n", "because", "max_per_category")}
BEST, SCORE, _ = ORACLE.recommendations(4)[0]


@pytest.fixture(scope="module")
def frame(spark):
    return as_frame(spark, RATINGS, "int").toDF("buyer", "sku", "stars")


@pytest.fixture(scope="module")
def model(frame):
    estimator = Langrec(**COLUMNS, **{**SETTINGS, "k": 1})
    return estimator.fit(frame, {estimator.k: 5})


def test_lists_are_the_oracles_and_their_ratings_fall(model):
    lists = dict(model.recommendForAllUsers(10).collect())
    for user in RATINGS:
        assert [entry.sku for entry in lists.get(user, [])] == [row[0] for row in ORACLE.recommendations(user)]
        ratings = [entry.rating for entry in lists.get(user, [])]
        assert ratings == sorted(ratings, reverse=True)
    assert lists[4][0].rating == pytest.approx(SCORE)


def test_transform_keeps_every_row_or_drops_the_cold_ones(spark, model):
    rows = spark.sql(f"SELECT * FROM VALUES (4, {BEST}), (4, {BEST}), (99, 1), (4, 99), (NULL, 1) AS rows(buyer, sku)")
    predicted = model.transform(rows)
    assert predicted.dtypes == [*rows.dtypes, ("prediction", "float")]
    values = [row.prediction for row in predicted.collect()]
    assert len(values) == 5 and [one for one in values if not math.isnan(one)] == pytest.approx([SCORE] * 2)
    assert model.transform(rows, {model.coldStartStrategy: "drop"}).count() == 2


def test_parameters_are_checked_at_once(frame):
    for message, call in {
        "Unknown setting maxIter": lambda: Langrec(maxIter=5),
        "k must be at least 1": lambda: Langrec(k=0),
        "nan or drop": lambda: Langrec().setColdStartStrategy("zero"),
        "no column 'user'": lambda: Langrec().fit(frame),
    }.items():
        with pytest.raises(InputError, match=message):
            call()


@pytest.mark.slow
def test_shapes_and_unknown_users_are_as_in_als(spark, frame, model):
    als = ALS(**COLUMNS, maxIter=1, rank=2, numUserBlocks=1, numItemBlocks=1).fit(frame)
    users = spark.sql("SELECT explode(array(4, 4, 99)) AS buyer")
    ours, theirs = (one.recommendForUserSubset(users, 3) for one in (model, als))
    assert ours.dtypes == theirs.dtypes
    assert [row.buyer for row in ours.collect()] == [row.buyer for row in theirs.collect()] == [4]


@pytest.mark.slow
def test_a_pipeline_is_saved_loaded_and_saved_over_itself(spark, frame, tmp_path, cached_tables):  # noqa: F811
    indexer = StringIndexer(inputCol="buyer", outputCol="number")
    Pipeline(stages=[indexer, Langrec(**{**COLUMNS, "userCol": "number"}, k=50)]).save(str(tmp_path / "unfitted"))
    fitted = Pipeline.load(str(tmp_path / "unfitted")).fit(frame)
    pair = spark.sql(f"SELECT 4 AS buyer, {BEST} AS sku")
    expected = fitted.transform(pair).first().prediction
    fitted.save(path := str(tmp_path / "fitted"))
    loaded = PipelineModel.load(path)
    loaded.write().overwrite().save(path)
    again = PipelineModel.load(path)
    assert isinstance(again.stages[1], LangrecModel)
    assert again.transform(pair).first().prediction == expected != pytest.approx(math.nan, nan_ok=True)
    del fitted, loaded, again
    gc.collect()
    assert not cached_tables()
