"""Cross-fitted nuisance models: each row is predicted by models that were fitted to other rows.

Three models build on each other: a linear one, one with nonlinear terms selected by score tests, and boosted
trees on its residuals. They are stacked, so each is weighted by how well it predicts held-out rows.
"""

import warnings
from collections.abc import Iterator, Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from scipy.optimize import minimize, nnls
from scipy.special import expit, logit

from satcausal.arrays import Flags, Floats, Indices
from satcausal.effects.estimation.terms import CandidateTerms, Term
from satcausal.threads import one_thread

FOLDS = 5  # as Chernozhukov et al. (2018) recommend
ROUNDS = 3  # of selecting terms. More than one is needed because strong terms hide weak ones.
MOST_ROWS = 20_000  # that a model is fitted to; its error then matters little beside the sampling error
FEWEST_FOR_TREES = 200  # rows. With fewer, trees would mostly fit noise.
# The number of trees grows with the rows, which can support more. The cap bounds the time.
ROWS_PER_TREE, FEWEST_TREES, MOST_TREES = 20, 20, 200
# The share of the regression's fit that the trees learn again. At 0 they would have to undo its errors at
# every step in the target, and at 1 they would have to build its linear effects from steps.
RELEARNED = 0.5
FEWEST_OF_EACH = 10  # rows or clusters in each class for a probability to be modelled: the usual rule of ten
LEAST_PROBABILITY = 1e-9  # keeps inverse-probability weights finite
TREES = "boosted trees"


class Effort(IntEnum):
    """The last of the three models that is fitted."""

    LINES, TERMS, TREES = range(3)


