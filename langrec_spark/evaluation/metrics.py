"""The metrics. Spark scores each list; the driver sees only sums, and a histogram for Gini and coverage."""

import functools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from langrec_spark.errors import InputError
from langrec_spark.evaluation.splits import Questions

MARP_DEPTHS = (5, 10)


@dataclass(frozen=True)
class Scores:
    """What the driver knows of each model. With folds, a value is the mean of the folds' values."""

    values: pd.DataFrame  # One row per model, one column per metric.
    errors: pd.DataFrame  # The standard error of those that are means over users.
    by_fold: pd.DataFrame  # Like `values`, by (fold, model).
    by_length: pd.DataFrame  # Means and `owners` by (model, length), for histories of `length` to 2·length - 1 items.
    by_popularity: pd.DataFrame  # Each model's share of slots that go to items with `column` to 2·column - 1 users.


class Judge:
    """Scores lists against one set of questions per fold.

    Lists have `model`, the owner, `item_id`, `rank` from 1, and `fold` from 1. An item is in a list at most once.
    """

    def __init__(
        self,
        folds: Sequence[Questions],
        cutoffs: Sequence[int],
        *,
        marp: bool = False,
        keep: Callable[[str, DataFrame], DataFrame] = lambda name, table: table,
    ) -> None:
        self.owner, self.cutoffs, self.marp = folds[0].owner, sorted(set(cutoffs)), marp
        self.folds = folds
        self.truth = keep("truth", by_fold([one.truth for one in folds]))
        tallies = keep("tallies", self._tallies())
        self.items = tallies.where("item_id is not null").select("fold", "item_id", "users")
        self.lengths = tallies.where(f"{self.owner} is not null").select("fold", self.owner, "history")
        self.sizes = self._sizes(tallies)

    def per_user(self, lists: DataFrame, models: Sequence[str]) -> DataFrame:
        """One row per fold, model and owner that has a truth, with the `history` length and a column per metric."""
        keys = ["fold", self.owner]
        best_first = f"over (partition by fold, {self.owner} order by gain desc)"
        truth = self.truth.selectExpr("*", f"row_number() {best_first} ideal", f"rank() {best_first} tied_place")
        ideals = [f"sum(if(ideal <= {n}, gain / log2(ideal + 1), 0)) ideal_{n}" for n in self.cutoffs]
        owners = truth.groupBy(*keys).agg(*_exprs("count(*) relevant", *ideals)).join(self.lengths, keys, "inner")

        sums, values = self._formulas()
        slots = self._slots(lists).join(truth if self.marp else self.truth, [*keys, "item_id"], "left")
        listed = slots.groupBy("model", *keys).agg(*_exprs(*sums))
        everyone = owners.withColumn("model", F.explode(F.lit(list(models))))
        columns = [f"coalesce(cast({value} as double), 0d) `{name}`" for name, value in values.items()]
        scored = everyone.join(listed, ["model", *keys], "left")
        return scored.selectExpr("model", *keys, "history", *columns)

    def scores(self, lists: DataFrame, per_user: DataFrame) -> Scores:
        names = list(self._formulas()[1])
        length = F.expr(f"{_power_of_two('history')} length")
        moments = [
            f"sum(pow(`{name}`, {power})) `{name}{mark}`" for power, mark in ((1, ""), (2, "²")) for name in names
        ]
        totals = per_user.groupBy("fold", "model", length).agg(*_exprs("count(*) owners", *moments))
        with ThreadPoolExecutor() as pool:
            sums, exposure = pool.map(collected, (totals, self._exposure(lists)))

        def means(*keys: str) -> pd.DataFrame:
            added = sums.groupby(list(keys)).sum()
            return added.div(added["owners"], axis=0).assign(owners=added["owners"])

        folds = means("fold", "model")[names]
        for n in self.cutoffs:
            folds[f"catalogue_coverage@{n}"] = folds[f"gini@{n}"] = 0.0
        for (fold, model, n), rows in exposure.groupby(["fold", "model", "cutoff"]):
            size, items = self.sizes.loc[fold], rows["items"].to_numpy()
            folds.loc[(fold, model), f"gini@{n}"] = gini(rows["slots"].to_numpy(), items, size["test_items"])
            folds.loc[(fold, model), f"catalogue_coverage@{n}"] = items[rows["users"] > 0].sum() / size["items"]
        pooled = means("model")
        variance = (pooled[[f"{name}²" for name in names]].to_numpy() - pooled[names] ** 2).clip(lower=0)
        deepest = exposure[exposure["cutoff"] == self.cutoffs[-1]]
        slots = (deepest["slots"] * deepest["items"]).groupby([deepest["model"], deepest["users"]]).sum()
        slots = slots.unstack(fill_value=0)
        return Scores(
            values=folds.groupby("model").mean().round(12),  # The last digits depend on the order of Spark's sums.
            errors=variance.div((pooled["owners"] - 1).clip(lower=1), axis=0) ** 0.5,
            by_fold=folds.round(12),
            by_length=means("model", "length")[[*names, "owners"]],
            by_popularity=slots.div(slots.sum(axis=1), axis=0),
        )

    def _formulas(self) -> tuple[list[str], dict[str, str]]:
        """SQL for the sums over one list, and for each metric of those sums. A hit is a slot with a `gain`."""
        sums = ["min(rank) first_rank", "sort_array(collect_list(if(gain is null, null, rank))) hit_ranks"]
        users = "array(" + ", ".join(f"{math.log(count)!r}d" for count in self.sizes["users"]) + ")[fold - 1]"
        values: dict[str, str] = {}
        for n in self.cutoffs:
            sums += [
                f"sum(if(rank <= {n}, gain / log2(rank + 1), 0)) dcg_{n}",
                f"count_if(rank <= {n} and gain is not null) hits_{n}",
                f"sum(if(rank <= {n}, {users} - ln(greatest(users, 1)), 0)) information_{n}",
            ]
            precisions = f"transform(hit_ranks, (rank, before) -> if(rank <= {n}, (before + 1) / rank, 0))"
            values |= {
                f"ndcg@{n}": f"dcg_{n} / ideal_{n}",
                f"precision@{n}": f"hits_{n} / {n}",
                f"recall@{n}": f"hits_{n} / relevant",
                f"map@{n}": f"aggregate({precisions}, 0d, (total, one) -> total + one) / relevant",
                f"mrr@{n}": f"if(hits_{n} > 0, 1 / array_min(hit_ranks), 0)",
                f"hit_rate@{n}": f"hits_{n} > 0",
                f"msi@{n}": f"information_{n}",
                f"user_coverage@{n}": f"first_rank <= {n}",
            }
        if self.marp:  # A target is among the first z, or tied with the z-th, exactly if its tied place is at most z.
            sums += [f"count_if(rank <= {z} and tied_place <= {z}) best_{z}" for z in MARP_DEPTHS]
            shares = [f"least(ifnull(best_{z}, 0), relevant) / least(relevant, {z})" for z in MARP_DEPTHS]
            values["marp"] = f"({' + '.join(shares)}) / {len(shares)}"
        return sums, values

    def _slots(self, lists: DataFrame) -> DataFrame:
        deepest = max(*self.cutoffs, MARP_DEPTHS[-1] if self.marp else 0)
        return lists.where(f"rank <= {deepest}").join(self.items, ["fold", "item_id"], "left")

    def _exposure(self, lists: DataFrame) -> DataFrame:
        """How many `items` fill how many `slots`: at most √(2 × all slots) rows per model and class of popularity."""
        counted = lists.join(self.truth, ["fold", self.owner], "semi").groupBy("fold", "model", "item_id")
        slots = ", ".join(f"{n}, count_if(rank <= {n})" for n in self.cutoffs)
        items = counted.agg(F.expr(f"map({slots}) slots")).join(self.items, ["fold", "item_id"], "left")
        users = f"{_power_of_two('coalesce(users, 0)')} users"
        rows = items.selectExpr("fold", "model", users, "explode(slots) as (cutoff, slots)").where("slots > 0")
        return rows.groupBy(*rows.columns).agg(F.expr("count(*) items"))

    def _tallies(self) -> DataFrame:
        """In one shuffle, the rows that each item, each owner and each `holder` (a user in the usage) has."""
        usage = by_fold([one.usage.select(F.col(self.owner).cast("string"), "item_id") for one in self.folds])
        history = by_fold([one.history.select(self.owner) for one in self.folds])
        parts = [
            usage.selectExpr("fold", "item_id", "1 users"),
            usage.selectExpr("fold", f"{self.owner} holder"),
            self.truth.selectExpr("fold", "item_id", "1 tested"),
            self.truth.selectExpr("fold", self.owner, "1 tested"),
            history.selectExpr("fold", self.owner, "1 history"),
        ]
        rows = functools.reduce(lambda all_, more: all_.unionByName(more, allowMissingColumns=True), parts)
        counts = [f"count({name}) {name}" for name in ("users", "tested", "history")]
        return rows.groupBy("fold", "item_id", self.owner, "holder").agg(*_exprs(*counts))

    def _sizes(self, tallies: DataFrame) -> pd.DataFrame:
        """One row per fold. Cold users are tested, but have no history."""
        asked = f"{self.owner} is not null and tested > 0"
        counts = [
            "count(holder) users",
            "count(item_id) items",
            f"count_if({asked}) test_users",
            f"count_if({asked} and history = 0) cold_users",
            "count_if(item_id is not null and tested > 0) test_items",
            f"sum(if({asked}, tested, 0)) test_rows",
        ]
        sizes = collected(tallies.groupBy("fold").agg(*_exprs(*counts))).set_index("fold").sort_index()
        if (sizes["test_rows"] > 0).sum() < len(self.folds):
            raise NothingToFind("The test part holds nothing to find.")
        return sizes


