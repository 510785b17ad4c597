import pandas as pd
import pytest

from benchmarks.sql_triplets import STEPS, TABLES, write_tables
from tests import reference_sequences as reference
from tests.models.sequences.logs import flat, flattened, random_log


@pytest.mark.slow
def test_the_peer_makes_the_same_tables(spark, tmp_path):
    log = random_log(8, longest=20)
    rows = [(session, item, at) for session, views in enumerate(log) for at, item in enumerate(views)]
    pd.DataFrame(rows).to_csv(tmp_path / "log.csv", index=False)
    write_tables(spark, str(tmp_path / "log.csv"), str(tmp_path), 4)
    pairs, triplets, targets = reference.counts(log, 4)
    nested = (targets, reference.marginals(triplets, targets, 2), reference.marginals(triplets, targets, 1))
    for name, expected in zip(TABLES, (pairs, triplets, *map(flattened, nested)), strict=True):
        assert flat(spark.table(name)) == pytest.approx(expected), name
    for name in ("events", *STEPS):
        spark.catalog.dropTempView(name)
