"""Simulated data with the graph that made them."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from satcausal.data.environments import OBSERVATIONAL
from satcausal.data.options import as_names
from satcausal.errors import InputError, require_amount, require_count, require_known, require_share
from satcausal.fitted.model import MAX_VALUES, Model
from satcausal.formats.bif import read_bif
from satcausal.formats.text import PathLike
from satcausal.graphs.ancestral import latent_projection
from satcausal.graphs.bitsets import matrix_of
from satcausal.graphs.equivalence import positions, require_kinds
from satcausal.graphs.graph import Graph
from satcausal.graphs.network import DiscreteNetwork
from satcausal.methods.fit import fit
from satcausal.progression.simulation import TOPOLOGIES, ProgressionModel, random_progression
from satcausal.storage.graph_files import load_graph
from satcausal.studies import curves, linear, recorded
from satcausal.studies.dependent import SUBJECT, PanelModel, SeriesModel
from satcausal.studies.discrete import AdditiveDiscreteModel, DiscreteModel
from satcausal.studies.fitted import FittedSystem

EQUATIONS = {
    "linear": linear.LinearModel,
    "equal-variance": linear.EqualVarianceModel,
    "non-gaussian": linear.NonGaussianModel,
    "nonlinear": linear.AdditiveModel,
    "post-nonlinear": recorded.PostNonlinearModel,
    "heavy-tailed": linear.HeavyTailedModel,
    "skewed": recorded.SkewedModel,
    "clipped": recorded.ClippedModel,
    "graded": recorded.GradedModel,
    "cohort": recorded.CohortModel,
    "cut": recorded.CutModel,
    "curved": recorded.CurvedModel,
    "saturating": curves.SaturatingModel,
    "peaked": curves.PeakedModel,
    "smooth": curves.SmoothModel,
    "interactions": curves.InteractionModel,
    "heteroscedastic": curves.HeteroscedasticModel,
    "slight-curves": curves.SlightCurvesModel,
    "mixed-curves": curves.MixedCurvesModel,
}
# Each with its default number of levels. With fewer than five, additive noise hardly constrains a table.
DISCRETE = {"discrete": (DiscreteModel, 3), "discrete-additive": (AdditiveDiscreteModel, 5)}
PROGRESSIONS = (*TOPOLOGIES, "xor_single", "xor_multi")
MODELS = (*EQUATIONS, *DISCRETE, *PROGRESSIONS)
TARGETS = "targets"  # the column that names each row's intervened variables
MAX_VARIABLES = 5_000  # A model is held in dense matrices, which have 25 million entries at this size.
_SHAPE = ("variables", "degree", "confounding", "cyclic")


class Simulation(NamedTuple):
    data: pd.DataFrame
    graph: Graph  # over the measured variables; <-> marks a hidden common cause


class Sampling(NamedTuple):
    """The options of `simulate` that describe a sample rather than its model."""

    rows: int = 1000
    noise: float | None = None
    gaps: float = 0.0
    selective: bool = False
    wild: int = 0


@dataclass(frozen=True)
class System:
    """A model with its parameters drawn, which can be sampled again and again."""

    model: linear.LinearModel | DiscreteModel | FittedSystem | ProgressionModel
    graph: Graph
    experiments: Sequence[Sequence[str]] = ()

    @property
    def table_options(self) -> dict[str, Any]:
        """What a method must be told about the rows."""
        if isinstance(self.model, SeriesModel):
            return {"lags": len(self.model.delayed)}
        if isinstance(self.model, PanelModel):
            return {"subject": SUBJECT}
        return {"targets": TARGETS} if self.experiments else {}

    def sample(self, sampling: Sampling, *, seed: int, repeat: int) -> pd.DataFrame:
        self.check(sampling)
        rng = np.random.default_rng([seed, repeat, 1])
        if isinstance(self.model, ProgressionModel):
            events = self.model.sample(sampling.rows, sampling.noise or 0.0, rng)
            return pd.DataFrame(events.astype(int), columns=self.graph.nodes)
        parts = [self.model.sample(sampling.rows, rng, targets) for targets in self.experiments or [()]]
        whole = pd.concat(parts, ignore_index=True)
        data = whole[[name for name in self.graph.nodes if name in whole]]
        if sampling.wild:
            data = recorded.with_outliers(data, sampling.wild, rng)
        if sampling.gaps:
            data = recorded.with_missing(data, sampling.gaps, sampling.selective, rng)
        if isinstance(self.model, PanelModel):
            return data.assign(**{SUBJECT: whole[SUBJECT]})
        if self.experiments:
            labels = [";".join(targets) or OBSERVATIONAL for targets in self.experiments]
            return data.assign(**{TARGETS: np.repeat(labels, sampling.rows)})
        return data

    def check(self, sampling: Sampling) -> None:
        require_count("rows", sampling.rows, 1)
        require_share("gaps", sampling.gaps)
        require_count("wild", sampling.wild)
        if sampling.rows * len(self.graph.nodes) * max(len(self.experiments), 1) > MAX_VALUES:
            raise InputError(f"The table would hold over {MAX_VALUES:,} values. Lower rows.")
        progression = isinstance(self.model, ProgressionModel)
        if sampling.noise is not None and not progression:
            raise InputError("The option 'noise' applies to progression models only. Leave it out.")
        if progression and (sampling.gaps or sampling.wild):
            raise InputError("The options 'gaps' and 'wild' do not apply to a progression. Use noise.")
        if sampling.selective and not sampling.gaps:
            raise InputError("selective says which values are missing, so it needs gaps too.")


def simulate(
    model: str | PathLike | DiscreteNetwork | Model = "linear",
    *,
    variables: int | None = None,
    rows: int = 1000,
    degree: float | None = None,
    confounding: float | None = None,
    cyclic: bool | None = None,
    graph: Graph | PathLike | None = None,
    hidden: int | Iterable[str] | None = None,
    interventions: int | Sequence[Iterable[str]] | None = None,
    levels: int | None = None,
    noise: float | None = None,
    gaps: float = 0.0,
    selective: bool = False,
    wild: int = 0,
    lags: int | None = None,
    subjects: int | None = None,
    seed: int = 0,
    repeat: int = 0,
) -> Simulation:
    """Draw a causal model, and data from it. Returns `(data, graph)`.

    Parameters
    ----------
    model
        - Continuous: "linear", "equal-variance", "non-gaussian", "heavy-tailed", "nonlinear",
          "post-nonlinear" or "curved".
        - Distorted as real measurements are: "skewed", "clipped", "graded" or "cut" (both ordinal), or
          "cohort" (mixed types).
        - Nonlinear in one particular way: "saturating", "peaked", "smooth", "interactions",
          "heteroscedastic", "slight-curves" or "mixed-curves".
        - Categorical: "discrete", "discrete-additive", a BIF file or a network.
        - Progression: "tree", "forest", "and_single", "and_multi", "or_single", "or_multi", "xor_single" or
          "xor_multi".
        - Data like your own: a model from `fit`, or a table's file, which is fitted to `graph`.
    variables, degree, confounding, cyclic
        The random graph: its number of measured variables (6 by default), their mean number of directed
        edges (2) and of hidden common causes (0), and whether it may have cycles.
    rows
        The number of rows in each experiment.
    graph
        A graph or graph file to use in place of a random one.
    hidden
        How many further variables go unmeasured, or the names of those of a given graph that do.
    interventions
        Each experiment's targets, with `[]` for plain observation; or a number of experiments on one random
        variable each, after plain observation. Each has `rows` rows, told apart by the column "targets".
    levels
        The categories of each "discrete" variable (3), or the values of each "discrete-additive" one (5).
    noise
        For progressions: the probability that an entry is replaced by the toss of a coin.
    gaps, selective, wild
        The share of values that are missing; whether missingness depends on the first column; and the number
        of rows that are outliers.
    lags, subjects
        For "linear": a time series whose effects reach back this many rows, or repeated measures of this
        many subjects, told apart by the column "subject".
    seed, repeat
        `seed` fixes the model and the data. Another `repeat` gives new data from the same model.

    Returns
    -------
    Simulation
        The `data` as a DataFrame, and the true `graph` over the measured variables.

    Examples
    --------
    >>> import satcausal as sc
    >>> data, truth = sc.simulate(variables=5, rows=100, seed=1)
    >>> data.shape, truth.is_dag
    ((100, 5), True)
    """
    require_count("repeat", repeat)
    options = {"variables": variables, "degree": degree, "confounding": confounding, "cyclic": cyclic}
    more = {"graph": graph, "hidden": hidden, "interventions": interventions, "levels": levels}
    given = options | more | {"lags": lags, "subjects": subjects}
    system = draw_system(model, {k: v for k, v in given.items() if v is not None}, seed)
    sampling = Sampling(rows, noise, gaps, selective, wild)
    return Simulation(system.sample(sampling, seed=seed, repeat=repeat), system.graph)


def is_network_file(model: object) -> bool:
    return is_file(model) and str(model).lower().endswith((".bif", ".bif.gz"))


def is_file(model: object) -> bool:
    """Whether the model is given as a path. No model's name has a dot."""
    return isinstance(model, os.PathLike) or (isinstance(model, str) and "." in model)


