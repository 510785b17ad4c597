"""Counts and MARp on public logs, as an independent implementation found them."""

import zlib
from collections import defaultdict
from dataclasses import replace

import pytest
from pyspark.sql import functions as F

from langrec_spark.models.sequences.model import answer, fit, mine, sequences
from langrec_spark.params.sequences import SequenceParams
from tests.models.sequences.logs import keep
from tests.reference_sequences import r_precision

pytestmark = pytest.mark.slow

LOGS = {
    "diginetica": ("true", 5, 1_282_051, (17_091, 111_289), (155_537, 198_367), (263_231, 32_380.325)),
    "fifa98": ("session_id < 4000", 300, 392_234, (17_326, 9_733_009), (173_260, 46_443_074), (33_180, 8_326.066)),
}
MARP = {
    "diginetica": {"singles": 0.50852, "sum": 0.60966, "product": 0.61133, "entropy": 0.61087},
    "fifa98": {"singles": 0.76376, "sum": 0.88231, "product": 0.88297, "entropy": 0.69223},
}


def mined(spark, folder, wanted, support):
    events = spark.read.csv(str(folder / "events.csv"), "session_id long, item_id long, position double", header=True)
    params = SequenceParams(min_support=support, scorer="sum")
    return mine(sequences(events.where(wanted), params, keep), params, keep), params


def sizes(table):
    return tuple(table.agg(F.count("*"), F.sum(table.columns[-1])).collect()[0])


@pytest.mark.parametrize("name", LOGS)
def test_tables_and_marp(spark, public_data, name):
    wanted, support, pairs, triplets, targets, doublets = LOGS[name]
    counts, params = mined(spark, public_data(name), wanted, support)
    counts = replace(
        counts, **{one: keep(one, getattr(counts, one)) for one in ("pairs", "triplets", "triplet_targets")}
    )
    assert (counts.pairs.count(), sizes(counts.triplets), sizes(counts.triplet_targets)) == (pairs, triplets, targets)
    assert sizes(fit(counts, params, keep).doublets) == pytest.approx(doublets, abs=0.0005)

    truths = defaultdict(dict)
    for a, b, c, target, count in counts.triplet_targets.collect():
        if zlib.crc32(f"{a},{b},{c}".encode()) % 100 < 35:
            truths[a, b, c][target] = count
    rows = [(number, item, at) for number, triplet in enumerate(truths) for at, item in enumerate(triplet)]
    queries = keep("queries", spark.createDataFrame(rows, "session_id long, item_id long, position int"))
    training = "crc32(cast(concat_ws(',', item_a, item_b, item_c) as binary)) % 100 >= 35"
    counts = replace(
        counts, triplets=counts.triplets.where(training), triplet_targets=counts.triplet_targets.where(training)
    )
    model = fit(counts, params, keep, keep)
    for scorer, expected in MARP[name].items():
        lists = defaultdict(list)
        for number, _, item in sorted(
            answer(model, queries, replace(params, scorer=scorer)).select("session_id", "rank", "item_id").collect()
        ):
            lists[number].append(item)
        marp = sum(float(r_precision(lists[number], truth)) for number, truth in enumerate(truths.values())) / len(
            truths
        )
        assert marp == pytest.approx(expected, abs=0.00005), scorer


def test_all_of_fifa98(spark, public_data):
    counts, _ = mined(spark, public_data("fifa98"), "true", 300)
    assert sizes(counts.triplets) == (371_660, 385_614_582)
    assert sizes(counts.triplet_targets) == (3_716_600, 1_828_473_817)
