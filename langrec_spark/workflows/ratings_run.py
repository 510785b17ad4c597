"""A ratings model in a run: what is stored of it, and opening it again."""

from dataclasses import asdict, replace
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from langrec_spark.errors import InputError
from langrec_spark.models.blocks import small
from langrec_spark.models.catalogue import Rules
from langrec_spark.models.ratings.model import RatingsModel
from langrec_spark.models.ratings.planning import Size
from langrec_spark.models.ratings.profiles import Collection, Profiles
from langrec_spark.models.ratings.shards import Shards
from langrec_spark.params.base import settings_of
from langrec_spark.params.lists import ListParams
from langrec_spark.params.ratings import RatingsParams
from langrec_spark.runtime.active_run import Run
from langrec_spark.runtime.runs import StoredRun
from langrec_spark.tables import ITEM_CODES, ITEM_WEIGHTS, LINKS, PROFILES, USER_CODES, Keep

_STORED = {table.name: table for table in (USER_CODES, ITEM_CODES, PROFILES, LINKS, ITEM_WEIGHTS)}


def storing(run: Run) -> Keep:
    """A `Keep` that writes into the run what `open_collection` and a resumed run will need."""

    def keep(name: str, table: DataFrame) -> DataFrame:
        return run.save(_STORED[name], table) if name in _STORED else run.keep(name, table)

    return keep


def size_notes(model: RatingsModel) -> dict[str, Any]:
    """The manifest's notes that `open_collection` and `open_model` read."""
    weights = model.item_weights
    return {
        "collection": {**asdict(model.collection.size), "items": model.collection.item_count},
        "item_weights": weights and {"count": weights.count, "rows": weights.rows, "entries": weights.entries},
    }


def open_collection(spark: SparkSession, stored: StoredRun) -> Collection:
    if not (sizes := dict(stored.manifest["notes"].get("collection", {}))):
        raise InputError(
            f"{stored.folder} holds no model, only lists made from {stored.manifest['settings']['model']}."
        )
    items, size = sizes.pop("items"), Size(**sizes)
    codes = small(stored.read(spark, USER_CODES.name).select(*USER_CODES.columns), size.rows)
    shards = Shards(stored.read(spark, PROFILES.name), size.shards, size.rows, size.entries)
    return Collection(Profiles(codes, shards), stored.read(spark, ITEM_CODES.name), items, size)


def stored_params(stored: StoredRun, given: ListParams) -> RatingsParams:
    """The run's model, making lists as `given` asks."""
    params = stored.params(RatingsParams)
    for setting in settings_of(RatingsParams):
        value, own = getattr(given, setting.name, setting.default), getattr(params, setting.name)
        if not hasattr(ListParams, setting.name) and value not in (setting.default, own):
            raise InputError(f"The model in {stored.folder} has {setting.key} = {own}, not {value}.")
    return replace(params, **asdict(given.only(ListParams)))


def open_model(
    stored: StoredRun, collection: Collection, params: RatingsParams, queries: Profiles | None, rules: Rules, keep: Keep
) -> RatingsModel:
    """Nothing is learned again: only the queries' neighbours are searched for."""
    model = RatingsModel(collection, params, queries=queries, rules=rules, keep=keep)
    if sizes := stored.manifest["notes"]["item_weights"]:
        model.item_weights = Shards(stored.read(collection.items.sparkSession, ITEM_WEIGHTS.name), **sizes)
    return model
