import functools
import math
import re

import pytest

from langrec_spark import cli
from langrec_spark.evaluation import axioms

SCALE = [1, 2, 3]
USER, ITEM, IDF = axioms.user_specificity(SCALE, 3), axioms.item_specificity(SCALE, 3), axioms.idf_effect(SCALE, 2)


def outcome(cases, scores, name, parameter):
    return axioms.verdict(cases, functools.partial(scores, name, parameter))


@pytest.mark.parametrize(
    ("similarity", "parameters", "user", "item"),
    [
        ("ql-jm", (0.05, 0.95), "holds", "holds"),
        ("ql-jm", (1,), "neutral", "neutral"),
        ("ql-dirichlet", (1, 2000), "holds", "holds"),
        ("ql-additive", (0.01, 1), "holds", "neutral"),
        ("ql-discount", (0.1, 0.9), "fails", "fails"),
        ("cosine", (0,), "fails", "fails"),
    ],
)
def test_specificities(similarity, parameters, user, item):
    for parameter in parameters:
        found = [outcome(cases, axioms.similarities, similarity, parameter).outcome for cases in (USER, ITEM)]
        assert found == [user, item]


def test_only_additive_smoothing_does_not_work_against_the_idf_effect():
    found = {name: outcome(IDF, axioms.rm2_scores, name, 0.3) for name in ("additive", "jm", "dirichlet", "discount")}
    assert [one.outcome for one in found.values()] == ["neutral", "fails", "fails", "fails"]


def test_every_case_meets_its_premises():
    for case in USER + ITEM:
        u, v, w = case["u"], case["v"], case["w"]
        assert all(other[item] == u[item] for other in (v, w) for item in u.keys() & other.keys())
        if "j" in u:
            assert (u.keys() & v.keys()) - {"j"} == (u.keys() & w.keys()) - {"k"} and u["j"] == u["k"]
            assert sum(v.values()) == sum(w.values())
            assert sum(own.get("j", 0) for own in case.values()) < sum(own.get("k", 0) for own in case.values())
        else:
            assert u.keys() & v.keys() == u.keys() & w.keys() and sum(v.values()) < sum(w.values())


def test_cosines_counterexample_is_real_and_the_smallest():
    found = outcome(USER, axioms.similarities, "cosine", 0)
    assert found.example == {"u": {"a": 1}, "v": {"a": 1, "b": 3}, "w": {"a": 1, "c": 2, "d": 2}}
    assert found.scores == pytest.approx((1 / math.sqrt(10), 1 / 3))


def test_scores_include_the_items_that_are_not_shared():
    case = {"u": {"a": 2, "b": 1}, "v": {"a": 2}, "w": {"a": 2, "c": 3}}
    v, w = axioms.similarities("ql-dirichlet", 4, case)
    likelihood = [2 * math.log((2 + 4 * 0.6) / (size + 4)) + math.log(4 * 0.1 / (size + 4)) for size in (2, 5)]
    assert v - w == pytest.approx(likelihood[0] - likelihood[1])


def test_the_command_prints_verdicts_and_counterexamples(capsys):
    assert cli.main(["axioms", "--similarity", "ql-jm", "cosine", "--smoothing", "--scale", "1", "2", "3"]) == 0
    printed = capsys.readouterr().out
    assert re.findall(r"Specificity +(\w+)", printed) == ["holds", "holds", "fails", "fails"]
    assert "v: a=1 b=3" in printed and "IDF" not in printed
