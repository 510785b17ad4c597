import pytest

from langrec_spark.errors import InputError
from langrec_spark.params.inputs import EventsInput
from langrec_spark.runtime.reading import check_events
from tests.runtime.reading.conftest import rows_of, unkept


@pytest.mark.parametrize(
    ("text", "flags", "expected"),
    [
        ("user,session,item,pos\nu,s,a,3\n", {}, {"session_id": "s", "item_id": "a", "position": 3}),
        ("user,item,time,price\nu,a,5,9\n", {}, {"user_id": "u", "item_id": "a", "timestamp": 5}),
        (
            "user,session,item,time\nu,s,a,5\n",
            {"session_column": "none"},
            {"user_id": "u", "item_id": "a", "timestamp": 5},
        ),
        ("1,2,3\n", {}, {"session_id": "1", "item_id": "2", "position": 3}),
        ("1,2,3,874965758\n", {"user_column": "1"}, {"user_id": "1", "item_id": "2", "timestamp": 874965758}),
        ("1,1970-01-01T00:00:09.5Z,2,0\n", {}, {"session_id": "1", "item_id": "2", "timestamp": 9.5}),
    ],
)
def test_columns_of_a_log(events, saved, text, flags, expected):
    assert events(saved(text), **flags).rows.first().asDict() == expected


def test_row_order_holds_across_files_and_their_pieces(spark, events, saved, tmp_path):
    for number, items in ((9, range(100)), (10, range(100, 400))):
        saved("session,item\n" + "".join(f"s,{item}\n" for item in items), f"log/part-{number}.csv")
    spark.conf.set("spark.sql.files.maxPartitionBytes", 700)
    try:
        rows = events(tmp_path / "log").rows.collect()
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")
    assert sorted((row.position, int(row.item_id)) for row in rows) == [(at, at) for at in range(400)]


def test_row_order_of_a_frame(spark):
    frame = spark.createDataFrame([(1, "c"), (2, "z"), (1, "a")], "session int, item string")
    assert rows_of(check_events(frame, EventsInput(), unkept).rows) == [(1, "a", 1), (1, "c", 0), (2, "z", 0)]


def test_a_time_under_an_unknown_name_is_not_ignored(events, saved):
    with pytest.raises(InputError, match=r"'wann' could hold it.*--time-column"):
        events(saved("session,item,wann\n1,2,2024-01-15 10:00\n"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "count", "columns"),
    [
        ("diginetica/events.csv", 982_961, ["position"]),
        ("diginetica/sample_train-item-views.csv", 12_391, ["position", "timestamp"]),
        ("amazon-beauty/events.csv", 198_502, ["position"]),
        ("ml-100k/u.data", 100_000, ["timestamp"]),
    ],
)
def test_public_logs_read_as_they_are(events, public_data, name, count, columns):
    read = events(public_data(name))
    assert (read.count, read.rows.columns) == (count, ["session_id", "item_id", *columns])