class Learner:
    """Predicts from `features[row, feature]`. `used` collects the kinds of nonlinear term that got weight.

    A cluster's rows stay in one fold. The folds depend on the order of the rows.
    """

    def __init__(
        self,
        features: Floats,
        weights: Floats,
        clusters: Indices | None,
        seed: int,
        effort: Effort,
    ) -> None:
        self._features, self._weights, self._seed = features, weights / weights.mean(), seed
        self._units = np.arange(len(features)) if clusters is None else clusters
        self._candidates, self._effort = CandidateTerms(features), effort
        self.used: set[str] = set()

    def nonlinear_part(self, target: Floats, settings: Sequence[Floats] = ()) -> Floats:
        """The stacked prediction of `target` minus the linear one, as `[setting, row]`.

        The first setting is the rows as observed. Each of `settings` then replaces the leading features,
        which must be binary. The linear part is left to a regression on all rows, which is more precise.
        """
        spread = target.std()
        if not (self._features.size and spread):
            return np.zeros((1 + len(settings), len(target)))
        target = (target - target.mean()) / spread
        (lines, *further), kinds = self._cross_fitted(target, settings, binary=False)
        root = np.sqrt(self._weights)
        shares = nnls(np.column_stack([each[0] * root for each in further]), (target - lines[0]) * root)[0]
        self._note(kinds, shares)
        return spread * np.tensordot(shares.clip(max=1), further, 1)

    def probabilities(self, flags: Flags) -> Floats:
        """The probability that each row's flag is set, stacked on the log-odds scale and then calibrated."""
        target, weights = flags.astype(np.float64), self._weights
        share = float(np.average(target, weights=weights))
        rarer = min(len(np.unique(self._units[each])) for each in (flags, ~flags))
        if not self._features.size or rarer < FEWEST_OF_EACH:
            return np.full(len(flags), share)
        parts, kinds = self._cross_fitted(target, (), binary=True)
        design = np.column_stack([np.ones(len(flags)), *parts[:, 0]])

        def loss(shares: Floats) -> tuple[float, Floats]:
            odds = design @ shares
            value = weights @ (np.logaddexp(0, odds) - target * odds)
            return value, weights * (expit(odds) - target) @ design

        bounds = [(None, None), *[(0, None)] * len(parts)]
        shares = minimize(loss, [logit(share), *[0] * len(parts)], jac=True, bounds=bounds).x
        self._note(kinds, shares[2:])
        calibrated = _calibrated(expit(design @ shares), target, weights)
        return calibrated.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)

    def _note(self, kinds: Sequence[set[str]], shares: Floats) -> None:
        self.used.update(*(each for each, share in zip(kinds, shares, strict=True) if share))

    def _folds(self, strata: Floats) -> Iterator[tuple[Indices, Indices]]:
        """Yield each fold's training and held-out rows. Folds are stratified, so each has the rare class."""
        rng, units = np.random.default_rng(self._seed), self._units
        totals = np.bincount(units, strata)
        order = np.lexsort([rng.random(len(totals)), totals > 0, np.bincount(units) > 0])
        fold_of = (np.argsort(order) % FOLDS)[units]
        for fold in np.unique(fold_of):
            others = np.flatnonzero(fold_of != fold)
            yield rng.permutation(others)[:MOST_ROWS], np.flatnonzero(fold_of == fold)

    def _cross_fitted(
        self, target: Floats, settings: Sequence[Floats], *, binary: bool
    ) -> tuple[Floats, list[set[str]]]:
        """Held-out predictions as `[model, setting, row]`, and the kinds of term in the later two models.

        The first model is the linear one. The other two hold what the selected terms and the trees add.
        """
        parts, kinds = np.zeros((3, 1 + len(settings), len(target))), set[str]()
        with_trees = self._effort == Effort.TREES and len(target) >= FEWEST_FOR_TREES
        for fold, (known, new) in enumerate(self._folds(target * binary)):
            if not len(known) or not np.ptp(target[known]):
                continue
            own = self._features[new]
            versions = [
                own,
                *(np.hstack([each + 0 * own[:, : len(each)], own[:, len(each) :]]) for each in settings),
            ]
            lines, curved, terms, fitted = self._regressions(target, known, binary)
            kinds.update(term.kind for term in terms)
            for at, features in enumerate(versions):
                parts[0, at, new] = _predicted(lines, self._candidates.design((), new, features))
                parts[1, at, new] = _predicted(curved, self._candidates.design(terms, new, features))
            if not binary:  # a term may overshoot at a row that is unlike any that it was fitted to
                straight = parts[0][:, new]
                limits = np.minimum(straight, target.min()), np.maximum(straight, target.max())
                parts[1][:, new] = parts[1][:, new].clip(*limits)
            if with_trees:
                with one_thread("openmp"):  # scikit-learn has loaded it for the regressions
                    trees = self._trees(target, known, fitted, binary)
                    added = trees.predict(np.vstack(versions)).reshape(len(versions), -1)
                added -= (not binary) * RELEARNED * parts[1][:, new]
                # Trees cost most of the time, so they are dropped if they do no good in the first fold.
                left = target[new] - (expit(parts[1, 0, new]) if binary else parts[1, 0, new])
                gains = self._weights[new] * left * (added[0] - added[0].mean())
                with_trees = bool(fold) or gains.sum() > np.linalg.norm(gains)
                parts[2][:, new] = added * with_trees
        parts[1] -= parts[0]
        return parts, [kinds, {TREES}]

    def _regressions(
        self, target: Floats, rows: Indices, binary: bool
    ) -> tuple[Any, Any, list[Term], Floats]:
        """The linear model, and the model with selected terms, with those terms and its fitted values."""
        from sklearn.linear_model import LogisticRegression, Ridge

        models, terms, weights = [], list[Term](), self._weights[rows]
        for further_rounds in range(ROUNDS * (self._effort > Effort.LINES), -1, -1):
            design = self._candidates.design(terms, rows, self._features[rows])
            model = LogisticRegression(solver="newton-cholesky", tol=1e-3) if binary else Ridge()
            with warnings.catch_warnings(action="ignore"):  # under perfect separation it need not converge
                models.append(model.fit(design, target[rows], sample_weight=weights))
            fitted = _predicted(model, design)
            scores = weights * (target[rows] - (expit(fitted) if binary else fitted))
            if not (further := further_rounds and self._candidates.wanted(terms, rows, scores)):
                break
            terms += further
        return models[0], models[-1], terms, fitted

    def _trees(self, target: Floats, rows: Indices, fitted: Floats, binary: bool) -> Any:
        """Fit boosted trees to the residuals. For probabilities they take one Newton step on the log odds."""
        from sklearn.ensemble import HistGradientBoostingRegressor

        left, weights = target[rows] - (1 - RELEARNED) * fitted, self._weights[rows]
        if binary:
            probabilities = expit(fitted).clip(0.01, 0.99)  # or dividing by the variance gives huge residuals
            variances = probabilities * (1 - probabilities)
            left, weights = (target[rows] - expit(fitted)) / variances, weights * variances
        # Small trees and a quick learning rate, since they only correct a regression.
        trees = HistGradientBoostingRegressor(
            learning_rate=0.15,
            max_iter=int(np.clip(len(rows) // ROWS_PER_TREE, FEWEST_TREES, MOST_TREES)),
            max_leaf_nodes=8,
            min_samples_leaf=20 if binary else 5,
            early_stopping=binary,  # a binary target is noisy, and soon overfitted
            random_state=self._seed % 2**32,
        )
        return trees.fit(self._features[rows], left, sample_weight=weights if np.ptp(weights) else None)


def _calibrated(probabilities: Floats, target: Floats, weights: Floats) -> Floats:
    """Calibrate by isotonic regression, so that a model's error in its tail gives no row a huge weight."""
    from sklearn.isotonic import IsotonicRegression

    shares = IsotonicRegression().fit_transform(probabilities, target, sample_weight=weights)
    return np.where((shares > 0) & (shares < 1), shares, probabilities)


def _predicted(model: Any, design: Floats) -> Floats:
    """A mean, or log odds."""
    return design @ model.coef_.ravel() + model.intercept_
