import gzip
import random

import pytest

from langrec_spark.errors import InputError
from langrec_spark.models.staging import cached
from langrec_spark.params.inputs import RatingsInput
from langrec_spark.runtime.reading import check_ratings, read_ratings
from tests.runtime.reading.conftest import rows_of, unkept

CLEAN = "user,item,rating,timestamp\n007,é,4.5,2024-01-15 10:00:00\n7,NA,1200,2024-02-03 00:00:00\n"
ROWS = [("007", "é", 4.5, 1705312800.0), ("7", "NA", 1200.0, 1706918400.0)]
slow = pytest.mark.slow


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        (CLEAN, {}),
        ("007::é::4.5::1705312800\r\n7::NA::1200::1706918400000\n", {}),
        (
            "\ufeffRatings;;;\r\n;;;\r\nRating;User ID;Item;Date\r\n4,5;007;é;15.01.2024 10:00\r\n;;;\r\n"
            "1.200;7;NA;03.02.2024\r\n",
            {},
        ),
        ('"user", "item", "rating", "time"\r007, é ,4.5,1/15/2024 10:00 AM\r7,NA,"1,200",2/3/2024 12:00 AM,\r', {}),
        (CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"), {"encoding": "utf-16"}),
        pytest.param(CLEAN.encode("cp1252"), {"encoding": "windows-1252"}, marks=slow),
        ('user,item,rating,ts,note\r\n007,é,4.5,2024-01-15T15:30+05:30,"a\nb"\r\n7,NA,1200,2024-02-03,\n', {}),
        (
            "user,item,rating,date,time\n007,é,4.5,15 Jan 2024,11:00\n7,NA,1200,3 Feb 2024,1:00\n",
            {"time_zone": "Europe/Madrid"},
        ),
        ("user,item,rating,date\n007,é,4.5,45306.4166667\n7,NA,1200,45325\n", {}),
        pytest.param("user,item,rating,time\n007,é,4.5,20240115100000\n7,NA,1200,20240203000000\n", {}, marks=slow),
        (
            "a,b,c,d\né,007,4.5,15/1/24 10\nNA,7,1200,3/2/24 0\n",
            {
                "user_column": "b",
                "item_column": "1",
                "rating_column": "C",
                "time_column": "d",
                "time_format": "d/M/yy H",
            },
        ),
    ],
    ids=[
        "clean",
        "bare",
        "european",
        "american",
        "utf-16",
        "cp1252",
        "multiline",
        "split",
        "serial",
        "digits",
        "flags",
    ],
)
def test_files_as_people_save_them(ratings, saved, content, flags):
    assert rows_of(ratings(saved(content), **flags).rows) == ROWS


def test_text_ids_stay_distinct_and_unchanged(ratings, saved):
    ids = ["007", "7", "NA", "null", "NaN", "é", "#1", "9007199254740992", "9007199254740993", "1e5", "1.0"]
    ids += ["123e4567-e89b-12d3-a456-426614174000", "123e4567-e89b-12d3-a456-426614174001"]
    read = ratings(saved("user,item\n" + "".join(f"{one},{one}\n" for one in ids)))
    assert rows_of(read.rows) == sorted((one, one) for one in ids)


def test_wide_integer_ids_are_exact_and_a_null_is_reported(spark):
    frame = spark.createDataFrame([(1, 2**53), (1, 2**53 + 1), (2, None)], "`user.id` int, itemId long")
    with pytest.raises(InputError, match="1 × the item is missing"):
        check_ratings(frame, RatingsInput(), unkept)
    read = check_ratings(frame, RatingsInput(max_bad_share=0.5), unkept)
    assert rows_of(read.rows) == [(1, 2**53), (1, 2**53 + 1)]
    assert read.rows.dtypes == [("user_id", "int"), ("item_id", "bigint")]
    assert frame.columns == ["user.id", "itemId"]


BAD = ["u,a,NaN", "u,b,inf", "u,c,-1", "u,d,", "u,e,good", "u,f", "u,g,1,2", ",h,1", 'u,i,"1,500"', "u,1.2E+15,1"]


