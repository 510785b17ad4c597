"""Formats, folders, other file systems, and the window of days."""

import pandas as pd
import pytest

from langrec_spark.errors import InputError
from langrec_spark.params.inputs import RatingsInput
from langrec_spark.runtime.reading import read_ratings
from tests.runtime.reading.conftest import rows_of, unkept

NOON = 1705320000.0  # 2024-01-15 12:00 UTC
DAY = 86_400


def pandas_ratings(unit="ns", zone=None):
    time = pd.to_datetime(["2024-01-15 12:00"]).as_unit(unit).tz_localize(zone)
    return pd.DataFrame({"user": [7], "item": pd.Categorical(["007"]), "rating": [4], "timestamp": time})


@pytest.mark.parametrize(("unit", "zone"), [("ns", None), ("us", None), ("ms", "UTC")])
def test_parquet_keeps_id_types_and_any_time_unit(spark, ratings, tmp_path, unit, zone):
    pandas_ratings(unit, zone).to_parquet(tmp_path / "a [1].parquet")
    before = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    try:
        assert rows_of(ratings(tmp_path / "a [1].parquet").rows) == [(7, "007", 4.0, NOON)]
    finally:
        spark.conf.set("spark.sql.session.timeZone", before)


def test_zoneless_nanoseconds_follow_the_time_zone(ratings, tmp_path):
    pandas_ratings().to_parquet(tmp_path / "a.parquet")
    assert ratings(tmp_path / "a.parquet", time_zone="Europe/Madrid").rows.first().timestamp == NOON - 3600


def test_json_lines_with_nested_ids(ratings, saved):
    path = saved(
        '{"user": {"id": 1}, "item": "007", "rating": 2}\n{"item": 8, "user": {"id": 2}, "rating": 0.5}\n', "x.log"
    )
    assert rows_of(ratings(path).rows) == [(1, "007", 2.0), (2, "8", 0.5)]


def test_catalog_tables_and_other_formats(spark, ratings, tmp_path):
    frame = spark.createDataFrame([(1, 2)], "user int, item int")
    frame.createOrReplaceTempView("some_ratings")
    frame.write.orc(str(tmp_path / "orc"))
    assert rows_of(ratings("some_ratings").rows) == rows_of(ratings(tmp_path / "orc").rows) == [(1, 2)]


def test_folders_and_globs(ratings, saved, tmp_path):
    saved("", "in/0.csv")
    saved("user,item\n1,2\n", "in/1.csv")
    saved("USER,ITEM\n3,4\n", "in/more/2.csv")
    assert rows_of(ratings(tmp_path / "in").rows) == [("1", "2"), ("3", "4")]
    saved("Notes", "in/README.md")
    with pytest.raises(InputError, match="several kinds"):
        ratings(tmp_path / "in")
    assert ratings(tmp_path / "in" / "*.csv").count == 1


def test_files_with_swapped_columns_are_never_mixed(ratings, saved, tmp_path):
    saved("user,item\n1,2\n1,3\n", "in/1.csv")
    saved("item,user\n4,5\n", "in/2.csv")
    with pytest.raises(InputError, match=r"2\.csv: 'item,user'"):
        ratings(tmp_path / "in", max_bad_share=0.9)


@pytest.mark.parametrize(
    ("path", "flags", "message"),
    [
        ("absent.csv", {}, "no file, folder or catalog table"),
        ("broken.parquet", {}, "as Parquet"),
        ("broken.csv.gz", {}, "Cannot read"),
        ("broken.parquet", {"format": "nonesuch"}, "nonesuch"),
        ("delta.parquet", {}, "--format delta"),
        ("dated.csv", {"time_format": "nonsense"}, "--time-format"),
    ],
)
def test_what_cannot_be_opened(ratings, saved, tmp_path, path, flags, message):
    for name in ("broken.parquet", "broken.csv.gz", "delta.parquet/_delta_log/0.json"):
        saved("not what it seems", name)
    saved("user,item,date\n1,2,3\n", "dated.csv")
    pandas_ratings().to_parquet(tmp_path / "delta.parquet" / "part-0.parquet")
    with pytest.raises(InputError, match=message):
        ratings(tmp_path / path, **flags)


def test_parquet_is_found_by_a_name_with_brackets_and_by_a_glob(ratings, tmp_path):
    pandas_ratings().to_parquet(tmp_path / "ratings [1].parquet")
    for name in ("ratings [1].parquet", "*.parquet"):
        assert rows_of(ratings(tmp_path / name).rows) == [(7, "007", 4.0, NOON)]


