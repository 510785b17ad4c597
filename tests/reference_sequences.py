"""The sequence model as dicts and loops, written from the paper. Imports nothing of ours; ids are integers."""

import math
from collections import Counter, defaultdict
from fractions import Fraction
from itertools import combinations

DOUBLET_TIERS = {3: "three_doublets", 2: "two_doublets", 1: "one_doublet"}


def falling(values):
    return sorted(values, key=lambda item: (-values[item], item))


def counts(sessions, min_support, keep=10):
    """pairs, triplets, and triplet -> {target: count}."""
    pairs, triplets, followers = Counter(), Counter(), defaultdict(Counter)
    for views in sessions:
        sequence = list(dict.fromkeys(views))
        pairs.update(combinations(sorted(sequence), 2))
        for triplet in combinations(sorted(sequence), 3):
            triplets[triplet] += 1
            followers[triplet].update(sequence[max(map(sequence.index, triplet)) + 1 :])
    triplets = {triplet: count for triplet, count in triplets.items() if count >= min_support}
    targets = {
        key: {t: followers[key][t] for t in falling(followers[key])[:keep]} for key in triplets if followers[key]
    }
    return dict(pairs), triplets, targets


def marginals(triplets, targets, size):
    """Eq. 3 for size 2, Eq. 7 for size 1: items -> {target: probability}."""
    below, above = Counter(), defaultdict(Counter)
    for triplet, count in triplets.items():
        for given in combinations(triplet, size):
            below[given] += count
            above[given].update(targets.get(triplet, {}))
    return {
        given: {t: Fraction(count, below[given]) for t, count in row.items()} for given, row in above.items() if row
    }


class Model:
    def __init__(self, pairs, triplets, targets, popularity):
        self.targets, self.popularity = targets, popularity
        self.doublets, self.singles = marginals(triplets, targets, 2), marginals(triplets, targets, 1)
        self.pairs = defaultdict(dict)
        for (a, b), count in pairs.items():
            self.pairs[a,][b] = self.pairs[b,][a] = count
        self.coefficients = dict.fromkeys(self.doublets, Fraction(1))

    @classmethod
    def of(cls, sessions, min_support, keep=10):
        return cls(*counts(sessions, min_support, keep), Counter(item for views in sessions for item in set(views)))

    def ranking(self, query, scorer):
        """Every tier in full: (item, score, source), with items repeated in later tiers."""
        last, terms = list(dict.fromkeys(query))[-3:], defaultdict(list)
        for doublet in combinations(sorted(last), 2) if scorer != "singles" else ():
            for target, p in self.doublets.get(doublet, {}).items():
                terms[target].append(p * self.coefficients[doublet] if scorer == "coefficients" else p)
        form = {"product": math.prod, "entropy": lambda ps: round(-sum(p * math.log(p) for p in ps), 12)}.get(
            scorer, sum
        )
        tiers = {name: {t: form(ps) for t, ps in terms.items() if len(ps) == n} for n, name in DOUBLET_TIERS.items()}
        for name, table in (("singles", self.singles), ("pairs", self.pairs)):
            tiers[name] = sum((Counter(table.get((item,), {})) for item in last), Counter())
        tiers["popularity"] = self.popularity
        return [(item, float(scores[item]), name) for name, scores in tiers.items() for item in falling(scores)]

    def answer(self, query, scorer, n=10, barred=(), repeats=False, categories=None, per_category=math.inf):
        listed, closed, used = [], {*barred, *(() if repeats else query)}, Counter()
        for item, score, source in self.ranking(query, scorer):
            own = (categories or {}).get(item, ())
            if item not in closed and all(used[category] < per_category for category in own):
                listed.append((item, score, source))
                closed.add(item)
                used.update(own)
        return listed[:n]

    def fit_coefficients(self, order):
        """The paper's search: one doublet after another."""
        grid = sorted((Fraction(tenths, 10) for tenths in range(5, 16)), key=lambda value: abs(value - 1))
        for doublet in sorted(self.doublets, key=order):
            holding, quality = [triplet for triplet in self.targets if set(doublet) <= set(triplet)], {}
            for value in grid:
                self.coefficients[doublet] = value
                lists = {key: [item for item, _, _ in self.answer(key, "coefficients")] for key in holding}
                quality[value] = sum(r_precision(lists[key], self.targets[key]) for key in holding)
            self.coefficients[doublet] = max(grid, key=quality.get)


def r_precision(listed, truth):
    """One query's share of MARp. `truth` is {target: count}."""
    total = 0
    for z in (5, 10):
        m = min(z, len(truth))
        relevant = {target for target, count in truth.items() if count >= truth[falling(truth)[m - 1]]}
        total += Fraction(min(m, len(relevant & set(listed[:z]))), m)
    return total / 2