@pytest.mark.parametrize("ansi", ["true", "false"])
def test_bad_rows_are_set_aside_with_reasons(spark, ratings, saved, ansi):
    path = saved("\n".join(["user,item,rating", *BAD, *["u,z,0"] * 10]))
    before = spark.conf.get("spark.sql.ansi.enabled")
    spark.conf.set("spark.sql.ansi.enabled", ansi)
    try:
        read = ratings(path, max_bad_share=0.5)
        reasons = {row.row: row.reason for row in read.rejected.collect()}
        assert rows_of(read.rows) == [("u", "z", 0.0)] * 10
    finally:
        spark.conf.set("spark.sql.ansi.enabled", before)
    words = [
        "NaN",
        "infinite",
        "negative",
        "missing",
        "not a number",
        "3 fields",
        "3 fields",
        "user",
        "decimal-mark",
        "rounded",
    ]
    assert all(word in reasons[row.replace('"', "")] for row, word in zip(BAD, words, strict=True))
    assert (read.count, read.description["rejected_rows"]) == (10, 10)


def test_bad_rows_past_the_share_stop_the_run(ratings, saved):
    with pytest.raises(InputError, match=r"(?s)1 of the 2 rows.*data.csv: 'u,b,x'.*more than max_bad_share"):
        ratings(saved("user,item,rating\nu,a,1\nu,b,x\n"), max_bad_share=0.4)


def test_negative_ratings_are_refused_naming_the_fix(ratings, saved):
    path = saved("user,item,rating\nu,a,-1\nu,b,2\n")
    with pytest.raises(InputError, match=r"(?s)--negative-ratings seen.*'u,a,-1'"):
        ratings(path)
    assert rows_of(ratings(path, negative_ratings="seen").rows) == [("u", "a", 0.0), ("u", "b", 2.0)]


def test_event_types_have_weights_that_add_up(ratings, saved):
    path = saved("visitorid,event,itemid,rating\nu,View,a,\nu,purchase,a,3\nu,it's odd,b,\n")
    with pytest.raises(InputError, match=r"(?s)--event-weights.*it's odd"):
        ratings(path, event_weights=("view=1", "purchase=5"))
    rows = ratings(path, event_weights=("view=1,purchase=5", "it's odd=0.5", "*=0")).rows
    assert rows_of(rows) == [("u", "a", 1.0), ("u", "a", 5.0), ("u", "b", 0.5)]
    assert rows.schema["rating"].metadata == {"additive": True}


def test_a_number_under_an_unknown_name_is_not_ignored(ratings, saved):
    path = saved(",user,item,bewertung,shop_id,note\n0,u,a,4,1,fine\n")
    with pytest.raises(InputError, match=r"but 'bewertung' could hold it[.] Choose with --rating-column"):
        ratings(path)
    assert ratings(path, rating_column="none").rows.columns == ["user_id", "item_id"]


