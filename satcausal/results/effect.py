"""One effect: a record, with one-line calls to its text, figure and report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from satcausal.effects.record import EffectRecord
from satcausal.formats.text import PathLike
from satcausal.report.effect_text import describe_effect
from satcausal.results.result import Result

if TYPE_CHECKING:
    from satcausal.report.picture import Picture


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Effect(EffectRecord):
    """The total effect of a cause on an outcome, or the reasons why it is not identified.

    Attributes
    ----------
    identified
        Whether the graphs and the data determine the effect. If not, `estimate` and `interval` are None,
        `reasons` says why, and `remedies` says what would identify it.
    estimate, interval, estimand
        The effect in the outcome's units or as a risk difference, its 95% confidence interval, and its
        definition in words.
    adjustment, probability, alternatives
        The adjustment set, the probability that it is valid, and the estimates under other plausible sets.
    risk_ratio, odds_ratio, contrasts
        The ratios are for a binary outcome, and the contrasts are for a cause with several levels. Each has
        an `estimate` and an `interval`.
    curve
        For a numeric cause, a DataFrame of `dose`, `mean`, `low` and `high`.
    sensitivity
        How strong a hidden confounder would have to be to explain the estimate away.
    bounds, possible
        The range of an effect that is not identified, if it has one, and the effects within it.

    Examples
    --------
    >>> import satcausal as sc
    >>> graph = sc.Graph("xyz", [("z", "x"), ("z", "y"), ("x", "y")])
    >>> sc.effect(None, "x", "y", graph=graph).adjustment
    ('z',)
    """

    result: Result | None = None  # the result that was passed as `graph`, if one was

    def plot(self, path: PathLike | None = None, *, kind: str = "graph") -> "Picture":
        """Draw the effect's paths and adjustment, or with `kind="curve"` its dose-response curve.

        If `path` is given, the figure is also written there as PNG, SVG or PDF.
        """
        from satcausal.report.effect_figure import effect_picture

        picture = effect_picture(self, self.result.tiers if self.result else (), kind)
        if path is not None:
            picture.save(path)
        return picture

    def methods(self) -> str:
        """A methods paragraph with its references, to be checked and adapted for a paper."""
        from satcausal.report.methods import Methods

        return str(Methods(self.result, [self]))

    def report(self, path: PathLike, *, command: str | Sequence[str] | None = None) -> None:
        """Write one self-contained HTML page. `command` is the code or shell command that reproduces it.

        If the graph came from a result, the page is that result's report with this effect first.
        """
        from satcausal.report.sections import write_effect_report

        if self.result:
            self.result.report(path, command=command, effects=[self])
        else:
            write_effect_report(self, path, command)

    def __str__(self) -> str:
        return describe_effect(self)

    def __repr__(self) -> str:
        return str(self)
