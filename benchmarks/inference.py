"""The fitted model: exact queries beside pgmpy and pyAgrum, predictions, and means under interventions.

Run as `python benchmarks/inference.py [queries] [predictions] [interventions]`. The first needs both peers.
"""

import copy
import statistics
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from harness import header, mean_ratio, options, row, timed, use_one_core

import satcausal as sc
from satcausal.studies.simulation import draw_system

FITTED_ROWS, QUERIES = 10_000, 40
CURVED = ("mixed-curves", "cohort", "smooth", "peaked", "interactions", "heteroscedastic")
TRUTH_ROWS = 200_000


def fitted_network(path):
    network = sc.read_bif(path)
    return network, sc.fit(sc.sample_network(network, FITTED_ROWS), network.graph, ess=1)


def in_pyagrum(network):
    """Its reader of BIF refuses some of the published states' names."""
    import pyagrum

    built, graph = pyagrum.BayesNet(), network.graph
    for name, states in network.states.items():
        built.add(pyagrum.LabelizedVariable(name, name, list(states)))
    for name in graph.nodes:
        for parent in reversed(graph.parents(name)):
            built.addArc(parent, name)
        built.cpt(name).fillWith(network.tables[name].ravel().tolist())
    return built


def queries(shared, clock):
    """Each question is new, with up to ten given variables. All sides have the same fitted network."""
    import pyagrum
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import BIFReader

    header("Network", "ms", "pgmpy", "pyAgrum", "Largest difference")
    ratios = []
    for path in sorted((shared / "data" / "bif").glob("*.bif")):
        model, random = fitted_network(path)[1], np.random.default_rng(0)
        with tempfile.TemporaryDirectory() as folder:
            sc.write_bif(model, file := str(Path(folder) / "fitted.bif"))
            elimination = VariableElimination(BIFReader(file).get_model())
        propagation = pyagrum.LazyPropagation(loaded := in_pyagrum(model.network))  # noqa: F841 (it must live)

        def ours(target, given, model=model):
            return model.query(target, given=given).probabilities.to_numpy()

        def by_pgmpy(target, given, elimination=elimination):
            return elimination.query([target], given, show_progress=False).values

        def by_pyagrum(target, given, propagation=propagation):
            propagation.setEvidence(given)
            propagation.setTargets({target})
            return propagation.posterior(target).toarray()

        seconds, difference = np.zeros(3), 0.0
        for turn, (_, case) in enumerate(model.sample(QUERIES + 1).astype(str).iterrows()):
            target, *others = random.permutation(case.index).tolist()
            given, answers = case[others[: random.integers(1, 11)]].to_dict(), []
            for side, ask in enumerate([ours, by_pgmpy, by_pyagrum]):
                started = clock()
                answers.append(ask(target, given))
                seconds[side] += (clock() - started) * (turn > 0)  # the first turn warms each side up
            difference = max(difference, np.ptp([each.ravel() for each in answers], axis=0).max())
        row(path.stem, *(1000 * seconds / QUERIES).tolist(), f"{difference:.0e}")
        ratios.append(seconds[1:] / seconds[0])
    for peer, own in zip(["pgmpy", "pyAgrum"], np.transpose(ratios), strict=True):
        mean_ratio(f"Against {peer}, at least {own.min():.1f}", own)


def predictions(shared):
    network, model = fitted_network(shared / "data" / "bif" / "alarm.bif")
    rows = sc.sample_network(network, 100_000, seed=1)
    header("Missing, of 100,000 rows of alarm", "Median seconds over the targets", "Most")
    for share in 0, 0.1, 0.5:
        masked = rows.mask(np.random.default_rng(0).random(rows.shape) < share)
        seconds = [timed(lambda m=masked, y=name: model.predict(m, y), 0)[1] for name in rows]
        row(f"{share:.0%}", statistics.median(seconds), max(seconds))


def true_means(generator, cause, value):
    """The generator's numeric columns, with the cause always recorded as this value."""
    changed, at = copy.copy(generator), generator.graph.index(cause)
    changed.columns = list(generator.columns)
    changed.columns[at] = changed.columns[at]._replace(record=lambda z, _: np.full(len(z), value))
    return changed.sample(TRUTH_ROWS, np.random.default_rng(1)).mean(numeric_only=True)


def interventions(sizes, seeds):
    """Each numeric cause is set to its 10th and 90th percentiles, and its numeric descendants asked."""
    header(
        "Generator",
        "Rows",
        "Means",
        "Within 3 errors or 0.05 sd",
        "Within 2 errors",
        "Root mean square, in sd",
    )
    for name in CURVED:
        for rows in sizes:
            misses, errors = [], []
            for seed in seeds:
                system = draw_system(name, {"variables": 6, "degree": 2.5}, seed)
                data = system.model.sample(rows, np.random.default_rng(seed))
                model, numbers = sc.fit(data, system.graph), data.select_dtypes("number")
                for cause in filter(system.graph.children, numbers):
                    for value in set(np.quantile(numbers[cause], [0.1, 0.9], method="nearest")):
                        truth = true_means(system.model, cause, value)
                        for target in set(system.graph.descendants(cause)) & set(numbers):
                            answer = model.query(target, do={cause: value})
                            misses.append(abs(answer.mean - truth[target]) / numbers[target].std())
                            errors.append(answer.error / numbers[target].std())
            misses, errors = np.array(misses), np.array(errors)
            shares = np.mean(misses <= np.maximum(3 * errors, 0.05)), np.mean(misses <= 2 * errors)
            row(
                name,
                f"{rows:,}",
                len(misses),
                *(f"{each:.1%}" for each in shares),
                np.sqrt(np.mean(misses**2)),
            )


if __name__ == "__main__":
    parser = options(__doc__)
    parser.add_argument("parts", nargs="*", default=["queries", "predictions", "interventions"])
    parser.add_argument("--cpu", action="store_true", help="time the queries by the processor's clock")
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 5000], help="for the interventions")
    parser.add_argument("--seeds", type=int, nargs="+", default=[20, 21, 22], help="likewise")
    chosen = parser.parse_args()
    if chosen.parts != ["interventions"]:  # nothing is timed there
        use_one_core(chosen.core)
    warnings.simplefilter("ignore")
    if "queries" in chosen.parts:
        queries(chosen.shared, time.process_time if chosen.cpu else time.perf_counter)
    if "predictions" in chosen.parts:
        predictions(chosen.shared)
    if "interventions" in chosen.parts:
        interventions(chosen.rows, chosen.seeds)
