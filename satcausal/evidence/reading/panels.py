"""Correct Nickell's bias, which centring short series within subjects gives to the slopes on their lags.

A mean of T rows includes later noise, which biases the slopes by about 1 / T (Nickell 1981). The
bias follows from the slopes themselves, which are solved for as by Breitung, Kripfganz and Hayakawa (2022).
"""

import numpy as np

from satcausal.arrays import Flags, Floats
from satcausal.data.table import Table

MOST_ROUNDS = 30  # each cuts the error by about half
SETTLED = 1e-3  # the rounds end when they move the fit by this share of the first move
LONGEST_MEMORY = 100  # steps. Series that are longer have next to no bias.


def without_panel_bias(within: Floats, points: Floats, past: Flags, table: Table) -> tuple[Floats, float]:
    """Correct the features `within` subjects so that their slopes on the `past` ones are unbiased.

    Also return the effective share of the rows. `points` are the features before centring within subjects.
    """
    assert table.subjects is not None and table.ticks is not None
    order = np.lexsort([table.ticks, table.subjects])
    follows = (np.diff(table.subjects[order]) == 0) & (np.diff(table.ticks[order]) == 1)
    if follows.sum() <= 2 * len(past) or past.all():
        return within, 1.0
    # How one row's features become the next one's lags.
    shift = np.linalg.lstsq(points[order[:-1][follows]], points[order[1:][follows]][:, past])[0]
    lags, now, sizes = within[:, past], within[:, ~past], np.bincount(table.subjects)
    inverse = np.linalg.pinv(lags.T @ lags, rcond=1e-9, hermitian=True)
    weights = [(1 - step / sizes).clip(min=0).sum() for step in range(1, min(sizes.max(), LONGEST_MEMORY))]
    slopes = biased = inverse @ lags.T @ now
    moves = []
    for _ in range(MOST_ROUNDS):
        noise = now - lags @ slopes
        carried = noise.T @ noise / (len(noise) - len(sizes)) @ shift[~past]  # its part in the later lags
        onward, total = slopes @ shift[~past] + shift[past], np.zeros(carried.shape)
        onward /= max(np.abs(np.linalg.eigvals(onward)).max(), 1)  # no series explodes
        for weight in weights:
            total, carried = total + weight * carried, carried @ onward
        better = biased + inverse @ total.T
        moves.append(float(np.linalg.norm(lags @ (better - slopes))))
        if len(moves) > 1 and not SETTLED * moves[0] < moves[-1] < moves[-2]:  # or it no longer shrinks
            break
        slopes = better
    # The residuals also get the covariance that the right slopes would leave.
    left, noise = now - lags @ biased, now - lags @ slopes
    corrected = within.copy()
    corrected[:, ~past] = lags @ slopes + left @ np.linalg.pinv(_root(left), rcond=1e-6) @ _root(noise)
    # The more the bias changes with the slopes, the less the rows tell of them. In simulated panels of
    # 5 and 6 times, the cube matches the variance of the slopes.
    return corrected, max(1 - moves[1] / max(moves[0], 1e-300), 1 / sizes.mean()) ** 3


def _root(points: Floats) -> Floats:
    """The symmetric square root of the columns' sums of products."""
    sizes, axes = np.linalg.eigh(points.T @ points)
    return np.asarray(axes * np.sqrt(sizes.clip(min=0)) @ axes.T)