def test_a_file_system_that_only_spark_can_open(spark, ratings, saved, tmp_path):
    saved("Export\r\nuser;item;rating\r\n007;é;4,5\r\n", "far/a.csv")
    pandas_ratings().to_parquet(tmp_path / "far" / "b.parquet")
    spark.conf.set("fs.viewfs.mounttable.reading.link./far", (tmp_path / "far").as_uri())
    assert rows_of(ratings("viewfs://reading/far/a.csv").rows) == [("007", "é", 4.5)]
    assert rows_of(ratings("viewfs://reading/far/b.parquet").rows) == [(7, "007", 4.0, NOON)]
    assert spark.conf.get("spark.sql.legacy.parquet.nanosAsLong") == "false"


def test_the_window_ends_with_its_last_day_in_the_time_zone(spark, ratings, saved):
    times = ["2024-01-13 22:59:59Z", "2024-01-13 23:00:00Z", "2024-01-15 22:59:59Z", "2024-01-15 23:00:00Z"]
    path = saved("user,item,time\n" + "".join(f"u,{at},{time}\n" for at, time in enumerate(times)))
    window = {"until": "2024-01-15", "days": 2, "time_zone": "Europe/Madrid"}
    assert [row[1] for row in rows_of(ratings(path, **window).rows)] == ["1", "2"]
    assert read_ratings(spark, RatingsInput(input="other", **window), unkept, path).count == 4
    with pytest.raises(InputError, match="no rows from 2023-01-01 until 2023-01-01"):
        ratings(path, until="2023-01-01", days=1)


@pytest.mark.parametrize("layout", ["date=2024-01-{}", "dt=202401{}", "year=2024/month=01/day={}"])
def test_only_the_partitions_of_the_window_are_opened(ratings, saved, tmp_path, layout):
    for day in (14, 15, 16):
        file = saved("not Parquet", f"log/{layout.format(day)}/part-0.parquet")
        if day == 15:
            pandas_ratings().to_parquet(file)
    assert rows_of(ratings(tmp_path / "log", until="2024-01-15", days=1).rows) == [(7, "007", 4.0, NOON)]


def test_a_partition_can_be_the_only_time(ratings, saved, tmp_path):
    for day in (14, 15):
        saved(f"user,item\nu,{day}\n", f"log/date=2024-01-{day}/a.csv")
    assert rows_of(ratings(tmp_path / "log", until="2024-01-14").rows) == [("u", "14", NOON - 1.5 * DAY)]


def test_weights_halve_with_age(ratings, saved):
    path = saved(f"user,item,rating,time\nu,a,4,{NOON}\nu,b,4,{NOON - 2 * DAY}\nu,c,4,0\n")
    assert [row[2] for row in rows_of(ratings(path, half_life=1).rows)] == [4, 1, 4 * 0.5**40]
    counted = ratings(path, half_life=0.5, until="2024-01-15", days=9, rating_column="none").rows
    assert rows_of(counted.select("item_id", "rating")) == [("a", 0.5), ("b", 0.5**5)]
    assert counted.schema["rating"].metadata == {"additive": True}


@pytest.mark.parametrize("flags", [{"until": "2024-01-15"}, {"half_life": 1}, {"days": 3}])
def test_a_window_needs_a_time(ratings, saved, flags):
    with pytest.raises(InputError, match=f"{next(iter(flags))} needs"):
        ratings(saved("user,item\n1,2\n"), **flags)


@pytest.mark.slow
def test_a_catalog_table_is_pruned_too(spark, ratings, tmp_path):
    frame = spark.createDataFrame([(1, day, f"2024-01-{day}") for day in (14, 15)], "user int, item int, ds string")
    frame.write.partitionBy("ds").saveAsTable("daily_ratings", path=str(tmp_path / "table"))
    try:
        next((tmp_path / "table" / "ds=2024-01-14").glob("part-*")).write_text("not Parquet")
        assert rows_of(ratings("daily_ratings", until="2024-01-15", days=1).rows) == [(1, 15, NOON - DAY / 2)]
    finally:
        spark.sql("DROP TABLE daily_ratings")


@pytest.mark.slow
def test_a_database_is_read_through_jdbc(spark, ratings, tmp_path):
    spark._jvm.System.setProperty("derby.stream.error.file", str(tmp_path / "derby.log"))
    url = "jdbc:derby:memory:shop;create=true"
    spark.sql("SELECT 7 user_id, 8 sku, 4.5 stars").write.jdbc(url, "ratings")
    for table in ("ratings", "(SELECT * FROM ratings) recent"):
        assert rows_of(ratings(table, format="jdbc", read_options=[f"url={url}"]).rows) == [(7, 8, 4.5)]
    with pytest.raises(InputError, match="as --input"):
        ratings("other", format="jdbc", read_options=[f"url={url}", "dbTable=ratings"])
    with pytest.raises(InputError, match="cannot open other as jdbc"):
        ratings("other", format="jdbc", read_options=[f"url={url}"])


def test_an_unknown_scheme_is_an_input_error(ratings):
    with pytest.raises(InputError, match="nonesuch"):
        ratings("nonesuch:///ratings.csv")
