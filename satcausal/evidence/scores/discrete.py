"""Scores of categorical columns. Each is a sum over the family's cells less a sum over the parents' cells."""

import math
from abc import abstractmethod
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, xlogy

from satcausal.compiled import jit
from satcausal.evidence.counting import Counts, Sets
from satcausal.evidence.kernels.bit_sums import TermTables, sum_tables
from satcausal.evidence.kernels.count_fits import CellTerms
from satcausal.evidence.kernels.rows import refine, workspace
from satcausal.evidence.kernels.sparse_bits import MOST_LEVELS, Bits, bits_of
from satcausal.evidence.kernels.terms import cell_terms, n_log_n_terms
from satcausal.evidence.scores.forms import CountFit, Form
from satcausal.evidence.scores.local import Batch, LocalScore, Scores
from satcausal.evidence.scores.shared_tables import SharedTables
from satcausal.threads import on_all_cores, spans

# Rough effort in nanoseconds; see `LocalScore.work`.
WORK_PER_ROW = 10.0  # of counting one table row by row
WORK_PER_WORD, WORK_PER_CELL = 0.05, 2  # of counting one level by bit vectors, and of looking up its term
WORK_PER_DIRICHLET = 200.0  # of the Bayesian score of one family, besides the counting
ROWS_PER_CELL = 4  # the effort assumes at least this many, since cells of one row cost nothing
LARGEST_POWER = 40  # estimates of a table's size count no more parents, so that they cannot overflow

FEW_ROW_VISITS, FEW_TABLES = 100_000, 8  # a smaller batch does not repay setting up the bit vectors
ROW_VISITS_PER_TASK = 10**7  # a thread's task takes about 0.1 s, so a stop is noticed soon
# Terms are tabulated for small counts: at least this many counts, and otherwise up to this many entries,
# which fill 1 MB of cache. Larger counts are computed as they occur.
MIN_TABULATED, TABLE_ENTRIES = 64, 1 << 17
TIGHT_BOUND_PARENTS = 3  # the bound from the best fit is computed only for larger sets, where it repays that
EXACT_REGRETS = 300  # beyond this many rows, the asymptotic series of the regret is good to ten digits


def configurations(levels: NDArray[np.int64], exclusive: NDArray[np.bool_], sets: Sets) -> Scores:
    """Per set, the number of possible joint values. At most one `exclusive` (intervention) column is on."""
    sizes, factors = np.ones(len(sets)), np.where(exclusive, 1.0, levels)
    for column in sets.T:
        sizes *= factors[column]
    return sizes * (1 + exclusive[sets].sum(axis=1)) if exclusive.any() else sizes


@jit
def _subtract(joint: NDArray, parents: NDArray, kind: NDArray) -> None:
    """Subtract from each family's sum the parents' part for its child's `kind` of arity."""
    for index in range(len(joint)):
        for at in range(len(kind)):
            joint[index, at] -= parents[index, kind[at]]


