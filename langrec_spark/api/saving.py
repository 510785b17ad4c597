"""A ratings model in a folder. It has the form of one run, so that the same code opens both."""

import os
from dataclasses import replace
from typing import Any

from pyspark.sql import SparkSession

from langrec_spark import __version__
from langrec_spark.api.frames import Names
from langrec_spark.api.holding import computed
from langrec_spark.api.keywords import names_of, updated
from langrec_spark.errors import InputError
from langrec_spark.models.blocks import small
from langrec_spark.models.catalogue import Rules
from langrec_spark.models.ratings.model import RatingsModel
from langrec_spark.models.ratings.profiles import Profiles
from langrec_spark.models.ratings.shards import Shards
from langrec_spark.params.inputs import RatingsInput
from langrec_spark.params.lists import ListParams
from langrec_spark.runtime.records import FORMAT_VERSION, as_json
from langrec_spark.runtime.runs import MANIFEST, StoredRun, current_run
from langrec_spark.runtime.storage import open_store
from langrec_spark.tables import ITEM_CODES, ITEM_WEIGHTS, LINKS, PROFILES, USER_CODES, Keep
from langrec_spark.workflows import ratings_run


def save(model: RatingsModel, reading: RatingsInput, names: Names, folder: str | os.PathLike[str]) -> None:
    collection = model.collection
    store = open_store(folder, collection.items.sparkSession)
    if store.read("", MANIFEST) or store.read("records", "*.json"):
        raise InputError(f"{store.root} already holds a model or runs. Save into a new folder.")
    tables = {
        USER_CODES: collection.users.codes,
        ITEM_CODES: collection.items,
        PROFILES: collection.users.shards.frame,
        LINKS: model.links.frame,
        **({ITEM_WEIGHTS: model.item_weights.frame} if model.item_weights else {}),
    }
    for table, rows in tables.items():
        rows.write.parquet(store.uri(table.name))
    manifest = {
        "format_version": FORMAT_VERSION,
        "command": "recommend",
        "partial": False,
        "versions": {"langrec": __version__},
        "settings": reading.as_dict() | model.params.as_dict(),
        "input": {"columns": dict(names)},
        "tables": {table.name: {"schema": rows.schema.jsonValue()} for table, rows in tables.items()},
        "files": [],
        "notes": ratings_run.size_notes(model),
    }
    store.write(MANIFEST, as_json(manifest))  # Last, so that a folder without it is known to be unfinished.


def load(spark: SparkSession, folder: str | os.PathLike[str], keep: Keep) -> tuple[RatingsModel, RatingsInput, Names]:
    """The tables are cached at once, so the model outlives its folder when that is pruned or overwritten."""

    def held(shards: Shards) -> Shards:
        return replace(shards, frame=computed(shards.frame, keep))

    stored = current_run(folder, "recommend", spark=spark)
    collection = ratings_run.open_collection(spark, stored)
    users = Profiles(small(computed(collection.users.codes, keep), collection.size.rows), held(collection.users.shards))
    collection = replace(collection, users=users, items=computed(collection.items, keep))
    params = ratings_run.stored_params(stored, list_params(stored))
    model = ratings_run.open_model(stored, collection, params, None, Rules(), keep)
    if params.method == "blend" and model.item_weights:
        model.item_weights = held(model.item_weights)
    if not stored.manifest["partial"]:  # A partial run has the neighbours of some users only.
        entries = users.shards.rows * min(params.k, users.shards.rows)
        model.links = held(replace(users.shards, frame=stored.read(spark, LINKS.name), entries=entries))
    return model, reading_of(stored, RatingsInput), stored_names(stored)


def list_params(stored: StoredRun) -> ListParams:
    """Without max_per_category, since the business rules are no part of a model."""
    return replace(updated(ListParams(), stored.manifest["settings"]), max_per_category=None)


def reading_of(stored: StoredRun, group: type[Any]) -> Any:
    """How the run read its input. Column numbers belong to its file, and say nothing about a DataFrame."""
    settings = stored.manifest["settings"]
    kept = [name for name in names_of(group) if not (name.endswith("_column") and str(settings[name]).isdecimal())]
    return updated(group(), {name: settings[name] for name in kept})


def stored_names(stored: StoredRun) -> Names:
    """A saved model keeps its caller's names. The tables of a command's run have ours."""
    return {} if "run" in stored.manifest else stored.manifest["input"]["columns"]
