"""What a few users rated, or a few sessions viewed, as a run stored it. A local run needs no JVM."""

from typing import Any

import numpy as np

from langrec_spark.kernels.sparse import rows_for
from langrec_spark.models.ratings.cells import from_cells
from langrec_spark.runtime.lookup import all_rows, rows_with
from langrec_spark.runtime.runs import StoredRun
from langrec_spark.tables import ITEM_CODES, PROFILES, QUERIES, SESSIONS, USER_CODES

History = list[tuple[Any, str]]  # Each item with its weight or place, in the order to print.


def rated(run: StoredRun, users: list[str]) -> dict[str, History]:
    """The weights that the model used: merged and damped, with `seen` for an item that carries none."""
    codes = {str(row["user_id"]): row["user"] for row in rows_with(run, USER_CODES.name, "user_id", users)}
    if shards := run.manifest["notes"].get("collection", {}).get("shards"):
        cells = rows_with(run, PROFILES.name, "shard", {code % shards for code in codes.values()})
    else:
        cells = all_rows(run, PROFILES.name)
    stored = from_cells(cells)
    profiles = {user: rows_for(stored, np.array([code])) for user, code in codes.items()}
    wanted = {code for profile in profiles.values() for code in profile.columns.tolist()}
    ids = {row["item"]: row["item_id"] for row in rows_with(run, ITEM_CODES.name, "item", wanted)}
    return {
        user: [
            (ids[one.columns[at]], f"{one.values[at]:.6g}" if one.values[at] else "seen")
            for at in np.argsort(-one.values, kind="stable")
        ]
        for user, one in profiles.items()
    }


def answered_table(run: StoredRun) -> str:
    """The table of the sessions that the run made lists for."""
    return QUERIES.name if QUERIES.name in run.manifest["tables"] else SESSIONS.name


def viewed(run: StoredRun, sessions: list[str]) -> dict[str, History]:
    histories: dict[str, History] = {}
    for row in sorted(rows_with(run, answered_table(run), "session_id", sessions), key=lambda row: row["position"]):
        histories.setdefault(str(row["session_id"]), []).append((row["item_id"], f"{row['position'] + 1}."))
    return histories
