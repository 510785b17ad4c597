"""The ratings model in dicts and loops, written from the equations. It imports nothing of ours.

`ratings` is {user: {item: rating}}, where 0 means only "seen". Settings go by their TOML keys.
"""

import math
from collections import Counter

import numpy as np

PAPER = {
    "n": 10, "k": 50, "similarity": "ql-jm", "lambda": 0.7, "mu": 100.0, "delta": 0.5, "gamma": 0.01,
    "method": "rm2", "smoothing": "additive", "rm_lambda": 0.1, "rm_mu": 100.0, "rm_delta": 0.1, "rm_gamma": 0.01,
    "neighbour_power": 0.0, "beta": 0.0, "repeats": False, "max_per_category": None, "weights_per_rater": 1000,
}  # fmt: skip
PARAMETER = {"jm": "lambda", "dirichlet": "mu", "discount": "delta", "additive": "gamma"}


def id_key(id_):
    return (len(id_), id_.encode()) if isinstance(id_, str) else id_


def best_first(scores):
    """Scores that agree to ten digits are equal on paper."""
    order, ranked = sorted(scores, key=lambda id_: -scores[id_]), []
    while order:
        tied = [id_ for id_ in order if math.isclose(scores[id_], scores[order[0]], rel_tol=1e-11, abs_tol=1e-13)]
        ranked += sorted(tied, key=id_key)
        order = order[len(tied) :]
    return [(id_, scores[id_]) for id_ in ranked]


class Oracle:
    def __init__(self, ratings, **settings):
        self.seen, self.s = ratings, {**PAPER, **settings}
        self.r = {user: {item: r for item, r in own.items() if r > 0} for user, own in ratings.items()}
        self.total, self.count = Counter(), Counter()
        for own in self.r.values():
            self.total.update(own)
            self.count.update(own.keys())
        self.collection = sum(self.total.values())

    def p(self, item, user, smoothing, x):
        """Eq. 4-7."""
        r, size = self.r[user].get(item, 0), sum(self.r[user].values())
        background = self.total[item] / self.collection
        if smoothing == "jm":
            return (1 - x) * r / size + x * background
        if smoothing == "dirichlet":
            return (r + x * background) / (size + x)
        if smoothing == "discount":
            return (max(r - x, 0) + sum(min(other, x) for other in self.r[user].values()) * background) / size
        return (r + x) / (size + x * len(self.total))

    def overlap_and_offset(self, mine, other):
        theirs, name = self.r[other], self.s["similarity"].removeprefix("ql-")
        shared = mine.keys() & theirs.keys()
        if name == "cosine":
            return sum(mine[i] * theirs[i] for i in shared) / math.hypot(*mine.values()) / math.hypot(
                *theirs.values()
            ), 0
        x, size, items = self.s[PARAMETER[name]], sum(theirs.values()), len(self.total)
        alpha = {
            "jm": x,
            "dirichlet": x / (size + x),
            "discount": sum(min(r, x) for r in theirs.values()) / size,
            "additive": x * items / (size + x * items),
        }[name]
        unrated = {i: alpha * (1 / items if name == "additive" else self.total[i] / self.collection) for i in shared}
        overlap = sum(mine[i] * math.log(self.p(i, other, name, x) / unrated[i]) for i in shared)
        return round(overlap, 14), 0 if name == "jm" else sum(mine.values()) * math.log(alpha)

    def neighbours(self, user, mine=None):
        mine = self.r.get(user, {}) if mine is None else mine
        others = [other for other in self.r if other != user and mine.keys() & self.r[other].keys()]
        return best_first({other: sum(self.overlap_and_offset(mine, other)) for other in others})[: self.s["k"]]

    def scores(self, user, mine):
        """Of every item that the model may list, seen or not."""
        near = [other for other, _ in self.neighbours(user, mine)]
        prior = {v: max(self.overlap_and_offset(mine, v)[0], 0) ** self.s["neighbour_power"] for v in near}
        mass = sum(prior.values())
        prior = {v: prior[v] / mass if mass else 1 / len(near) for v in near}
        all_popularity = sum(count ** self.s["beta"] for count in self.count.values())
        p_item = {i: count ** self.s["beta"] / all_popularity for i, count in self.count.items()}
        formula = self.s["smoothing"], self.s["rm_" + PARAMETER[self.s["smoothing"]]]
        p = {(i, v): self.p(i, v, *formula) for i in self.total for v in near}
        rated = {i for v in near for i in self.r[v]}
        if self.s["method"] == "rm2":  # Eq. 2
            return {
                i: math.log(p_item[i])
                + sum(math.log(sum(p[i, v] * prior[v] / p_item[i] * p[j, v] for v in near)) for j in mine)
                for i in rated
            }
        novelty = {i: 1 / (len(self.total) * p_item[i]) for i in self.total}
        user_side = {i: sum(prior[v] * p[i, v] for v in near) * novelty[i] for i in self.total}
        if self.s["method"] == "rm1":
            return {i: user_side[i] for i in rated}
        weights = {i: self.regression(i) for i in self.total}
        item_side = {i: sum(mine[j] * w for j, w in weights[i].items() if j in mine) * novelty[i] for i in self.total}
        voted = {i for i in self.total if item_side[i]}
        blend = dict.fromkeys(rated | {i for i in voted if item_side[i] > 0}, 0)
        for side, share in (user_side, 1 - self.s["item_share"]), (item_side, self.s["item_share"]):
            if (best := max((side[i] for i in (rated | voted) - mine.keys()), default=0)) > 0:
                blend = {i: score + share * side[i] / best for i, score in blend.items()}
        return blend

    def similar_items(self, item, among=None):
        column = {i: np.array([own.get(i, 0) for own in self.r.values()]) for i in self.total}
        unit = {i: values / np.linalg.norm(values) for i, values in column.items()}
        cosines = {i: unit[i] @ unit[item] for i in (among or self.total) if i != item}
        return best_first({i: cosine for i, cosine in cosines.items() if cosine > 0})[: self.s["item_k"]]

    def regression(self, item):
        similar = [other for other, _ in self.similar_items(item)][: self.s["weights_per_rater"] * self.count[item]]
        ridge = self.s["ridge"] * (self.collection / sum(self.count.values())) ** 2
        x = np.array([[own.get(i, 0) for i in similar] for own in self.r.values()])
        y = np.array([own.get(item, 0) for own in self.r.values()])
        return dict(zip(similar, np.linalg.solve(x.T @ x + ridge * np.eye(len(similar)), x.T @ y), strict=True))

    def recommendations(self, user, seen=None, barred=(), categories=None):
        """[(item, score, source)]. `seen` is a profile from outside."""
        seen = self.seen.get(user, {}) if seen is None else seen
        mine = {item: r for item, r in seen.items() if r > 0 and item in self.total}
        ranked = [(*pair, self.s["method"]) for pair in best_first(self.scores(user, mine))]
        ranked += [(*pair, "popularity") for pair in best_first(self.count)]
        listed, used, closed = [], Counter(), set(barred) | (set() if self.s["repeats"] else set(seen))
        for item, score, source in ranked:
            own = (categories or {}).get(item, [])
            if item not in closed and all(used[one] < (self.s["max_per_category"] or math.inf) for one in own):
                listed.append((item, score, source))
                closed.add(item)
                used.update(own)
        return listed[: self.s["n"]]
