import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from langrec_spark.evaluation.significance import compare, holm, permutation_p


def per_user(**models):
    return pd.concat({name: pd.DataFrame({"ndcg": values}) for name, values in models.items()})


def test_permutation_test_is_exact_on_few_users():
    differences = np.random.default_rng(0).normal(0.5, 1, (3, 9))
    signs = np.array(list(itertools.product((1, -1), repeat=9)))
    expected = [np.mean(np.abs(signs @ row) >= abs(row.sum()) - 1e-12) for row in differences]
    assert permutation_p(differences) == pytest.approx(expected)


def test_comparison_agrees_with_scipys_own_paired_tests():
    chance = np.random.default_rng(1)
    ours = chance.random(300)
    close, worse = ours - chance.normal(0.01, 0.1, 300), ours - chance.normal(0.1, 0.1, 300)
    shuffled = per_user(ours=ours, close=close, worse=worse, same=ours).sample(frac=1, random_state=0)
    tests = compare(shuffled, "ours", ["ndcg"]).set_index("rival")
    paired = stats.ttest_rel(ours, close)
    assert tests.loc["close", ["low", "high"]].tolist() == pytest.approx(list(paired.confidence_interval()))
    assert tests.loc["close", "permutation_p"] == pytest.approx(paired.pvalue, abs=0.03)
    assert tests.loc["close", "wilcoxon_p"] == pytest.approx(stats.wilcoxon(ours, close).pvalue)
    assert 0 < tests.loc["worse", "permutation_p"] < 0.001
    assert tests.loc["worse", "permutation_holm"] == pytest.approx(3 * tests.loc["worse", "permutation_p"])
    assert tests.loc["same", ["difference", "permutation_p", "wilcoxon_p"]].tolist() == [0, 1, 1]


def test_false_findings_stay_near_the_level():
    noise = np.random.default_rng(2).normal(size=(1000, 40))
    assert 0.03 < np.mean(permutation_p(noise) < 0.05) < 0.07


def test_one_user_proves_nothing():
    tests = compare(per_user(ours=[1.0], theirs=[0.0]), "ours", ["ndcg"])
    assert tests.loc[0, ["permutation_p", "wilcoxon_p"]].tolist() == [1, 1]


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
