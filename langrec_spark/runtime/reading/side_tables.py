"""The smaller inputs: item and user lists, item tables, pooled counts, and lists made elsewhere."""

from collections.abc import Mapping, Sequence

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import types as T

from langrec_spark.errors import InputError
from langrec_spark.params.inputs import InputParams
from langrec_spark.params.lists import RuleFiles
from langrec_spark.runtime.reading.checking import Problem, id_problems, judged, summary, text_problems
from langrec_spark.runtime.reading.columns import role_word, side_columns
from langrec_spark.runtime.reading.files import blamed_on
from langrec_spark.runtime.reading.sources import Source, open_source
from langrec_spark.runtime.reading.sql import case, literal
from langrec_spark.runtime.reading.values import Field, as_id, as_number
from langrec_spark.runtime.redaction import redacted_text

_ITEM_COLUMNS = ("item_id", "item_a", "item_b", "item_c", "target_id", "similar_id")
_WHOLE_NUMBERS = ("count", "rank")
_TEXTS = ("title", "category", "source", "model", "metric")


def read_table(
    spark: SparkSession,
    path: str,
    columns: Sequence[str],
    *,
    optional: Sequence[str] = (),
    like: Mapping[str, T.DataType] | None = None,
    names: Mapping[str, str | None] | None = None,
    encoding: str = "utf-8",
    multiline: bool = False,
    may_be_empty: bool = False,
) -> DataFrame:
    """`columns`, and those of `optional` that the table has, checked in one job.

    Ids take the types in `like`, whose `item_id` serves every column of items. `names` maps a column to its name or
    number in the table. Several categories in one cell come back joined by `|`.
    """
    wanted = side_columns(columns, optional, names or {})
    with blamed_on(redacted_text(path)):
        source = open_source(spark, path, wanted, InputParams(encoding=encoding, multiline=multiline))
        found = wanted.find(source.names, source.where)
        used = {role: source.fields[at] for role, at in found.items()}
        if (
            source.layout
            and source.by_position
            and len(source.layout.sample) == len(wanted.roles) == 1 < len(source.fields)
        ):
            raise InputError(f"{source.where} is one line of several values. Put one id on each line, or add a header.")
        if source.by_position or (len(source.fields) == 1 and not found):
            used |= _by_position(source, [role for role in wanted.roles if role not in found], set(found.values()))
        wanted.check(used, source.names, source.where)
        values, problems = {}, []
        for role in [role for role in wanted.roles if role in used]:
            kind = (like or {}).get(role) or (like or {}).get("item_id" if role in _ITEM_COLUMNS else role)
            values[role], more = checked_value(role, used[role], kind)
            problems += more
        rows = judged(source, used, values, problems)
        if not summary(rows, source, values)["count"] and not may_be_empty:
            raise InputError(f"{source.where} has no rows.")
    return rows.select(*values)


def read_rules(spark: SparkSession, params: RuleFiles, like: Mapping[str, T.DataType]) -> dict[str, DataFrame]:
    """The keyword arguments of `Rules`. `like` has the types of item_id and of user_id or session_id."""
    reading = params.only(InputParams)

    def read(path: str, *columns: str, may_be_empty: bool = False) -> DataFrame:
        text = {
            "names": {"category": reading.category_column},
            "encoding": reading.encoding,
            "multiline": reading.multiline,
        }
        return read_table(spark, path, columns, like=like, may_be_empty=may_be_empty, **text)  # type: ignore[arg-type]

    rules = {}
    if params.allow_items:
        rules["allowed"] = read(params.allow_items, "item_id")
    if params.block_items:
        rules["blocked"] = read(params.block_items, "item_id", may_be_empty=True)
    if params.exclude:
        owner = "session_id" if "session_id" in like else "user_id"
        rules["excluded"] = read(params.exclude, owner, "item_id", may_be_empty=True)
    if params.items and params.max_per_category:
        each = read(params.items, "item_id", "category").selectExpr("item_id", "explode(split(category, '[|]')) AS one")
        rules["categories"] = each.selectExpr("item_id", "trim(one) AS category").where("category != ''")
    return rules


def _by_position(source: Source, roles: list[str], taken: set[int]) -> dict[str, Field]:
    """In the order asked for, except that an item table is item, title, category, as MovieLens has it."""
    free = [one for at, one in enumerate(source.fields) if at not in taken and one.sample] or source.fields[
        len(taken) :
    ]
    used = dict(zip([role for role in roles if role != "category"], free, strict=False))
    rest = free[len(used) :]
    if "category" in roles and rest:
        marks = [one for one in rest if one.sample and set(one.sample) <= {"0", "1"}]
        if len(marks) > 2:  # One column of 0 or 1 per category.
            names = ", ".join(case([(f"{one.sql} = '1'", literal(one.name))]) for one in marks)
            used["category"] = Field(f"concat_ws('|', {names})", "columns of 0 or 1", T.StringType(), [])
        elif len(free) <= 3:
            used["category"] = rest[-1]
    return used


def checked_value(role: str, field: Field, kind: T.DataType | None) -> tuple[str, list[Problem]]:
    if role in _TEXTS:
        many = isinstance(field.kind, T.ArrayType)
        text = f"array_join(CAST({field.sql} AS ARRAY<STRING>), '|')" if many else f"CAST({field.sql} AS STRING)"
        return text, text_problems(role, field)
    if role in _ITEM_COLUMNS or role.endswith("_id"):
        return _converted_id(role, field, kind)
    number = as_number(field)
    if role in _WHOLE_NUMBERS:
        whole = case([(f"{number} % 1 = 0 AND {number} >= 0", f"try_cast({number} AS BIGINT)")])
        return whole, [(f"{role} IS NULL", f"the {role} is not a whole number of 0 or more")]
    return number, [(f"NOT coalesce(abs({role}) < 1e300, false)", f"the {role} is not a finite number")]


def _converted_id(role: str, field: Field, kind: T.DataType | None) -> tuple[str, list[Problem]]:
    """Ids of different types match when they are spelled alike: 7 is `7`, and never `007`."""
    value, problems = as_id(field), id_problems(role, field)
    if kind is None or kind == field.kind:
        return value, problems

    def spelled(sql: str, its: T.DataType) -> str:
        whole = case([(f"{sql} % 1 = 0", f"CAST(try_cast({sql} AS BIGINT) AS STRING)")])
        is_fractional = isinstance(its, T.FractionalType)
        return f"coalesce({whole}, CAST({sql} AS STRING))" if is_fractional else f"CAST({sql} AS STRING)"

    text = spelled(value, field.kind)
    reason = f"the input's {role_word(role)} ids are of type {kind.simpleString()}, and this is not spelled like one"
    mismatch = f"{text} IS NOT NULL AND NOT {spelled(role, kind)} <=> {text}"
    return f"try_cast({text} AS {kind.simpleString()})", [(mismatch, reason), *problems]
