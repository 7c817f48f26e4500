"""Turn the local scores of a table into one `Scorer`, for compiled searches and samplers."""

import ctypes
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from satcausal.arrays import Floats
from satcausal.budget import StopFlag
from satcausal.compiled import STOWED_WORDS, address_of
from satcausal.evidence.kernels.count_fits import CountParts, count_fit
from satcausal.evidence.kernels.fits import ADDITIONS, IN_PYTHON, REMOVALS, SIGNATURE, nothing, stow_state
from satcausal.evidence.kernels.regression_fits import RegressionParts, regression_fit
from satcausal.evidence.kernels.scorer import CHILD, PART, Scorer
from satcausal.evidence.kernels.sparse_bits import Bits
from satcausal.evidence.kernels.terms import n_log_n_terms
from satcausal.evidence.scores.forms import CountFit, Form, RegressionFit
from satcausal.evidence.scores.local import Batch, LocalScore
from satcausal.evidence.terms.fit import term_fit
from satcausal.evidence.terms.gains import TermGains

MOST_FEATURES = 256  # in one family. It sizes the scratch space; no search gets near it.
REMEMBERED_TERMS = 1 << 14  # slots in the cache of Dirichlet terms, which fits a core's L2 cache
REMEMBERED_FAMILIES = 1 << 21  # cached for a score in Python: about 300 MB
REGRESSION, COUNTS, PYTHON, TERMS = range(4)  # the kinds of fit; each model of terms is one from `TERMS` on


class FamilyScorer:
    """Makes a `Scorer` for each thread. It owns their memory, and so must outlive them.

    Once `stop` is set, a score in Python gives minus infinity for new additions. If such a score fails,
    `stop` is set, and `check` raises the error.
    """

    def __init__(
        self,
        local_scores: Sequence[LocalScore],
        allowed: NDArray[np.bool_],
        most_parents: NDArray[np.int64],
        link_costs: Floats | None = None,
    ) -> None:
        """Matrices are `[parent, child]`. `link_costs` come on top of the score's own."""
        self.stop: StopFlag = np.zeros(1, np.uint8)
        self._local_scores, self._size = local_scores, len(local_scores)
        self.allowed = np.ascontiguousarray(allowed.T)  # [child, parent]
        self._children = np.zeros(self._size, CHILD)
        self._children["most_parents"] = most_parents
        self._fits: dict[int, list] = {REGRESSION: [], COUNTS: []}
        self._term_models: list[TermGains] = []
        parts: list[tuple[int, int]] = []
        forms = {local: self._register(local.form()) for local in dict.fromkeys(local_scores)}
        for child, local in enumerate(local_scores):
            (form, own_parts), own = forms[local], self._children[child]
            own["first_part"], own["end_part"] = len(parts), len(parts) + len(own_parts)
            parts += own_parts
            own["alone"] = form.alone[min(child, len(form.alone) - 1)]
        self._link_costs = self._costs_by_child([forms[local][0] for local in local_scores], link_costs)
        self._kinds, self._parts = np.array([kind for kind, _ in parts]), np.zeros(len(parts), PART)
        self._parts["part"] = [part for _, part in parts]
        self._regressions = _regressions(self._fits[REGRESSION]) if self._fits[REGRESSION] else None
        self._counts = _counts(self._fits[COUNTS]) if self._fits[COUNTS] else None
        self._stowed: list[tuple] = []  # keeps alive what compiled code knows only by address
        self._remembered: dict[tuple[int, ...], float] = {}
        self._error: BaseException | None = None
        self._callback = IN_PYTHON(self._answer)

    @property
    def is_compiled(self) -> bool:
        """Whether no call goes back to Python, so that threads run side by side."""
        return not (self._kinds == PYTHON).any()

    @property
    def is_additive(self) -> bool:
        """Whether the score is a regression without interactions, so that parents can be found one by one."""
        return bool((self._kinds == REGRESSION).all())

    def compiled(self) -> Scorer:
        """A `Scorer` with scratch space of its own."""
        parts = self._parts.copy()
        parts["fit"] = ctypes.cast(self._callback, ctypes.c_void_p).value
        if self._regressions:
            self._attach(parts, REGRESSION, regression_fit, _with_regression_space(self._regressions))
        if self._counts:
            self._attach(parts, COUNTS, count_fit, _with_counting_space(self._counts))
        for kind, model in enumerate(self._term_models, TERMS):
            self._attach(parts, kind, term_fit, model.search_workspace())
        return Scorer(self._children, parts, self.allowed, self._link_costs, np.empty(self._size, np.int32))

    def _attach(self, parts: NDArray, kind: int, fit: object, state: tuple) -> None:
        """Point the parts of this `kind` at the compiled function `fit` and its `state`."""
        memory = np.empty(STOWED_WORDS, np.int64)
        stow_state(state, memory)
        self._stowed.append((state, memory))
        parts["fit"][self._kinds == kind] = address_of(fit, SIGNATURE)
        parts["state"][self._kinds == kind] = memory.ctypes.data

    def check(self) -> None:
        """Raise the error, if any, that a score in Python met inside compiled code."""
        if self._error is not None:
            error, self._error = self._error, None
            raise error

    def _register(self, form: Form | None) -> tuple[Form, list[tuple[int, int]]]:
        """Add the form's fits. Return it, and each part's kind and number.

        A score with no form, or with a different layout from the earlier ones, is called in Python.
        """
        if form is None:
            return Form(()), [(PYTHON, 0)]
        kind = COUNTS if form.fits and isinstance(form.fits[0], CountFit) else REGRESSION
        listed = self._fits[kind]
        if len({_layout(fit) for fit in [*listed[:1], *form.fits]}) > 1:
            return Form(()), [(PYTHON, 0)]
        parts = [(kind, len(listed) + at) for at in range(len(form.fits))]
        parts += [(TERMS + len(self._term_models) + at, 0) for at in range(len(form.term_models))]
        listed += form.fits
        self._term_models += form.term_models
        return form, parts

    def _costs_by_child(self, forms: list[Form], further: Floats | None) -> Floats:
        """`[child, parent]`: the link costs. If all are equal, one row is returned, to save memory."""
        caused = [forms[child].link_costs for child in np.flatnonzero(self.allowed.any(axis=1))]
        if further is None and all(costs.size == 1 and costs == caused[0] for costs in caused):
            return np.full((1, self._size), caused[0].item() if caused else 0.0)
        matrix = np.zeros((self._size,) * 2) if further is None else np.array(further.T, order="C")
        for child, form in enumerate(forms):
            matrix[child] += form.link_costs[:, min(child, form.link_costs.shape[1] - 1)]
        return matrix

    def _answer(self, *arguments: Any) -> float:
        """The function that `kernels.fits` describes, for a score in Python."""
        _state, job, _part, child, parents_at, count, _floor, gains_at, _size = arguments
        if job == REMOVALS:
            return 0.0
        try:
            parents = list((ctypes.c_int32 * count).from_address(parents_at))
            own = self._scores(child, [parents], np.zeros(1, np.uint8))[0]
            if job == ADDITIONS:
                gains = np.ctypeslib.as_array((ctypes.c_double * self._size).from_address(gains_at))
                others = np.flatnonzero(gains > -np.inf)
                gains[others] += (
                    self._scores(child, [[*parents, v] for v in others.tolist()], self.stop) - own
                )
            return float(own)
        except BaseException as error:  # it cannot pass through compiled code
            self._error, self.stop[0] = self._error or error, 1
            return -math.inf

    def _scores(self, child: int, sets: list[list[int]], stop: StopFlag) -> Floats:
        """The child's scores in Python, through the cache. After a stop, new ones are minus infinity."""
        keys = [(child, *sorted(parents)) for parents in sets]
        scores = np.array([self._remembered.get(key, np.nan) for key in keys])
        new = np.flatnonzero(np.isnan(scores)).tolist()
        if new and not stop[0] and not self._error:
            batch = Batch.of([sets[at] for at in new], [child], stop=stop)
            found = self._local_scores[child].scores(batch)[:, 0]
            if not stop[0]:
                if len(self._remembered) > REMEMBERED_FAMILIES:
                    self._remembered = {}
                scores[new] = found
                self._remembered.update(zip([keys[at] for at in new], found.tolist(), strict=True))
        return np.where(np.isnan(scores), -np.inf, scores)


