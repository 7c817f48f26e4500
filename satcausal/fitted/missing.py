"""Fit a network to rows with missing values, by stochastic expectation-maximisation (Nielsen 2000).

Each round draws the missing values given the rest of their row, and fits the mechanisms again. That assumes
that values are missing at random.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from satcausal.arrays import Flags, Floats
from satcausal.fitted.network import Network

# These two trade time against the mixing of the imputations.
ROUNDS = 10
CANDIDATES = 16  # that each importance resampling step chooses among
MOST_COPIES, ENOUGH_ROWS = 5, 25_000  # a short table keeps its last few rounds, whose noise then averages out
BLOCK_ROWS = 4096  # redrawn at once, which bounds the memory
LEAST_COMPLETE = 0.25  # The first fit uses only a family's complete rows, if they are over this share.


def imputed(network: Network) -> Network:
    """The network with the NaNs in its `values` imputed."""
    missing, random = np.isnan(network.values), np.random.default_rng(0)
    if not missing.any():
        return network
    values = network.values.copy()
    rounds: list[Floats] = []
    for column, absent in zip(values, missing, strict=True):
        column[absent] = random.choice(column[~absent], absent.sum())
    forms = []
    for form in network.forms:
        complete = form.informs & ~missing[list(form.family.members)].any(axis=0)
        has_enough = complete.sum() > LEAST_COMPLETE * form.informs.sum()
        forms.append(form._replace(informs=complete) if has_enough else form)
    fitted = replace(network, forms=forms, values=values.copy())
    copies = min(MOST_COPIES, 1 + ENOUGH_ROWS // values.shape[1])
    for _ in range(ROUNDS):
        # Single-variable updates cannot move two variables that determine each other, so rows move too.
        for block in (network.order, *([at] for at in network.order if missing[at].any())):
            _redraw(fitted, values, missing, block, random)
        fitted = replace(network, values=values.copy())
        rounds = [*rounds, fitted.values][-copies:]
    return replace(network, values=np.hstack(rounds), origins=np.tile(network.origins, copies), copies=copies)


def _redraw(
    network: Network, values: Floats, missing: Flags, block: Sequence[int], random: np.random.Generator
) -> None:
    """One step of iterated importance resampling (Andrieu et al. 2010) for the block's missing values.

    Candidates are drawn from their own mechanisms. They and the current values are then weighted by the
    density of the other variables.
    """
    affected = block if len(block) > 1 else [*block, *network.children[block[0]]]
    used = {*affected, *(at for child in affected for at in network.forms[child].family.parents)}
    lacking = np.flatnonzero(missing[block].sum(axis=0) >= min(len(block), 2))
    for start in range(0, len(lacking), BLOCK_ROWS):
        rows = lacking[start : start + BLOCK_ROWS]
        tried, weights = {at: values[at, rows, None] for at in used}, np.zeros((len(rows), CANDIDATES))
        for at in affected:
            is_free = missing[at, rows, None] & (len(block) > 1 or at == block[0])
            if is_free.any():
                drawn = network[at].quantile(tried, random.random(weights.shape))
                tried[at] = np.where(is_free & (np.arange(CANDIDATES) > 0), drawn, tried[at])
            if not is_free.all():
                counts = ~is_free & network.forms[at].informs[rows, None]
                weights += np.where(counts, network[at].log_density(tried).clip(-1e6), 0)
        chosen = (weights + random.gumbel(size=weights.shape)).argmax(axis=1)
        for at in block:
            values[at, rows] = np.broadcast_to(tried[at], weights.shape)[np.arange(len(rows)), chosen]
