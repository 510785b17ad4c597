"""Seeded inputs of any size: long-tailed activity and popularity, with tastes that give a model something to find."""

import numpy as np
import pandas as pd

SHAPES = {  # users, items, ratings, the rank at which popularity starts to fall
    "small": (1_000, 1_700, 100_000, 60),
    "dense": (70_000, 11_000, 8_000_000, 60),
    "sparse": (470_000, 200_000, 6_000_000, 200),
    "huge": (700_000, 110_000, 80_000_000, 600),  # Ten times the dense set, with about ten times its join.
}
_TASTES = 40


def ratings(users: int, items: int, count: int, plateau: int, seed: int) -> pd.DataFrame:
    """Exactly `count` distinct (user, item, rating) rows, in no order."""
    rng = np.random.default_rng(seed)
    activity = rng.lognormal(0, 1.1, users)
    popularity = 1 / (np.arange(items) + plateau)
    taste = rng.integers(_TASTES, size=users)
    pairs = np.empty(0, np.int64)
    while len(pairs) < count:
        draws = int((count - len(pairs)) * 1.4) + 1000
        user = np.repeat(np.arange(users), rng.multinomial(draws, activity / activity.sum()))
        item = rng.choice(items, draws, p=popularity / popularity.sum())
        to_taste = np.minimum(item - item % _TASTES + taste[user], items - 1)
        drawn = np.sort(np.concatenate([pairs, user * items + np.where(rng.random(draws) < 0.3, to_taste, item)]))
        pairs = drawn[np.diff(drawn, prepend=-1) > 0]
    pairs = rng.permutation(pairs)[:count]
    stars = rng.choice(5, count, p=[0.06, 0.11, 0.26, 0.35, 0.22]) + 1
    return pd.DataFrame({"user": pairs // items, "item": rng.permutation(items)[pairs % items], "rating": stars})


def with_text_ids(rows: pd.DataFrame) -> pd.DataFrame:
    def text(ids: pd.Series, prefix: str) -> pd.Series:
        distinct, codes = np.unique(ids, return_inverse=True)
        return pd.Series(
            pd.Categorical.from_codes(codes, [f"{prefix}-{code:016x}" for code in pd.util.hash_array(distinct)])
        )

    return rows.assign(user=text(rows["user"], "user"), item=text(rows["item"], "item"))


def with_bot(rows: pd.DataFrame, items: int) -> pd.DataFrame:
    return pd.concat([rows, pd.DataFrame({"user": rows["user"].max() + 1, "item": np.arange(items), "rating": 1})])


def one_shared_item(users: int) -> pd.DataFrame:
    """Everyone has item 0 and one of their own, so every pair of users ties."""
    user = np.arange(users).repeat(2)
    return pd.DataFrame({"user": user, "item": (user + 1) * (np.arange(2 * users) % 2), "rating": 1})


def events(sessions: int, items: int, mean_length: float, seed: int) -> pd.DataFrame:
    """A session starts at a popular item and wanders among those near it."""
    rng = np.random.default_rng(seed)
    lengths = rng.geometric(1 / mean_length, sessions)
    popularity = 1 / (np.arange(items) + 100)
    start = rng.choice(items, sessions, p=popularity / popularity.sum()).repeat(lengths)
    position = np.arange(len(start)) - (np.cumsum(lengths) - lengths).repeat(lengths)
    item = np.abs(start + position + rng.laplace(0, 2 * mean_length, len(start)).astype(int)) % items
    return pd.DataFrame({"session": np.arange(sessions).repeat(lengths), "item": item, "position": position})
