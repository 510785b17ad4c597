"""Finding the layout and the columns needs no Spark."""

import csv
import io
import random

import pytest

from langrec_spark.errors import InputError
from langrec_spark.params.inputs import RatingsInput
from langrec_spark.runtime.reading.columns import Wanted, side_columns
from langrec_spark.runtime.reading.dialect import decoded, find_layout

RATINGS = Wanted(("user_id", "item_id"), ("rating", "timestamp"), {"user_id": None, "rating": None})


@pytest.mark.parametrize(
    ("text", "separator", "has_header", "first"),
    [
        ("user,item\n1,2\n", ",", True, ["1", "2"]),
        ("1::02::5\n1::3::4\n", "::", False, ["1", "02", "5"]),
        ("1 2 3.5\r\n1 3 4\n", " ", False, ["1", "2", "3.5"]),
        ("1;2;3,5\n1;3;4,5\n", ";", False, ["1", "2", "3,5"]),
        ("a,b,2024-01-01 10:00\nc,d,2024-01-01 11:00\n", ",", False, ["a", "b", "2024-01-01 10:00"]),
        ("Ratings, by user\n\nUser ID;Item ID;Rating\n1;2;3,5\n", ";", True, ["1", "2", "3,5"]),
        ("sep=|\nuser|item\na,b|c\n", "|", True, ["a,b", "c"]),
        ("# from\tto\n1\t2\n3\t4\n", "\t", False, ["1", "2"]),
        ("kunde,artikel\n1,2\n3,4\n", ",", True, ["1", "2"]),
        ("u1,i1,NaN\nu2,i2,4\n", ",", False, ["u1", "i1", "NaN"]),
        ("u1,i1,3\nuser,movie,4\n", ",", False, ["u1", "i1", "3"]),
        ('user,item\n1,"say \\"hi\\""\n', ",", True, ["1", 'say "hi"']),
    ],
)
def test_layouts(text, separator, has_header, first):
    layout = find_layout(text, RATINGS, "file")
    assert (layout.separator, layout.has_header, layout.sample[0]) == (separator, has_header, first)


def test_any_table_that_the_csv_module_writes_comes_back():
    chance = random.Random(0)
    for _ in range(200):
        separator = chance.choice(",;\t|")
        rows = [
            [f"u{chance.randrange(9)}", "x" + "".join(chance.choices("ab ,;|\"'\n", k=3)) + "1", "4"] for _ in range(8)
        ]
        text = io.StringIO()
        header = [["userId", "movieId", "rating"]]
        csv.writer(text, delimiter=separator, quoting=chance.choice([0, 1])).writerows(header + rows)
        assert find_layout(text.getvalue(), RATINGS, "file").sample == rows


def test_a_stray_quote_does_not_swallow_the_rows_below():
    layout = find_layout('user\titem\tnote\n1\t2\t"so good\n3\t4\tfine\n', RATINGS, "file")
    assert len(layout.sample) == 2 and not layout.multiline


@pytest.mark.parametrize("text", ["red kettle\nblue mug\n", "book\ngame\nitem\n", "abc\n12\n13\n"])
def test_the_first_id_of_a_plain_list_is_not_a_header(text):
    layout = find_layout(text, side_columns(["item_id"], [], {}), "file")
    assert layout.values(0) == text.splitlines()


def test_columns_are_found_in_any_spelling_and_the_surer_name_wins():
    names = ["count", "Movie ID", "user_id:token", "RATING", "date", "Timestamp"]
    assert RATINGS.find(names, "file") == {"user_id": 2, "item_id": 1, "rating": 3, "timestamp": 5}


def test_equally_likely_columns_are_refused_naming_the_flag():
    with pytest.raises(InputError, match=r"'userId', 'user_id'.*--user-column"):
        RATINGS.find(["userId", "user_id", "item"], "file")


def test_bytes_that_do_not_decode_name_the_flag():
    with pytest.raises(InputError, match="--encoding"):
        decoded("é,1\n".encode("latin-1"), "utf-8", "file", whole=True)
    assert decoded("a\né".encode()[:-1], "utf-8", "file", whole=False) == "a\n"


@pytest.mark.parametrize(
    "bad",
    [
        {"encoding": "klingon"},
        {"until": "31/01/2024"},
        {"time_zone": "Mars/Base"},
        {"event_weights": ("view=-1",)},
        {"event_weights": ("view=1", "VIEW=2")},
        {"event_column": "kind"},
    ],
)
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        RatingsInput(**bad)


def test_toml_types_are_taken():
    from datetime import date

    params = RatingsInput(until=date(2024, 1, 31), user_column=2, event_weights={"View": 1, "buy": 5.5})
    assert (params.until, params.user_column) == ("2024-01-31", "2")
    assert params.weights_by_event() == {"view": 1, "buy": 5.5}


def test_a_title_above_a_list_of_numbers_is_skipped():
    layout = find_layout("Blocked in May\n\nItem ID\n10\n20\n", side_columns(["item_id"], [], {}), "file")
    assert layout.values(0) == ["10", "20"]