def loaded_model(model: Any, options: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The model with any file read, and the options left. A file with a `graph` is a table to fit."""
    left = dict(options)
    if not is_file(model):
        return model, left
    if "graph" in left and not is_network_file(model):
        return fit(model, left.pop("graph")), left
    if isinstance(model, str) and not is_network_file(model):
        raise InputError(
            f"{model!r} is no model's name and no BIF file. To fit it as a table, give graph too."
        )
    return read_bif(model), left


def draw_system(model: Any, options: Mapping[str, Any], seed: int) -> System:
    """`options` are the keywords of `simulate` that describe the model rather than the sample."""
    require_count("seed", seed)
    rng = np.random.default_rng(seed)
    model, options = loaded_model(model, options)
    if isinstance(model, DiscreteNetwork | Model):
        _only(options, ("hidden", "interventions"), "a given network")
        given = FittedSystem(model) if isinstance(model, Model) else DiscreteModel(model.graph, model)
        return _observed(given, options, rng)
    require_known("model", model, MODELS)
    if model in PROGRESSIONS:
        _only(options, ("variables",), "a progression")
        progression = random_progression(model, _size(options.get("variables", 15), 3), seed=rng)
        return System(progression, progression.graph)
    shape = ("graph",) if "graph" in options else _SHAPE
    if model == "linear" and options.keys() & {"lags", "subjects"}:
        return _dependent(options, shape, rng)
    allowed = (*shape, "hidden", "interventions", *["levels"] * (model in DISCRETE))
    _only(options, allowed, f"the model {model!r}" + " on a given graph" * ("graph" in options))
    graph = _given_graph(options["graph"]) if "graph" in options else _random_graph(options, rng)
    if model in EQUATIONS:
        return _observed(EQUATIONS[model](graph, rng), options, rng)
    kind, levels = DISCRETE[model]
    require_count("levels", levels := options.get("levels", levels), 2)
    return _observed(kind.random(graph, rng, levels), options, rng)


def _dependent(options: Mapping[str, Any], shape: Sequence[str], rng: np.random.Generator) -> System:
    """A linear system whose rows are dependent: a time series, or repeated measures."""
    option = "lags" if "lags" in options else "subjects"
    _only(options, (*shape, option), f"a model with {option}")
    require_count(option, options[option], 1)
    graph = _given_graph(options["graph"]) if "graph" in options else _random_graph(options, rng)
    if option == "lags":
        _size(len(graph.nodes) * (options["lags"] + 1), 1)
        series = SeriesModel(graph, rng, options["lags"])
        return System(series, series.unrolled)
    if SUBJECT in graph.nodes:
        raise InputError(f"The column {SUBJECT!r} is needed for the subjects. Rename that variable.")
    return System(PanelModel(graph, rng, options["subjects"]), graph)


def _only(options: Mapping[str, Any], allowed: Sequence[str], what: str) -> None:
    """Refuse any option that is not allowed."""
    for name in options:
        if name not in allowed:
            raise InputError(
                f"The option {name!r} does not apply to {what}, which takes {', '.join(allowed)}."
            )


def _size(variables: Any, minimum: int) -> int:
    require_count("variables", variables, minimum)
    if variables > MAX_VARIABLES:
        raise InputError(f"A simulation has {MAX_VARIABLES:,} variables at most, not {variables:,}.")
    return int(variables)


def _given_graph(given: Graph | PathLike) -> Graph:
    graph = load_graph(given, member=True)
    graph.require_no_selection("a simulation")
    require_kinds(graph, ["-->", "<->"], "Simulation needs a causal graph")
    return graph


def _random_graph(options: Mapping[str, Any], rng: np.random.Generator) -> Graph:
    shape = {name: options[name] for name in ("degree", "confounding") if name in options}
    for name, value in shape.items():
        require_amount(name, value)
    hidden, cyclic = options.get("hidden", 0), options.get("cyclic", False)
    if not isinstance(cyclic, bool):
        raise InputError(f"cyclic must be True or False, not {cyclic!r}.")
    require_count("For a random graph, hidden", hidden)
    size = _size(_size(options.get("variables", 6), 1) + hidden, 1)
    return linear.random_graph(size, rng, cyclic=cyclic, **shape)


def _chosen(option: str, count: Any, names: Sequence[str], spare: int, rng: np.random.Generator) -> list[str]:
    """`count` random names, leaving at least `spare` unchosen."""
    require_count(option, count)
    if count > len(names) - spare:
        raise InputError(f"{option} can be {len(names) - spare} at most here, not {count}.")
    return [names[at] for at in sorted(rng.choice(len(names), count, replace=False))]


def _observed(
    model: linear.LinearModel | DiscreteModel | FittedSystem,
    options: Mapping[str, Any],
    rng: np.random.Generator,
) -> System:
    """Hide variables and plan the experiments."""
    graph, hidden, plan = model.graph, options.get("hidden", ()), options.get("interventions", ())
    hidden = _chosen("hidden", hidden, graph.nodes, 1, rng) if isinstance(hidden, Real) else as_names(hidden)
    if hidden := [*hidden, *graph.latent]:
        kept = [at for at, name in enumerate(graph.nodes) if name not in hidden]
        square, distinct = np.ix_(kept, kept), ~np.eye(len(kept), dtype=bool)
        edges = [
            matrix_of(rows)[square] & distinct for rows in latent_projection(graph, positions(graph, hidden))
        ]
        graph = Graph.from_matrices([graph.nodes[at] for at in kept], *edges)
    if isinstance(plan, Integral):
        plan = plan and [[], *([name] for name in _chosen("interventions", plan, graph.nodes, 0, rng))]
    elif not isinstance(plan, list | tuple):
        raise InputError(f"interventions must be a number or a list such as [[], ['X1']], not {plan!r}.")
    experiments = [as_names(targets) for targets in plan or ()]
    for targets in experiments:
        positions(graph, targets)
    if experiments and TARGETS in graph.nodes:
        raise InputError(f"The column {TARGETS!r} is needed for the interventions. Rename that variable.")
    return System(model, graph, experiments)
