"""The peer for triplet mining: the same five tables from Spark SQL self-joins, pruned by frequent items and pairs.

python -m benchmarks.sql_triplets INPUT OUTPUT MIN_SUPPORT, where INPUT is a CSV file of session, item, position.
"""

import argparse

from pyspark.sql import SparkSession

# Each step is a view. Those that are tables are written, and read back by the later steps.
TABLES = ("pairs", "triplets", "triplet_targets", "doublets", "singles")
CACHED = ("views", "frequent_views", "doublet_sums")
STEPS = {
    "views": """
        SELECT session, item, min(position) AS position FROM (SELECT * FROM events DISTRIBUTE BY session)
        GROUP BY session, item""",
    "pairs": """
        SELECT a.item AS item_a, b.item AS item_b, count(*) AS count
        FROM views a JOIN views b ON a.session = b.session AND a.item < b.item GROUP BY 1, 2""",
    "frequent_pairs": "SELECT item_a, item_b FROM pairs WHERE count >= {support}",
    "frequent_views": """
        SELECT * FROM views WHERE item IN (SELECT explode(array(item_a, item_b)) FROM frequent_pairs)""",
    "pair_views": """
        SELECT /*+ BROADCAST(f) */ a.session, item_a, item_b, greatest(a.position, b.position) AS position
        FROM frequent_views a JOIN frequent_views b ON a.session = b.session AND a.item < b.item
        JOIN frequent_pairs f ON item_a = a.item AND item_b = b.item""",
    "triple_views": """
        SELECT /*+ BROADCAST(f, g) */
            p.session, p.item_a, p.item_b, c.item AS item_c, greatest(p.position, c.position) AS position
        FROM pair_views p JOIN frequent_views c ON p.session = c.session AND p.item_b < c.item
        SEMI JOIN frequent_pairs f ON f.item_a = p.item_a AND f.item_b = c.item
        SEMI JOIN frequent_pairs g ON g.item_a = p.item_b AND g.item_b = c.item""",
    "triplets": """
        SELECT item_a, item_b, item_c, count(*) AS count FROM triple_views GROUP BY 1, 2, 3
        HAVING count(*) >= {support}""",
    "all_targets": """
        SELECT /*+ BROADCAST(triplets) */ item_a, item_b, item_c, later.item AS target_id, count(*) AS count
        FROM triple_views t SEMI JOIN triplets USING (item_a, item_b, item_c)
        JOIN views later ON t.session = later.session AND later.position > t.position GROUP BY 1, 2, 3, 4""",
    "triplet_targets": """
        SELECT item_a, item_b, item_c, target_id, count FROM (
            SELECT *, row_number() OVER (PARTITION BY item_a, item_b, item_c ORDER BY count DESC, target_id) AS rank
            FROM all_targets)
        WHERE rank <= 10""",
    "doublet_sums": """
        SELECT item_a, item_b, target_id, sum(count) AS count FROM (
            SELECT stack(3, item_a, item_b, item_a, item_c, item_b, item_c) AS (item_a, item_b), target_id, count
            FROM (SELECT * FROM triplet_targets UNION ALL SELECT item_a, item_b, item_c, NULL, count FROM triplets))
        GROUP BY 1, 2, 3""",
    "doublets": """
        SELECT item_a, item_b, hits.target_id, hits.count / trials.count AS probability
        FROM doublet_sums hits JOIN doublet_sums trials USING (item_a, item_b)
        WHERE hits.target_id IS NOT NULL AND trials.target_id IS NULL""",
    "single_sums": """
        SELECT item AS item_a, target_id, sum(count) AS count
        FROM doublet_sums LATERAL VIEW explode(array(item_a, item_b)) AS item GROUP BY 1, 2""",
    "singles": """
        SELECT item_a, hits.target_id, hits.count / trials.count AS probability
        FROM single_sums hits JOIN single_sums trials USING (item_a)
        WHERE hits.target_id IS NOT NULL AND trials.target_id IS NULL""",
}


def write_tables(spark: SparkSession, events: str, output: str, support: int) -> None:
    spark.read.csv(events, "session long, item long, position int", header=True).createOrReplaceTempView("events")
    for name, query in STEPS.items():
        rows = spark.sql(query.format(support=support))
        if name in TABLES:
            rows.write.parquet(f"{output}/{name}")
            rows = spark.read.schema(rows.schema).parquet(f"{output}/{name}")
        (rows.cache() if name in CACHED else rows).createOrReplaceTempView(name)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sql_triplets", description=__doc__)
    parser.add_argument("input")
    parser.add_argument("output")
    parser.add_argument("min_support", type=int)
    options = parser.parse_args()
    builder = SparkSession.builder.master("local[*]").config("spark.driver.memory", "3g")
    spark = builder.config("spark.driver.host", "127.0.0.1").config("spark.ui.enabled", "false").getOrCreate()
    # Left at 200, the cached views would be cut into as many tasks, which is not what a careful author would do.
    spark.conf.set("spark.sql.shuffle.partitions", str(2 * spark.sparkContext.defaultParallelism))
    write_tables(spark, options.input, options.output, options.min_support)


if __name__ == "__main__":
    main()
