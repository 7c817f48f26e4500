"""The result of any method: a record, with one-line calls to storage and reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from satcausal.formats.text import PathLike
from satcausal.records.record import Record
from satcausal.report import text

if TYPE_CHECKING:
    import pandas as pd

    from satcausal.effects.record import EffectRecord
    from satcausal.evidence.independence.hsic import Dependence
    from satcausal.records.check import ModelCheck
    from satcausal.report.page import Section
    from satcausal.report.picture import Picture


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Result(Record):
    """A graph and what is known about it. The exact methods return the subclass `ExactResult`.

    Results can be pickled, and shared between threads.

    Examples
    --------
    >>> import satcausal as sc
    >>> data = sc.example()[["Smoking", "Pollution", "Inflammation"]]
    >>> print(sc.pc(data).summary)
    Smoking --> Inflammation
    Pollution --> Inflammation
    """

    # A subclass changes its output by overriding this, `findings`, `heading`, `_picture` or `_sections`.
    _assumptions: ClassVar[tuple[str, ...]] = ()

    @property
    def residuals(self) -> "pd.DataFrame":
        """Each variable minus its fitted value, on the rows with no intervention."""
        return self._check().residuals

    @property
    def model_check(self) -> "Dependence":
        """The dHSIC test of the residuals. A small `pvalue` speaks against the model. NaN means untested."""
        return self._check().dependence

    def _check(self) -> "ModelCheck":
        if self.check is None:
            raise AttributeError(f"This result of {self.method} holds no residuals.")
        return self.check

    def save(self, path: PathLike, *, margin: float | None = None) -> None:
        """Write JSON that `satcausal.load` reads. It holds the tests or scores, but no row of the data.

        A score that depends only on correlations is stored as the correlation matrix. Any other score over
        more than 13 variables is stored in part: the file holds sampled graphs and, if the optimum is proven,
        enough scores to give exact margins up to `margin` nats (5 by default).
        """
        from satcausal.storage.saving import save

        save(self, path, margin)

    def plot(self, path: PathLike | None = None, *, kind: str = "graph") -> "Picture":
        """A matplotlib figure, also written as PNG, SVG or PDF if a path is given.

        `kind` is "graph" for the summary, "ancestors" for the margins, or "history" for bound against time.
        """
        from satcausal.report.pictures import plot

        return plot(self, path, kind, self._picture)

    def methods(self, effects: Sequence["EffectRecord"] = ()) -> str:
        """A methods paragraph with its references, to be checked and adapted for a paper.

        It also describes any `effects` from `satcausal.effect`.
        """
        from satcausal.report.methods import Methods

        return str(Methods(self, effects))

    def report(
        self,
        path: PathLike,
        *,
        command: str | Sequence[str] | None = None,
        effects: Sequence["EffectRecord"] = (),
    ) -> None:
        """Write one self-contained HTML page. `command` is the code or shell command that reproduces it.

        Any `effects` from `satcausal.effect` come first on the page.
        """
        from satcausal.report.sections import Look, write_report

        look = Look(self.findings() + self.heading(), self._picture, self._sections(), self._assumptions)
        write_report(self, path, command, look, effects)

    def findings(self) -> list[str]:
        """The lines that lead the printed result and its report."""
        return text.findings(self)

    def heading(self) -> list[str]:
        """The lines that give the status, the model and the objective."""
        return text.heading(self)

    def _picture(self) -> "Picture":
        from satcausal.report.pictures import summary_picture

        return summary_picture(self)

    def _sections(self) -> list["Section"]:
        return []

    def _repr_html_(self) -> str:
        from satcausal.report.page import card

        return card(
            self.findings() + self.heading() + self.model_findings(),
            self._picture() if self.graph else None,
            text.all_notes(self),
        )

    def __str__(self) -> str:
        return text.describe(self, self.findings(), self.heading() + self.model_findings())

    def __repr__(self) -> str:
        return str(self)
