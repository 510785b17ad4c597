"""Blocks of rows."""

import re

from pyspark.sql import functions as F

from langrec_spark.models.blocks import to_blocks


def test_the_copies_of_a_row_stream_instead_of_filling_the_heap(spark):
    copies = to_blocks(spark.range(2), F.col("id") * 100, 3, step=2)
    assert sorted(map(tuple, copies.collect())) == [(0, 0), (0, 2), (0, 4), (1, 100), (1, 102), (1, 104)]
    plan = copies._jdf.queryExecution().executedPlan().toString()
    assert "Generate" in plan and not re.search(r"\*\(\d+\) Generate", plan)  # The star marks generated code.