class NothingToFind(InputError):
    """The split left no truth. Whoever chose the split can say why."""


def gini(slots: np.ndarray, items: np.ndarray, test_items: int) -> float:
    """1 - Σ (2j-m-1) p_j / (m-1), where `items[g]` items fill `slots[g]` slots each. 1 is perfectly even."""
    order = np.argsort(slots)
    slots, items = slots[order].astype(float), items[order].astype(float)
    m = max(test_items, items.sum())
    mean_place = m - items.sum() + np.cumsum(items) - (items - 1) / 2
    return float(1 - (2 * mean_place - m - 1) @ (slots * items) / (slots @ items) / max(m - 1, 1))


def by_fold(tables: Sequence[DataFrame]) -> DataFrame:
    """One table, with `fold` from 1."""
    return stacked([table.withColumn("fold", F.lit(fold)) for fold, table in enumerate(tables, 1)])


def stacked(tables: Sequence[DataFrame]) -> DataFrame:
    return functools.reduce(lambda all_, more: all_.unionByName(more), tables)


def collected(rows: DataFrame) -> pd.DataFrame:
    return pd.DataFrame(rows.collect(), columns=rows.columns)


def _exprs(*texts: str) -> list:
    return [F.expr(text) for text in texts]


def _power_of_two(count: str) -> str:
    """The largest one that is at most `count`, or 0."""
    return f"if({count} = 0, 0, shiftleft(1L, length(bin({count})) - 1))"