def _layout(fit: RegressionFit | CountFit) -> tuple:
    """A key that must be equal for all the parts of one `Scorer`."""
    if isinstance(fit, CountFit):
        return fit.bits.first_level.tobytes(), fit.terms, fit.regrets is None
    return fit.first_feature.tobytes(), fit.growth, fit.squares


def _joined(arrays: list[NDArray], axis: int = 0) -> NDArray:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis)


def _regressions(fits: list[RegressionFit]) -> RegressionParts:
    return RegressionParts(
        np.require(_joined([fit.moments.matrix[None] for fit in fits]), np.float64, ["C", "W"]),
        np.array(fits[0].first_feature, np.int64),
        np.array([fit.weights for fit in fits]),
        np.array([fit.by_size for fit in fits]),
        fits[0].growth,
        fits[0].squares,
    )


def _with_regression_space(fits: RegressionParts) -> RegressionParts:
    features = fits.matrices.shape[1]
    most = min(features, MOST_FEATURES)
    left = np.empty((most + 1, features))
    left[0] = 1
    return fits._replace(
        columns=np.empty(most, np.int64),
        work=np.empty((most + 1, most + 1)),
        factor=np.empty((most, features)),
        left=left,
        factored=np.full(most + 1, -1),
    )


def _counts(fits: list[CountFit]) -> CountParts:
    """Join the samples' bit vectors into one `CountParts`."""
    largest, regrets = max(fits, key=lambda fit: fit.rows), nothing(2)
    if largest.regrets is not None:
        arities = np.unique(np.diff(largest.bits.first_level))
        regrets = np.zeros((arities[-1] + 1, largest.rows + 1))
        regrets[arities] = largest.regrets
    bits = Bits(
        _joined([fit.bits.by_level for fit in fits], axis=1),
        _joined([fit.bits.by_block for fit in fits], axis=1),
        largest.bits.first_level,
        _joined([fit.bits.all_rows for fit in fits]),
    )
    first_word = np.cumsum([0, *(len(fit.bits.all_rows) for fit in fits)])
    terms = n_log_n_terms(max(largest.rows, 1))
    rows = np.array([fit.rows for fit in fits], np.int64)
    return CountParts(bits, first_word, rows, np.array(largest.exclusive), largest.terms, terms, regrets)


def _with_counting_space(fits: CountParts) -> CountParts:
    rows, levels = len(fits.n_log_n), len(fits.bits.by_level)
    return fits._replace(
        lists=np.empty((2 * rows + 2, 2), np.int64),  # the cells, and as much again to split them
        edges=np.empty(rows + 4, np.int64),  # a cell has two rows or more, so this too has room for a split
        blocks=np.empty(len(fits.bits.by_block), np.int64),
        counts=np.zeros((2, levels), np.int64),
        by_level=np.zeros((3, levels)),
        remembered=np.zeros((REMEMBERED_TERMS, 3)),
    )
