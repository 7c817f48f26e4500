"""Data like the user's own: drawn from a model that was fitted to their table."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from satcausal.fitted.model import Model
from satcausal.graphs.graph import Graph


class FittedSystem:
    """A fitted model with the interface of a simulation model."""

    def __init__(self, model: Model) -> None:
        self.model, names = model, model.graph.nodes
        families = (form.family for form in model.mechanisms.forms)
        self.graph = Graph(names, [(names[at], names[own.child]) for own in families for at in own.parents])

    def sample(self, rows: int, rng: np.random.Generator, intervened: Iterable[str] = ()) -> pd.DataFrame:
        """An intervened variable takes values of the table at random."""
        recorded = self.model.mechanisms.values
        fixed = {at: rng.choice(recorded[at], rows) for at in map(self.graph.index, intervened)}
        return self.model.drawn(rows, fixed, rng)
