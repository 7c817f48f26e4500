"""Whether each cause raises or lowers its effect. A non-monotone effect has no sign."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from satcausal.arrays import Floats
from satcausal.data.table import Table
from satcausal.evidence.reading.columns import mean_normal_scores
from satcausal.evidence.reading.record import BEND, INTERACTION, Term
from satcausal.graphs.graph import Graph

ROWS_FOR_SIGNS = 20_000  # a link that needs more to show its sign is too weak to matter
CLEAR_SIGN = 2.0  # standard errors; a link with less is too weak for a sign
# A cause is cut into bands at these normal scores. The outer bands are small, since an effect may reverse
# only in a tail.
BAND_ENDS = (-2.0, -1.3, -0.65, 0.0, 0.65, 1.3, 2.0)
FEWEST_IN_BAND = 5  # rows. The mean of a smaller band is too noisy to compare.
FALSE_TURNS = 0.01  # the family-wise error rate for calling a monotone effect non-monotone
OUTER_SHARE = 0.25  # of the rows, at each end of a cause that interacts with another
RIDGE = 1e-9  # keeps columns that repeat each other from making a singular matrix


def arrow_signs(
    table: Table, graph: Graph, summary: Graph, terms: Sequence[Term]
) -> Iterator[tuple[tuple[str, str], int]]:
    """For each arrow between ordered columns, 1 or -1 if it is clear given the target's other parents."""
    position = {name: at for at, name in enumerate(table.names)}
    is_open = {frozenset(edge[:2]) for edge in summary.edges if edge.kind == "---"}
    triples = [set(term.variables) for term in terms if term.kind == INTERACTION]
    bent = [set(term.variables) for term in terms if term.kind == BEND]
    for child in filter(position.__contains__, graph.nodes):
        parents = [name for name in graph.parents(child) if name in position]
        if not parents or not _is_ordered(table, position[child]):
            continue
        family = _Family(table, [position[name] for name in (*parents, child)])
        for at, (name, slope) in enumerate(zip(parents, family.slopes(), strict=True)):
            if not _is_ordered(table, position[name]) or abs(slope) <= CLEAR_SIGN:
                continue
            sign = int(np.sign(slope))
            partners = [other for other, own in enumerate(parents) if {name, own, child} in triples]
            bends = {name, child} in bent
            turns = family.turns(at, len(parents), sign, bends)
            turns |= frozenset((name, child)) in is_open and family.turns(len(parents), at, sign, bends=False)
            if not turns and not any(family.reverses(at, other, sign) for other in partners):
                yield (name, child), sign


def _is_ordered(table: Table, at: int) -> bool:
    return len(table.levels[at] or ()) <= 2 or at in table.ordinal


class _Family:
    """The columns of the parents and then the child, on complete rows where it was not intervened on."""

    def __init__(self, table: Table, columns: list[int]) -> None:
        self.table, self.columns = table, columns
        self.lines: list[Floats] = []  # per column, its linear features as `[row, feature]`
        self.bands: list[Floats] = []  # per column, an indicator for each band or category
        if table.values is None:
            return
        acted_on = [each.rows for each in table.environments if columns[-1] in each.intervened]
        kept = np.setdiff1d(np.arange(table.rows), np.concatenate([[], *acted_on])).astype(np.intp)
        values = table.values[np.ix_(kept[:: 1 + len(kept) // ROWS_FOR_SIGNS], np.array(columns))]
        for at, own in zip(columns, values[~np.isnan(values).any(axis=1)].T, strict=True):
            scores = mean_normal_scores(own)
            self.bands.append(_indicators(own if table.levels[at] else np.digitize(scores, BAND_ENDS)))
            self.lines.append(scores[:, None] if _is_ordered(table, at) else self.bands[-1][:, 1:])

    def slopes(self, rows: NDArray[np.bool_] | slice = slice(None)) -> Floats:
        """Each parent's z statistic when the child is regressed on all the parents."""
        if self.table.covariance is not None:
            return _slopes(self.table.covariance[np.ix_(self.columns, self.columns)], self.table.rows)[:-1]
        points = np.hstack(self.lines)[rows]
        if len(points) <= points.shape[1] + 1:
            return np.zeros(len(self.columns) - 1)
        first = np.cumsum([0, *(each.shape[1] for each in self.lines[:-2])])
        return np.asarray(_slopes(np.cov(points.T), len(points))[first])

    def turns(self, cause: int, effect: int, sign: int, bends: bool) -> bool:
        """Whether the effect moves against the sign between two bands of the cause, given the other columns.

        `bends` says that the model already found this effect nonlinear. Less evidence is then needed.
        """
        if not self.bands or self.bands[cause].shape[1] < 3:
            return False
        rest = [at for at in range(len(self.columns)) if at not in (cause, effect)]
        lines = [self.lines[at] for at in rest if self.table.levels[self.columns[at]] is None]
        design = np.hstack([self.bands[cause], *(self.bands[at] for at in rest), *lines])
        rows, width = design.shape
        if rows <= 2 * width:
            return False
        weights = np.linalg.pinv(design.T @ design, rcond=RIDGE, hermitian=True) @ design.T
        fitted = weights @ self.lines[effect][:, 0]
        squares = (self.lines[effect][:, 0] - design @ fitted) ** 2 * rows / (rows - width)
        filled = np.flatnonzero(self.bands[cause].sum(axis=0) >= FEWEST_IN_BAND)
        lower, higher = (filled[each] for each in np.triu_indices(len(filled), 1))
        # A sandwich covariance, since the variance may differ between bands. The floor on the squared
        # residuals keeps a small band from understating its own.
        own = weights[: self.bands[cause].shape[1]]
        covariance = own * np.maximum(squares, squares.mean() / 2) @ own.T
        variances = covariance[lower, lower] + covariance[higher, higher] - 2 * covariance[lower, higher]
        against = sign * (fitted[lower] - fitted[higher]) / np.sqrt(variances.clip(RIDGE))
        return bool((against > (CLEAR_SIGN if bends else -ndtri(FALSE_TURNS / max(len(lower), 1)))).any())

    def reverses(self, cause: int, partner: int, sign: int) -> bool:
        """Whether the slope clearly has the other sign in one tail or category of an interacting partner."""
        groups = list(self.bands[partner].T > 0)
        if self.table.levels[self.columns[partner]] is None:
            scores = self.lines[partner][:, 0]
            low, high = np.quantile(scores, [OUTER_SHARE, 1 - OUTER_SHARE])
            groups = [scores <= low, scores >= high]
        return any(sign * self.slopes(rows)[cause] < -CLEAR_SIGN for rows in groups)


def _indicators(codes: NDArray) -> Floats:
    return np.asarray(codes[:, None] == np.unique(codes), dtype=np.float64)


def _slopes(covariance: Floats, rows: int) -> Floats:
    """The z statistic of each feature's partial correlation with the last feature."""
    scale = np.sqrt(np.where(covariance.diagonal() > 0, covariance.diagonal(), 1))
    precision = np.linalg.inv(covariance / np.outer(scale, scale) + RIDGE * np.eye(len(scale)))
    return np.asarray(-precision[-1] / np.sqrt(precision.diagonal() * precision[-1, -1]) * np.sqrt(rows))