class DiscreteScore(LocalScore):
    """The sum of n ln n, or of a Dirichlet term, over the family's cells, less the `parent_part`."""

    def __init__(self, counts: Counts, exclusive: NDArray[np.bool_]) -> None:
        self.counts, self.exclusive = counts, exclusive
        self.arities, self.arity_of = np.unique(counts.levels, return_inverse=True)

    def cell_priors(self, table_sizes: Scores) -> Scores:
        """The Dirichlet prior count of each cell in tables of these sizes; 0 stands for n ln n."""
        return np.zeros_like(table_sizes)

    @cached_property
    def own_terms(self) -> Scores:
        """`[term, n]`: further terms to sum over the cells of the parents' table."""
        return np.empty((0, self.counts.rows + 1))

    @abstractmethod
    def parent_part(self, batch: Batch, sizes: Scores, own: Scores) -> Scores:
        """`[set, arity of the child]`: what to subtract. `own` holds the main sum, then the `own_terms`."""

    def scores(self, batch: Batch) -> Scores:
        sizes = configurations(self.counts.levels, self.exclusive, batch.sets)
        if batch.place is None:
            joint, own = self._count(batch, sizes)
        else:
            tables = batch.place.carried.setdefault(self, SharedTables())
            joint, own = self._count(batch._replace(wanted=tables.claim(batch, batch.place)), sizes)
            tables.exchange(batch.place, joint)
        _subtract(
            joint, np.ascontiguousarray(self.parent_part(batch, sizes, own)), self.arity_of[batch.children]
        )
        return joint

    def _count(self, batch: Batch, sizes: Scores) -> tuple[Scores, Scores]:
        """The sums over each family's table and over each set's own, by the cheaper way of counting."""
        joint, own = np.zeros(batch.wanted.shape), np.zeros((len(sizes), 1 + len(self.own_terms)))
        few = batch.wanted.size * self.counts.rows < FEW_ROW_VISITS or batch.wanted.size < FEW_TABLES
        if (
            few
            or not batch.sets.size
            or self._bit_work(batch.sets.shape[1]) > WORK_PER_ROW * self.counts.rows
        ):
            step = 1 + ROW_VISITS_PER_TASK // (self.counts.rows * len(batch.children))
            pieces = [slice(start, start + step) for start in range(0, len(sizes), step)]
            on_all_cores(lambda at: self._by_rows(batch, at, sizes[at], joint[at], own[at]), pieces)
            return joint, own
        bits, terms = self.bits, self._terms(sizes, batch.wanted.size)

        def by_bits(at: slice) -> None:
            mine = terms._replace(kind_of_set=terms.kind_of_set[at])
            sum_tables(
                bits, mine, batch.sets[at], batch.children, batch.wanted[at], joint[at], own[at], batch.stop
            )

        on_all_cores(by_bits, spans(len(sizes), ROW_VISITS_PER_TASK // self.counts.rows))
        return joint, own

    def _by_rows(self, batch: Batch, at: slice, sizes: Scores, joint: Scores, own: Scores) -> None:
        if batch.stop[0]:
            return
        sets, (index, place) = batch.sets[at], np.nonzero(batch.wanted[at])
        children = batch.children[place]
        families = np.column_stack([sets[index], children])
        joint[index, place] = self._main_sums(families, sizes[index] * self.counts.levels[children])
        own[:, 0] = self._main_sums(sets, sizes)
        if len(self.own_terms):
            own[:, 1:] = self.counts.sums(sets, self.own_terms).T

    def _main_sums(self, sets: NDArray, sizes: Scores) -> Scores:
        priors = self.cell_priors(sizes)
        return self.counts.dirichlet(sets, priors) if priors.any() else self.counts.n_log_n(sets)

    @cached_property
    def bits(self) -> Bits:
        return bits_of(self.counts.codes, self.counts.levels)

    def _terms(self, sizes: Scores, families: int) -> TermTables:
        """Look-up tables of the cell terms that parent sets with these numbers of joint values need."""
        kinds, kind_of_set = np.unique(sizes, return_inverse=True)
        arity_of_level = np.append(np.repeat(self.counts.levels, self.counts.levels), 1)
        priors, table_of = np.unique(self.cell_priors(kinds[:, None] * arity_of_level), return_inverse=True)
        small = min(self.counts.rows, max(MIN_TABULATED, min(TABLE_ENTRIES, families) // len(priors)))
        tables = cell_terms(small, priors)
        return TermTables(kind_of_set, table_of.reshape(len(kinds), -1), priors, tables, self.own_terms)

    def _form(self, terms: CellTerms, regrets: Scores | None = None) -> Form | None:
        if self.arities[-1] > MOST_LEVELS:
            return None
        fit = CountFit(self.bits, self.counts.rows, self.exclusive, terms, regrets)
        return Form((fit,))

    def _bit_work(self, parents: int) -> float:
        """The effort of one table by bit vectors: the words of its cells, and a look-up a level and cell."""
        rows, levels = self.counts.rows, float(self.counts.levels.mean())
        if self.arities[-1] > MOST_LEVELS:
            return math.inf
        cells = min(levels ** min(parents, LARGEST_POWER), rows / ROWS_PER_CELL)
        words = min(rows, cells * rows / 64)
        return levels * (WORK_PER_WORD * words + WORK_PER_CELL * cells)

    def work(self, parents: int) -> float:
        """One table serves each of its variables as the child."""
        return min(self._bit_work(parents), WORK_PER_ROW * self.counts.rows) / (parents + 1)

    def ceiling(self, children: NDArray[np.int64], parents: int) -> tuple[Scores, Scores]:
        """Every score here is at most the log-likelihood, which is highest with all columns as parents."""
        top = self._best_fit[children] if parents > TIGHT_BOUND_PARENTS else np.zeros(len(children))
        return top, np.zeros(len(children))

    def total_ceiling(self, children: NDArray[np.int64]) -> float:
        """The log-likelihood of a complete graph."""
        repeats = np.bincount(self.counts.cells(children.tolist())[0])
        return float(xlogy(repeats, repeats / self.counts.rows).sum())

    @cached_property
    def _best_fit(self) -> Scores:
        """Per column, its log-likelihood given all the others, from partitions by prefixes and suffixes."""
        counts, terms, space = self.counts, n_log_n_terms(self.counts.rows), workspace(self.counts.rows)

        def joined(left: tuple[NDArray, int], right: tuple[NDArray, int]) -> tuple[NDArray, int]:
            cell = np.empty(counts.rows, np.int32)
            return cell, refine(*left, *right, cell, space)

        columns = list(zip(counts.codes, counts.levels.tolist(), strict=True))
        before = [counts.cells([])]
        for column in columns:
            before.append(joined(before[-1], column))
        everything, after, fits = terms[np.bincount(before.pop()[0])].sum(), before[0], []
        for column in reversed(columns):
            fits.append(everything - terms[np.bincount(joined(before.pop(), after)[0])].sum())
            after = joined(after, column)
        return np.array(fits[::-1])


class Likelihood(DiscreteScore):
    """The maximised log-likelihood less `penalty` per free parameter, as in BIC.

    The upper bound is that of de Campos and Ji (2011), tightened by the best possible fit.
    """

    def __init__(self, counts: Counts, exclusive: NDArray[np.bool_], penalty: float) -> None:
        super().__init__(counts, exclusive)
        self.penalty = penalty

    def form(self) -> Form | None:
        return self._form(CellTerms(penalty=float(self.penalty)))

    def parent_part(self, batch: Batch, sizes: Scores, own: Scores) -> Scores:
        if batch.entropy is not None:
            batch.entropy[:] = -own[:, 0]
        return own + self.penalty * sizes[:, None] * (self.arities - 1)

    def load(self, sets: Sets) -> Scores:
        return configurations(self.counts.levels, self.exclusive, sets)

    def ceiling(self, children: NDArray[np.int64], parents: int) -> tuple[Scores, Scores]:
        return super().ceiling(children, parents)[0], self.penalty * (self.counts.levels[children] - 1.0)

    def excess(self, sets: Sets, rises: Scores) -> Scores:
        """A parent adds no more to the fit than to the entropy, and 1 - 1 / arity of the penalty is its own.

        This is the entropy bound of de Campos, Scanagatta, Corani and Zaffalon (2018).
        """
        share = np.where(self.exclusive, 0.0, 1 - 1 / self.counts.levels)[sets]
        rises = np.maximum(rises, 0)
        return np.divide(rises, share, out=np.full(sets.shape, np.inf), where=share > 0).min(axis=1)


class Bdeu(DiscreteScore):
    """BDeu (Buntine 1991). Each observed parent value costs at least ln(arity) (de Campos and Ji 2011)."""

    def __init__(self, counts: Counts, exclusive: NDArray[np.bool_], ess: float) -> None:
        super().__init__(counts, exclusive)
        self.ess = ess

    def form(self) -> Form | None:
        return self._form(CellTerms(table_prior=float(self.ess)))

    def cell_priors(self, table_sizes: Scores) -> Scores:
        return self.ess / table_sizes

    @cached_property
    def own_terms(self) -> Scores:
        return np.ones((1, self.counts.rows + 1))

    def parent_part(self, batch: Batch, sizes: Scores, own: Scores) -> Scores:
        batch.load[:] = own[:, 1]
        return own[:, :1].repeat(len(self.arities), axis=1)

    def work(self, parents: int) -> float:
        """The effort goes into large parent sets, where few children are left to share a table."""
        return (parents + 1) * super().work(parents) + WORK_PER_DIRICHLET

    def ceiling(self, children: NDArray[np.int64], parents: int) -> tuple[Scores, Scores]:
        return np.zeros(len(children)), np.log(self.counts.levels[children])


class QuotientDirichlet(Bdeu):
    """The log marginal likelihood of the family's table less that of the parents', so equivalent DAGs tie.

    A table of q cells has the equivalent sample size `ess` q^`growth`, and pays `size_penalty` q². A growth
    of 0 gives BDeu, and one of 1 the quotient score of Suzuki (2017).

    The upper bounds are for a child of r values whose parents have m observed cells. Under one sample size,
    the family's, the quotient is BDeu: at most -m ln r, and at most the log-likelihood. The parents' own size
    is r^`growth` times smaller. That adds at most m `growth` ln r, because the log marginal likelihood of a
    table has a slope below m in the log of the sample size.
    """

    def __init__(
        self, counts: Counts, exclusive: NDArray[np.bool_], ess: float, growth: float, size_penalty: float
    ) -> None:
        super().__init__(counts, exclusive, ess)
        self.growth, self.size_penalty = growth, size_penalty

    def form(self) -> Form | None:
        return self._form(CellTerms(self.ess, growth=self.growth, size_penalty=self.size_penalty))

    def cell_priors(self, table_sizes: Scores) -> Scores:
        return self.ess * table_sizes ** (self.growth - 1)

    def _by_size(self, table_sizes: Scores) -> Scores:
        """The terms of a table's score that depend only on its number of cells."""
        prior = self.ess * table_sizes**self.growth
        return gammaln(prior) - gammaln(prior + self.counts.rows) - self.size_penalty * table_sizes**2

    def parent_part(self, batch: Batch, sizes: Scores, own: Scores) -> Scores:
        # The upper bound multiplies the load by r² - 1, so a cell's share of it is least for the largest r.
        arity = max(self.arities[-1], 2)
        per_cell = (1 - self.growth) * math.log(arity) / (arity**2 - 1)
        batch.load[:] = self.size_penalty * sizes**2 + per_cell * own[:, 1]
        distinct, at = np.unique(sizes, return_inverse=True)
        change = self._by_size(distinct[:, None]) - self._by_size(np.outer(distinct, self.arities))
        return own[:, :1] + change[at]

    def load(self, sets: Sets) -> Scores:
        return self.size_penalty * configurations(self.counts.levels, self.exclusive, sets) ** 2

    def ceiling(self, children: NDArray[np.int64], parents: int) -> tuple[Scores, Scores]:
        return np.zeros(len(children)), self.counts.levels[children].astype(np.float64) ** 2 - 1

    def total_ceiling(self, children: NDArray[np.int64]) -> float:
        """In this weighted mean of a family's two upper bounds, m cancels."""
        return (1 - self.growth) * super().total_ceiling(children)


class K2(DiscreteScore):
    """Cooper and Herskovits (1992): one prior count in every cell."""

    def form(self) -> Form | None:
        return self._form(CellTerms(cell_prior=1.0))

    def cell_priors(self, table_sizes: Scores) -> Scores:
        return np.ones_like(table_sizes)

    @cached_property
    def own_terms(self) -> Scores:
        return cell_terms(self.counts.rows, self.arities.astype(float))

    def parent_part(self, batch: Batch, sizes: Scores, own: Scores) -> Scores:
        return own[:, 1:]


class Fnml(DiscreteScore):
    """Factorised normalised maximum likelihood: Silander, Roos, Kontkanen and Myllymäki (2008)."""

    def form(self) -> Form | None:
        return self._form(CellTerms(), regrets=self.own_terms)

    @cached_property
    def own_terms(self) -> Scores:
        return multinomial_regrets(self.counts.rows, self.arities.tolist())

    def parent_part(self, batch: Batch, sizes: Scores, own: Scores) -> Scores:
        return own[:, :1] + own[:, 1:]


def multinomial_regrets(rows: int, arities: list[int], exact_to: int = EXACT_REGRETS) -> Scores:
    """`[arity, n]`: ln C(n, arity), by the recurrence of Kontkanen and Myllymäki (2007).

    Past `exact_to` rows, C(n, 2) comes from its asymptotic series, whose coefficients stand below.
    """
    n = np.arange(rows + 1.0)
    large = np.maximum(n, exact_to)
    root = np.sqrt(math.pi * large / 2)
    binary = root * (1 + 1 / (12 * large) + 1 / (288 * large**2) - 139 / (51840 * large**3))
    binary += 2 / 3 - 4 / (135 * large) + 8 / (2835 * large**2)
    small = n[: exact_to + 1]
    log_mode = xlogy(small, small) - gammaln(small + 1)
    for size in range(len(small)):
        binary[size] = np.exp(log_mode[: size + 1] + log_mode[size::-1] - log_mode[size]).sum()
    regrets, regret, ratio = [], np.zeros(rows + 1), binary
    for arity in range(1, max(arities) + 1):
        if arity in arities:
            regrets.append(regret)
        regret, ratio = regret + np.log(ratio), 1 + n / arity / ratio
    return np.array(regrets)
