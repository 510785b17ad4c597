import zlib
from collections import Counter

import pytest

from langrec_spark.errors import InputError
from langrec_spark.evaluation import splits

ROWS = [(user, item, 1.0, float(item**3 + user % 3)) for user in range(1, 31) for item in range(user)]


@pytest.fixture(scope="module")
def ratings(spark):
    return spark.createDataFrame(ROWS, "user_id int, item_id int, rating double, timestamp double").cache()


def pairs(rows):
    return sorted((int(row[0]), int(row[1])) for row in rows.collect())


def test_random_split_is_exact_per_user_and_ignores_partitions_and_id_types(ratings):
    as_text = ratings.selectExpr("string(user_id) user_id", "string(item_id) item_id").repartition(7)
    train = pairs(splits.random_per_user(ratings, 0.2, 0)[0])
    test = pairs(splits.random_per_user(as_text, 0.2, 0)[1])
    assert sorted(train + test) == [row[:2] for row in ROWS]
    assert Counter(user for user, _ in test) == {user: round(user / 5) for user in range(3, 31)}
    assert pairs(splits.random_per_user(ratings, 0.2, 1)[1]) != test


def test_every_user_keeps_a_training_rating(ratings):
    assert {user for user, _ in pairs(splits.random_per_user(ratings, 0.9, 0)[0])} == set(range(1, 31))


def test_folds_hold_each_rating_out_once(ratings):
    tests = [pairs(splits.fold_per_user(ratings, fold, 3, 0)[1]) for fold in (1, 2, 3)]
    assert sorted(pair for test in tests for pair in test) == [row[:2] for row in ROWS]
    assert [sum(user == 30 for user, _ in test) for test in tests] == [10, 10, 10]


def test_leave_last_out(ratings):
    assert pairs(splits.leave_last_out(ratings, "user_id", "timestamp", 0)[1]) == [(u, u - 1) for u in range(2, 31)]


def test_time_split_cuts_at_the_exact_percentile(ratings):
    cut = sorted(row[3] for row in ROWS)[round(len(ROWS) * 0.8) - 1]
    assert pairs(splits.by_time(ratings, 0.2)[1]) == [row[:2] for row in ROWS if row[3] > cut]
    with pytest.raises(InputError, match="same time"):
        splits.by_time(ratings.where("timestamp = 0"), 0.2)


def test_held_out_sessions_are_whole_and_ask_for_what_follows_their_first_items(ratings):
    sequences = ratings.selectExpr("user_id session_id", "item_id", "item_id position")
    train, test = splits.held_out_sessions(sequences, 0.5, 0)
    held = set(range(1, 31)) - {session for session, _ in pairs(train)}
    questions = splits.session_questions(train, test, 3)
    assert 5 < len(held) < 25
    assert pairs(questions.truth) == [row[:2] for row in ROWS if row[0] in held and row[1] >= 3]
    assert pairs(questions.history) == [row[:2] for row in ROWS if row[0] in held and row[1] < 3 < row[0]]
    assert not held & {session for session, _ in pairs(splits.held_out_sessions(sequences, 0.5, 0, fold=2)[1])}


def test_held_out_triplets_follow_the_crc(spark):
    rows = [(a, a + 1, a + 9) for a in range(200)]
    _, test = splits.held_out_triplets(spark.createDataFrame(rows, list(splits.TRIPLET)), 0.35, 0)
    assert sorted(map(tuple, test.collect())) == [row for row in rows if zlib.crc32(b"%d,%d,%d" % row) % 100 < 35]
