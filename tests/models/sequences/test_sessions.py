import pytest

from langrec_spark.errors import InputError
from langrec_spark.models.sequences.model import sequences
from langrec_spark.params.sequences import SequenceParams


def ordered(spark, rows, columns, **settings):
    found = {}
    for row in sorted(
        sequences(spark.createDataFrame(rows, columns), SequenceParams(**settings)).collect(),
        key=lambda row: row.position,
    ):
        assert row.position == len(found.setdefault(row.session_id, []))
        found[row.session_id].append(row.item_id)
    return found


def test_first_views_are_kept_and_equal_times_go_by_id(spark):
    views = [("10", 1.0), ("b", 5.0), ("9", 1.0), ("a", 3.0), ("10", 9.0), ("c", 0.0)]
    rows = [("s", *view) for view in views] + [("t", "d", 1.0)]
    assert ordered(spark, rows, ["session_id", "item_id", "timestamp"]) == {"s": ["c", "9", "10", "a", "b"], "t": ["d"]}


def test_a_position_orders_the_views_of_one_day(spark):
    rows = [(1, 3, 0.0, 1.0), (1, 2, 0.0, 2.0), (1, 1, 86_400.0, 0.0)]
    assert ordered(spark, rows, ["session_id", "item_id", "timestamp", "position"]) == {1: [3, 2, 1]}


def test_a_log_of_dates_is_refused(spark):
    with pytest.raises(InputError, match="2 of 3 neighbouring views share their timestamp"):
        ordered(
            spark, [(1, 1, 0.0), (1, 2, 0.0), (1, 3, 0.0), (1, 4, 86_400.0)], ["session_id", "item_id", "timestamp"]
        )


@pytest.mark.parametrize(
    ("settings", "expected"),
    [({}, {"7#1": [1, 2], "7#2": [1, 3], "8#1": [4]}), ({"session_gap": 0}, {7: [1, 2, 3], 8: [4]})],
)
def test_users_are_cut_into_sessions_at_a_gap(spark, settings, expected):
    rows = [(7, 1, 0.0), (7, 2, 1_800.0), (7, 3, 3_601.0), (7, 1, 3_601.0), (8, 4, 1_900.0)]
    assert ordered(spark, rows, ["user_id", "item_id", "timestamp"], **settings) == expected
