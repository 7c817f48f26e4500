"""A linear score, plus what curves, interactions and the shape of the noise add to each family."""

from satcausal.evidence.scores.forms import Form
from satcausal.evidence.scores.local import Batch, LocalScore, Scores
from satcausal.evidence.terms.gains import TermGains


class WithTerms(LocalScore):
    """This score has no upper bound, since only a fit can tell how much non-Gaussian noise adds."""

    def __init__(self, line: LocalScore, gains: TermGains) -> None:
        self.line, self.gains = line, gains

    def scores(self, batch: Batch) -> Scores:
        return self.line.scores(batch) + self.gains(batch.sets, batch.children, batch.wanted, batch.stop)

    def work(self, parents: int) -> float:
        return self.line.work(parents) + self.gains.work(parents)

    def form(self) -> Form | None:
        form = self.line.form()
        return form and form.plus(Form((), term_models=(self.gains,)))
