"""The sequence model from Python, against the oracle and under a caller's own names."""

import pytest

from langrec_spark import InputError, Rules, fit_pooled, fit_sequences, next_items
from tests import reference_sequences as reference
from tests.models.sequences.logs import flat, flattened, lists_of, random_log

LOG = random_log(1)
ORACLE = reference.Model.of(LOG, 2)


def events_of(spark, log, owner="visit"):
    rows = [(session, item, 60 * at) for session, views in enumerate(log) for at, item in enumerate(views)]
    return spark.sql(f"SELECT * FROM VALUES {', '.join(map(repr, rows))} AS rows({owner}, page, timestamp)")


def lists_by(table, owner="visit"):
    assert table.columns == [owner, "page", "rank", "score", "source"]
    return lists_of(table.toDF("session_id", "item_id", *table.columns[2:]))


@pytest.fixture(scope="module")
def model(spark):
    with fit_sequences(events_of(spark, LOG), min_support=2, scorer="sum", time_format="seconds") as model:
        yield model


def test_every_stage_matches_the_oracle(model):
    pairs, triplets, targets = reference.counts(LOG, 2)
    assert model.sequences().columns == ["visit", "page", "position"]
    assert (flat(model.pairs()), flat(model.triplets())) == (pairs, triplets)
    assert flat(model.triplet_targets()) == flattened(targets)
    assert flat(model.doublets()) == pytest.approx(flattened(ORACLE.doublets))
    assert flat(model.singles()) == pytest.approx(flattened(ORACLE.singles))
    assert lists_by(model.next_items()) == {at: ORACLE.answer(views, "sum") for at, views in enumerate(LOG)}


@pytest.mark.slow
def test_queries_by_user_with_exclusions_and_an_explanation(spark, model):
    queries, (item, score, source) = events_of(spark, LOG[:1], "user"), ORACLE.answer(LOG[0], "sum")[0]
    rules = Rules(excluded=spark.sql(f"SELECT 0 AS user, {item} AS page"))
    rows = model.next_items(queries, rules=rules, n=1).collect()
    assert [(row.session_id, row.page) for row in rows] == [("0#1", ORACLE.answer(LOG[0], "sum")[1][0])]

    parts = model.explanation("0#1", item, queries).collect()
    assert sum(part.contribution for part in parts) == pytest.approx(score) and parts[0].source == source
    with pytest.raises(InputError, match="no session 999"):
        model.explanation(999, item)


@pytest.mark.slow
def test_pooled_tables(spark, model):
    with fit_pooled(model.pairs(), model.triplets(), model.triplet_targets(), scorer="sum") as pooled:
        assert flat(pooled.doublets()) == pytest.approx(flattened(ORACLE.doublets))
        with pytest.raises(InputError, match="hold no sessions"):
            pooled.next_items()


@pytest.mark.slow
def test_one_call_with_the_default_scorer_on_an_uncut_log_of_users(spark, cached_tables):
    table = next_items(events_of(spark, LOG, "customer"), session_gap=0, n=3, time_format="seconds")
    assert len(cached_tables()) == 1
    lists = lists_by(table.unpersist(), "customer")
    assert all(len(lists[at]) == 3 and not {row[0] for row in lists[at]} & set(views) for at, views in enumerate(LOG))


def test_settings_of_the_other_model_are_refused(spark):
    with pytest.raises(InputError, match="Unknown setting half_life"):
        fit_sequences(events_of(spark, LOG), half_life=3)
