import pandas as pd
import pytest
from pyspark.sql.types import LongType, StringType

from langrec_spark.errors import InputError
from langrec_spark.params.lists import RuleFiles
from langrec_spark.runtime.reading import read_rules, read_table
from langrec_spark.runtime.reading.titles import read_titles
from tests.runtime.reading.conftest import rows_of

INTEGERS = {"user_id": LongType(), "item_id": LongType()}


def test_integer_ids_match_text_by_their_spelling(spark, tmp_path):
    pd.DataFrame({"id": [7, 2**53 + 1]}).to_parquet(path := str(tmp_path / "block.parquet"))
    table = read_table(spark, path, ["item_id"], like={"item_id": StringType()})
    assert rows_of(table) == [("7",), ("9007199254740993",)]


@pytest.mark.parametrize("odd", ["007", "kettle"])
def test_text_that_is_not_spelled_like_an_integer_is_refused(spark, saved, odd):
    with pytest.raises(InputError, match=f"(?s)of type bigint.*'{odd}'"):
        read_table(spark, saved(f"1\n{odd}\n"), ["item_id"], like=INTEGERS)


def test_rules(spark, saved):
    params = RuleFiles(
        allow_items=saved("1.0\r\n2.0\n3.0\n", "allow.txt"),
        block_items=saved("item\n", "block.csv"),
        exclude=saved("itemId,userId\n2,9\n", "exclude.csv"),
        items=saved('1::"Up" and away::Drama|War\n2::Down::\n', "movies.dat"),
        max_per_category=1,
    )
    assert {name: rows_of(table) for name, table in read_rules(spark, params, INTEGERS).items()} == {
        "allowed": [(1,), (2,), (3,)],
        "blocked": [],
        "excluded": [(9, 2)],
        "categories": [(1, "Drama"), (1, "War")],
    }


def test_an_empty_allow_list_is_refused(spark, saved):
    with pytest.raises(InputError, match="has no rows"):
        read_rules(spark, RuleFiles(allow_items=saved("item\n")), INTEGERS)


def test_pooled_tables_by_name_position_or_flag(spark, saved):
    columns = ["item_a", "item_b", "count"]
    assert rows_of(read_table(spark, saved("1 2 30\n", "a"), columns, like=INTEGERS)) == [(1, 2, 30)]
    names = {"item_a": "x", "item_b": "y"}
    assert rows_of(read_table(spark, saved("count,y,x\n30,2,1\n", "b"), columns, names=names)) == [("1", "2", 30)]
    with pytest.raises(InputError, match="not a whole number"):
        read_table(spark, saved("a,b,count\n1,2,0.5\n", "c"), columns)


def test_titles_need_no_spark(saved, tmp_path):
    pd.DataFrame({"name": ["Mug", "Lamp", "Lost"], "sku": pd.array([1, 2, None])}).to_parquet(
        tmp_path / "items.parquet"
    )
    assert read_titles(str(tmp_path / "items.parquet"), [1, "9"]) == {"1": "Mug"}
    assert read_titles(saved('Stock\ntitle;id\n"Mug; blue";01\nLamp;1\n'), ["01"]) == {"01": "Mug; blue"}
    with pytest.raises(InputError, match="no title column"):
        read_titles(saved("item,price\n1,2\n"), [1])


@pytest.mark.parametrize(
    ("name", "encoding", "item", "title", "categories"),
    [
        ("ml-100k/u.item", "latin-1", "543", "Misérables, Les (1995)", 2),
        ("ml-1m/movies.dat", "latin-1", "73", "Misérables, Les (1995)", 2),
        ("movietweetings-100k/movies.dat", "utf-8", "0004936", "The Bank (1915)", 2),
    ],
)
def test_public_item_tables(spark, public_data, name, encoding, item, title, categories):
    path = str(public_data(name))
    assert read_titles(path, [item], encoding) == {item: title}
    table = read_table(spark, path, ["item_id"], optional=["title", "category"], encoding=encoding)
    row = table.where(table.item_id == item).first()
    assert (row.title, len(row.category.split("|"))) == (title, categories)


def test_ids_on_one_line_are_not_cut_to_the_first(spark, saved):
    with pytest.raises(InputError, match="one id on each line"):
        read_table(spark, saved("1,2,3\n"), ["item_id"])
