"""A small seeded shop with ten days of ratings and views, and the nightly configuration that runs both models on it."""

import numpy as np
import pandas as pd

LAST_DAY = "2024-03-10"


def write_shop(folder):
    """`ratings.csv`, with text ids, and `events`, as Parquet partitioned by date."""
    rng = np.random.default_rng(5)

    def visits(owners, length):
        for owner in range(owners):
            start = pd.Timestamp("2024-03-01", tz="UTC") + pd.Timedelta(days=owner % 10, hours=int(rng.integers(23)))
            items = (owner % 3 * 12 + rng.choice(18, length, replace=False)).tolist()
            yield from ((owner, item, start + pd.Timedelta(minutes=step)) for step, item in enumerate(items))

    ratings = pd.DataFrame(visits(200, 8), columns=["user_id", "item_id", "timestamp"])
    ratings = ratings.assign(user_id="u" + ratings["user_id"].astype(str), rating=rng.integers(1, 6, len(ratings)))
    ratings.to_csv(folder / "ratings.csv", index=False)
    events = pd.DataFrame(visits(2500, 6), columns=["session_id", "item_id", "timestamp"])
    events["date"] = events["timestamp"].dt.strftime("%Y-%m-%d")
    events.to_parquet(folder / "events", partition_cols=["date"], coerce_timestamps="us")
    return folder


def write_config(file, shop, output, top="", recommend="", next_items=""):
    file.write_text(f"""
output = "{output}"
{top}
[recommend]
input = "{shop}/ratings.csv"
{recommend}
[next-items]
input = "{shop}/events"
{next_items}
""")
    return file