def test_three_bare_columns_may_end_in_a_time(ratings, saved):
    assert ratings(saved("1,2,1705312800\n")).rows.columns == ["user_id", "item_id", "timestamp"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("user,item,rating\n", "has no rows"),
        ("user,thing,rating\n1,2,3\n", "no item column; it has 'user', 'thing', 'rating'.*--item-column"),
        ("1,2,3,4,5\n", "5 columns and no header"),
        ("user,item,date\n1,2,01/02/2024\n", "day or the month first.*--time-format"),
        ("user;item;count\n1;2;1.500\n", "--decimal-mark"),
        ("user,item\n1,é\n".encode("latin-1"), "--encoding"),
        (b"user,item\n" + b"1,2\n" * 20_000 + b"1,\xe9\n", "do not decode.*--encoding"),
        (b"PK\x03\x04", "workbook"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_refusals_name_the_cause(ratings, saved, content, message):
    with pytest.raises(InputError, match=message):
        ratings(saved(content))


def test_the_fingerprint_follows_the_rows_not_their_order(ratings, saved):
    texts = ["1,2,3\n4,5,6\n", "4,5,6\n1,2,3\n", "1,2,3\n4,5,7\n", "1,2,3\n4,5,6\n1,2,3\n1,2,3\n"]
    prints = [ratings(saved(text, f"{at}.csv")).description["fingerprint"] for at, text in enumerate(texts)]
    assert prints[0] == prints[1] and len(set(prints)) == 3


@pytest.mark.parametrize("form", ["csv.gz", "parquet"])
def test_a_clean_file_is_read_in_one_pass(spark, saved, tmp_path, form):
    import pandas as pd

    path = saved(gzip.compress(b"user,item\n1,2\n"), f"data.{form}")
    if form == "parquet":
        pd.DataFrame({"user": ["1"], "item": ["2"]}).to_parquet(path)
    before = spark.conf.get("spark.sql.adaptive.enabled")
    spark.conf.set("spark.sql.adaptive.enabled", "false")  # It would count each stage as a job.
    spark.sparkContext.setJobGroup(path, "reading")
    try:
        read = read_ratings(spark, RatingsInput(input=path), cached)
        assert len(spark.sparkContext.statusTracker().getJobIdsForGroup(path)) == 1
    finally:
        spark.sparkContext.setLocalProperty("spark.jobGroup.id", None)
        spark.conf.set("spark.sql.adaptive.enabled", before)
    assert rows_of(read.rows) == [("1", "2")]


@slow
@pytest.mark.parametrize(
    ("name", "count", "columns"),
    [
        ("ml-100k/u1.base", 80_000, "rating timestamp"),
        ("ml-100k/u.data", 100_000, "rating timestamp"),
        ("ml-1m/ratings.csv", 1_000_209, "rating"),
        ("movietweetings-100k/ratings.dat", 100_000, "rating timestamp"),
        ("filmtrust/ratings.txt", 35_497, "rating"),
        ("lastfm-hetrec/user_artists.dat", 92_834, "rating"),
        ("amazon-beauty/events.csv", 198_502, ""),
        ("diginetica/sample_train-item-views.csv", 12_391, "timestamp"),
    ],
)
def test_public_files_read_as_they_are(ratings, public_data, name, count, columns):
    read = ratings(public_data(name))
    assert (read.count, read.rows.columns) == (count, ["user_id", "item_id", *columns.split()])


ODD_ROWS = {
    '"u,1",i,4,1705312800': ("u,1", "i", 4, 1705312800),
    "u\t, i ,4,1705312800": ("u", "i", 4, 1705312800),
    "u,i,1 200.5,1705312800000": ("u", "i", 1200.5, 1705312800),
    "u,i,4,1705312800,,\n , ,,\nUSER,ITEM,RATING,TIME": ("u", "i", 4, 1705312800),
}


@pytest.mark.parametrize("odd", ODD_ROWS, ids=["quotes", "padding", "spellings", "leftovers"])
def test_an_odd_row_far_below_plain_ones_is_read_like_any_other(ratings, saved, odd):
    read = ratings(saved("user,item,rating,time\n" + "1,2,3,874965758\n" * 5000 + odd), until="2024-01-15", days=1)
    assert rows_of(read.rows) == [ODD_ROWS[odd]]


def test_plain_and_quoted_files_give_the_same_rows(ratings, saved):
    chance = random.Random(0)
    for separator in ",;\t|":
        rows = [
            ["".join(chance.choices("01aé#\\'.", k=3)) + "x", f"i {chance.randrange(99)}", f"{chance.random():.2f}"]
            for _ in range(200)
        ]
        plain, quoted = (
            ratings(
                saved(
                    "".join(separator.join(mark + one + mark for one in row) + "\n" for row in rows), f"{len(mark)}.csv"
                )
            )
            for mark in ("", '"')
        )
        assert rows_of(plain.rows) == sorted((user, item, float(rating)) for user, item, rating in rows)
        assert plain.description["fingerprint"] == quoted.description["fingerprint"]
