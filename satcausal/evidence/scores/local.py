"""The interface of local scores, and the scores that wrap another score or a user's function."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from satcausal.budget import StopFlag
from satcausal.errors import InputError
from satcausal.evidence.counting import Sets, as_sets
from satcausal.evidence.scores.forms import Form

Scores = NDArray[np.float64]
ScoreFunction = Callable[[str, tuple[str, ...]], float]
LARGEST_SCORE = 1e15  # beyond it, a sum of scores loses whole nats
# Rough effort in nanoseconds; see `LocalScore.work`.
WORK_PER_EDGE = 3  # of adding one parent's prior or cost
USER_FUNCTION_WORK = 200_000.0  # a guess: about one small regression in Python


class Place(NamedTuple):
    """A batch's position among all the sets of its size, which lets a score reuse earlier batches' work."""

    first: int  # the position of its first set
    # `siblings[stems[s], v]` is the position of set s with v in place of its last member, or -1.
    stems: NDArray[np.int32]
    siblings: NDArray[np.int32]
    carried: dict["LocalScore", Any]  # what each score keeps from one batch for the next


class Batch(NamedTuple):
    """Parent sets of one size, in lexicographic order if speed matters, and the children to score."""

    sets: Sets
    children: NDArray[np.int64]
    wanted: NDArray[np.bool_]  # per set and child
    load: Scores  # per set: `LocalScore.load`, which scoring may raise to a better value
    stop: StopFlag  # once it is set, scoring may return early with arbitrary values
    entropy: Scores | None = None  # per set, filled in by a score that has `excess`
    place: Place | None = None

    @classmethod
    def of(
        cls,
        sets: ArrayLike,
        children: ArrayLike,
        wanted: NDArray[np.bool_] | None = None,
        stop: StopFlag | None = None,
    ) -> Self:
        """A batch that is not used for pruning. By default, all families are wanted and it never stops."""
        sets, children = as_sets(sets), np.asarray(children)
        wanted = np.ones((len(sets), len(children)), bool) if wanted is None else wanted
        return cls(
            sets, children, wanted, np.zeros(len(sets)), np.zeros(1, np.uint8) if stop is None else stop
        )


class LocalScore(ABC):
    """A decomposable score, which scores a batch of families at a time. Higher is better.

    A subclass needs `scores` and `work`. The other methods supply upper bounds, which let the search prune:
    neither a parent set nor any superset may score above `top[child] - load[set] * weight[child]`. Here
    `ceiling` gives `top` and `weight`, and `load` gives the rest. For a Gaussian BIC, `top` is the best
    possible fit, `load` the number of parents, and `weight` the penalty for each.
    """

    @abstractmethod
    def scores(self, batch: Batch) -> Scores:
        """A new matrix of scores, with a row per parent set and a column per child.

        Entries where `batch.wanted` is false may hold any value.
        """

    @abstractmethod
    def work(self, parents: int) -> float:
        """The rough effort of one family of this size, in nanoseconds on a nominal machine."""

    def form(self) -> Form | None:
        """The score in terms that compiled code can evaluate. Without one, that code calls `scores`."""
        return None

    def load(self, sets: Sets) -> Scores:
        """Per parent set, its complexity in the upper bound, such as its number of parameters."""
        return np.zeros(len(sets))

    def ceiling(self, children: NDArray[np.int64], parents: int) -> tuple[Scores, Scores]:
        """Per child, the upper bound's `top` and `weight`.

        `parents` is the size of the sets at hand. A bound that is slow to compute can wait for large ones.
        """
        return np.full(len(children), np.inf), np.zeros(len(children))

    def excess(self, sets: Sets, rises: Scores) -> Scores:
        """Per set, a limit on `load * weight`. A superset that reaches it scores better without some member.

        `rises[set, j]` is the entropy that member j adds to the others, plus the margin of the pruning.
        """
        return np.full(len(sets), np.inf)

    def total_ceiling(self, children: NDArray[np.int64]) -> float:
        """An upper bound on the score of any DAG over these variables, if the other columns are constant."""
        return math.inf


class PerEnvironment(LocalScore):
    """A mechanism fitted separately on each of several groups of rows."""

    def __init__(self, parts: Sequence[LocalScore]) -> None:
        self.first, *self.others = parts

    def scores(self, batch: Batch) -> Scores:
        total = self.first.scores(batch)
        for part in self.others:
            total += part.scores(batch._replace(load=part.load(batch.sets)))
        return total

    def work(self, parents: int) -> float:
        return sum(part.work(parents) for part in (self.first, *self.others))

    def form(self) -> Form | None:
        total = self.first.form()
        for part in self.others:
            form = part.form()
            total = total.plus(form) if total and form else None
        return total

    def load(self, sets: Sets) -> Scores:
        return self.first.load(sets)

    def ceiling(self, children: NDArray[np.int64], parents: int) -> tuple[Scores, Scores]:
        top, weight = self.first.ceiling(children, parents)
        return top + sum(part.ceiling(children, parents)[0] for part in self.others), weight


class WithEdgePrior(LocalScore):
    """Another score plus `log_odds[parent, child]` for each edge."""

    def __init__(self, inner: LocalScore, log_odds: Scores) -> None:
        self.inner, self.log_odds = inner, log_odds

    def scores(self, batch: Batch) -> Scores:
        total, log_odds = self.inner.scores(batch), self.log_odds[:, batch.children]
        for parents in batch.sets.T:
            total += log_odds[parents]
        return total

    def work(self, parents: int) -> float:
        return self.inner.work(parents) + WORK_PER_EDGE * parents

    def form(self) -> Form | None:
        form = self.inner.form()
        costs = -self.log_odds if np.ptp(self.log_odds) else -self.log_odds[:1, :1]
        return form and form.plus(Form((), link_costs=costs))

    def load(self, sets: Sets) -> Scores:
        return self.inner.load(sets)

    def ceiling(self, children: NDArray[np.int64], parents: int) -> tuple[Scores, Scores]:
        top, weight = self.inner.ceiling(children, parents)
        return top + self.log_odds[:, children].clip(min=0).sum(axis=0), weight

    def excess(self, sets: Sets, rises: Scores) -> Scores:
        return self.inner.excess(sets, rises + self.log_odds.max(axis=1)[sets])

    def total_ceiling(self, children: NDArray[np.int64]) -> float:
        return self.inner.total_ceiling(children) + float(self.log_odds.clip(min=0).sum())


class OneByOne(LocalScore):
    """A score written in Python for one family at a time."""

    @abstractmethod
    def family(self, child: int, parents: list[int]) -> float: ...

    def scores(self, batch: Batch) -> Scores:
        scores = np.zeros(batch.wanted.shape)
        for index, wanted in enumerate(batch.wanted):
            parents = sorted(batch.sets[index].tolist())
            for column in np.flatnonzero(wanted):
                if batch.stop[0]:
                    return scores
                scores[index, column] = self.family(int(batch.children[column]), parents)
        return scores


class UserScore(OneByOne):
    """The user's `function(child, parents)`, called with names."""

    def __init__(self, function: ScoreFunction, names: Sequence[str]) -> None:
        self.function, self.names = function, names

    def family(self, child: int, parents: list[int]) -> float:
        name, given = self.names[child], tuple(self.names[parent] for parent in parents)
        value = self.function(name, given)
        if not isinstance(value, Real) or not (abs(float(value)) < LARGEST_SCORE or value == -math.inf):
            raise InputError(
                f"The score function returned {value!r} for {name!r} with parents {list(given)}. "
                "Return a number of size below 1e15, or minus infinity to rule the family out."
            )
        return float(value)

    def work(self, parents: int) -> float:
        return USER_FUNCTION_WORK


class Flat(LocalScore):
    """Zero for every family: the score of a variable that the data say nothing about."""

    def scores(self, batch: Batch) -> Scores:
        return np.zeros(batch.wanted.shape)

    def form(self) -> Form | None:
        return Form(())

    def work(self, parents: int) -> float:
        return 1.0
