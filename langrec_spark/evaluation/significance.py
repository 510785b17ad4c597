"""Is one model really ahead of another? Paired tests on per-user values."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import special

RESAMPLES = 4999
_SIGNS_PER_BATCH = 2_000_000


def compare(
    per_user: pd.DataFrame, model: str, metrics: Sequence[str], *, confidence: float = 0.95, seed: int = 0
) -> pd.DataFrame:
    """`model` against each other one. `per_user` has the metrics as columns, and is indexed by model and then owner.

    One row per (rival, metric): the mean `difference` with its interval `low` to `high`, and two-sided p-values from a
    paired permutation test and Wilcoxon's, each also after Holm's correction for the number of rivals.
    """
    from scipy import stats  # Takes a second, which an evaluation of one model does not need to spend.

    wide = per_user[list(metrics)].unstack(0).sort_index()
    pairs = [(rival, metric) for rival in per_user.index.unique(0) if rival != model for metric in metrics]
    # Rounding keeps noise in the last digit from counting as a difference, or from breaking a tie between ranks.
    differences = np.array([wide[metric, model] - wide[metric, rival] for rival, metric in pairs]).round(12)
    count = differences.shape[1]
    tests = pd.DataFrame(pairs, columns=["rival", "metric"]).assign(difference=differences.mean(axis=1))
    margin = half_width(differences.std(axis=1) / np.sqrt(max(count - 1, 1)), count, confidence)
    tests["low"], tests["high"] = tests["difference"] - margin, tests["difference"] + margin
    tests["permutation_p"] = permutation_p(differences, seed)
    tests["wilcoxon_p"] = [stats.wilcoxon(row[row != 0]).pvalue if row.any() else 1.0 for row in differences]
    for name in ("permutation", "wilcoxon"):
        tests[f"{name}_holm"] = tests.groupby("metric")[f"{name}_p"].transform(holm)
    return tests


def permutation_p(differences: np.ndarray, seed: int = 0) -> np.ndarray:
    """Fisher's paired test, for each row of (comparisons, users). Exact for up to 12 users, and never 0."""
    from scipy import stats

    count = differences.shape[1]
    if count < 2:
        return np.ones(len(differences))
    # SciPy flips the signs of a row of ones, so that one draw of signs serves every comparison, in a matrix product.
    return stats.permutation_test(
        (np.ones(count),),
        lambda signs, axis: (signs @ differences.T).round(9),
        permutation_type="samples",
        vectorized=True,
        n_resamples=RESAMPLES,
        batch=max(1, _SIGNS_PER_BATCH // count),
        random_state=np.random.default_rng(seed),
    ).pvalue


def holm(p_values: Sequence[float]) -> np.ndarray:
    """Holm's step-down correction: the chance of any false finding among these stays within the level."""
    values = np.asarray(p_values, float)
    order = np.argsort(values)
    corrected = np.empty_like(values)
    corrected[order] = np.maximum.accumulate(values[order] * np.arange(len(values), 0, -1))
    return corrected.clip(max=1)


def half_width(error: np.ndarray, count: int, confidence: float = 0.95) -> np.ndarray:
    """Half of Student's interval for a mean of `count` values with this standard error."""
    return error * special.stdtrit(max(count - 1, 1), (1 + confidence) / 2)
