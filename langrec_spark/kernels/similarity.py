"""Each similarity as weights on shared items (Valcarce, Parapar and Barreiro, Eq. 8-10):

    similarity(u, v) = Σ_i query(u, i) · candidate(v, i) + offset(v) · Σ_j query(u, j)

with i over the shared items and j over all of u's. Every plan adds the terms as integers, so that the order of
addition cannot change a rank.
"""

import numpy as np

from langrec_spark.kernels.smoothing import smoothed
from langrec_spark.kernels.sparse import Sparse, row_sums, spread

UNITS = 2.0**52  # A query's weights are scaled to this sum. The other factor is a logarithm, below 2^10: no overflow.
NOISE_BITS = 12  # Rounded off each sum, so that scores which are equal on paper tie.


def query_weights(similarity: str, profiles: Sparse) -> np.ndarray:
    """Per entry of `profiles`, which holds ratings above 0."""
    return _unit_length(profiles) if similarity == "cosine" else profiles.values


def candidate_weights(
    similarity: str, parameter: float, profiles: Sparse, item_totals: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weight of each entry, never negative, and the offset of each profile, never positive."""
    no_offsets = np.zeros(len(profiles.codes))
    if similarity == "cosine":
        return _unit_length(profiles), no_offsets
    weights, alpha, background = smoothed(similarity.removeprefix("ql-"), parameter, profiles, item_totals)
    weights /= spread(profiles, alpha)
    weights /= background[profiles.columns]
    np.log1p(weights, out=weights)
    # Under Jelinek-Mercer alpha is the same for everyone, and Eq. 10 leaves it out.
    return weights, no_offsets if similarity == "ql-jm" else np.log(alpha, where=alpha > 0, out=no_offsets)


def in_units(similarity: str, profiles: Sparse) -> tuple[Sparse, np.ndarray]:
    """Queries whose weights sum to UNITS, and for each the similarity that a rounded sum of 1 stands for."""
    weights = query_weights(similarity, profiles)
    sums = row_sums(profiles, weights)
    return profiles._replace(values=weights / spread(profiles, sums) * UNITS), sums * (2.0**NOISE_BITS / UNITS)


def overlaps(
    similarity: str, parameter: float, profiles: Sparse, links: Sparse, pool: Sparse, item_totals: np.ndarray
) -> np.ndarray:
    """Each link's sum over shared items: its similarity without the offset. Its column is a row of `pool`."""
    if similarity in ("cosine", "ql-jm"):
        return links.values
    offsets = candidate_weights(similarity, parameter, pool, item_totals)[1]
    totals = spread(links, row_sums(profiles, profiles.values))
    overlap = links.values - totals * offsets[links.columns]
    return np.where(overlap > totals * (2.0**NOISE_BITS / UNITS), overlap, 0.0)  # Less is what rounding left of 0.


def _unit_length(profiles: Sparse) -> np.ndarray:
    return profiles.values / spread(profiles, np.sqrt(row_sums(profiles, profiles.values**2)))
