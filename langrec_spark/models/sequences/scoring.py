"""From the arrays that a scorer fills to rows of NEXT_ITEMS."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.kernels import tiers
from langrec_spark.kernels.evidence import SLOTS
from langrec_spark.kernels.selection import new_picker
from langrec_spark.kernels.tiers import Lists
from langrec_spark.models.sequences.delivery import Block
from langrec_spark.models.sequences.evidence import lists_of, unpacked
from langrec_spark.models.sequences.sessions import Items
from langrec_spark.tables import NEXT_ITEMS

Scoring = Callable[[Block], Lists]

_FORMS = {"product": tiers.PRODUCT, "entropy": tiers.ENTROPY, "singles": tiers.NO_DOUBLETS}
_IN_DOUBLET = np.array([[slot in doublet for slot in range(3)] for doublet in SLOTS[2]], float)


def by_tiers(block: Block, *, scorer: str, n: int) -> Lists:
    lists, picker = tiers.new_lists(len(block.rows), n), new_picker(block.catalogue)
    form = _FORMS.get(scorer, tiers.SUM)
    which = lists_of(block.evidence, block.slots)
    tiers.fill_by_tiers(unpacked(block.evidence), which, block.queries, form, block.catalogue, picker, lists)
    return lists


def list_schema(queries: DataFrame, because: bool) -> str:
    schema = f"session_id {dict(queries.dtypes)['session_id']}, item int, rank int, score double, source byte"
    return schema + ", because int" * because


def list_rows(block: Block, *, scoring: Scoring, because: bool) -> pd.DataFrame:
    lists = scoring(block)
    query, place = filled = np.nonzero(lists.items >= 0)
    rows = {
        "session_id": block.rows["session_id"].to_numpy()[query],
        "item": lists.items[filled],
        "rank": place.astype(np.int32) + 1,
        "score": lists.scores[filled],
        "source": lists.sources[filled],
    }
    if because:
        terms, source = lists.terms[filled], lists.sources[filled]
        of_doublets = (source >= tiers.THREE_DOUBLETS) & (source <= tiers.ONE_DOUBLET)
        credit = np.where(of_doublets[:, None], terms @ _IN_DOUBLET, terms).round(12)
        credit[block.slots[query] < 0] = -np.inf
        slot = 2 - credit[:, ::-1].argmax(axis=1)  # Of equals, the latest.
        rows["because"] = np.where(source == tiers.POPULARITY, np.int32(-1), block.slots[query, slot])
    return pd.DataFrame(rows)


def with_ids(rows: DataFrame, items: Items) -> DataFrame:
    """`list_rows` -> NEXT_ITEMS, with because_id if it was asked for."""
    because = {"because_id": "because"} if "because" in rows.columns else {}
    named = items.named(rows, item_id="item", **because)
    source = F.array(*map(F.lit, tiers.SOURCES))[F.col("source").cast("int")]
    return named.withColumn("source", source).select(*NEXT_ITEMS.columns, *because)
