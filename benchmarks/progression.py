"""Accuracy and speed of `sbcn` against CAPRI and MHN. A peer whose path is not given is not run."""

from functools import partial
from pathlib import Path

import harness
import numpy as np
import pandas as pd
import progression_cohorts as simulated
import progression_peers as peers

import satcausal as sc
from satcausal.progression.assessment.confidence import fold_numbers
from satcausal.progression.simulation import TOPOLOGIES

SCORES = ("auto", "bic")
COMMON_CAUSES = [
    simulated.hypermutators,
    simulated.passengers,
    simulated.faster_samples,
    simulated.subtype_events,
    simulated.subtype_rates,
]
MHN_COHORTS = ["mhn_breast", "mhn_colorectal", "mhn_renal", "mhn_gbm", "mhn_luad"]
OTHER_COHORTS = [
    *("acml", "evam_col_mss", "evam_gbm_cna", "evam_ov", "hiv_rt_zidovudine", "ov_cgh"),
    *("tcga_colorectal_adenocarcinoma", "tcga_lung_adenocarcinoma"),
]


def found_arcs(table, **options):
    return sc.sbcn(table, **options).graph.reordered(list(table.columns)).directed


def commonest(options, name):
    """The 12 commonest events, with the samples in the order in which `sbcn` deals them into folds."""
    table = sc.load_events(options.shared / f"data/cancer/{name}.csv").to_frame().iloc[:, :12]
    return table.iloc[np.lexsort(table.to_numpy().T)].reset_index(drop=True)


def reference(options):
    harness.header("Topology", "True arcs", "CAPRI", *SCORES)
    rows = []
    for topology in TOPOLOGIES:
        own = []
        for path in sorted((options.shared / "reference/progression").glob(f"{topology}_?.csv")):
            truth = set(pd.read_csv(path.with_suffix(".truth.csv")).itertuples(index=False, name=None))
            capri = pd.read_csv(path.with_suffix(".capri.csv")).query("model == 'bic'")
            found = [set(zip(capri["from"], capri["to"], strict=True))]
            found += [{edge[:2] for edge in sc.sbcn(path, score=score).graph.edges} for score in SCORES]
            own.append([len(truth), *(len(arcs ^ truth) for arcs in found)])
        rows.append(np.sum(own, axis=0))
        harness.row(topology, *rows[-1])
    harness.row("all", *np.sum(rows, axis=0))


def errors(options, settings):
    harness.header("Cohorts", "Number", "Samples", "True arcs", "CAPRI", "false", "auto", "false")
    for generator, count, samples in settings:
        tables, truths, subtypes = zip(
            *simulated.cohorts(generator, count, options.seed, samples), strict=True
        )
        truth = np.array(truths)
        own = [found_arcs(table, covariates=each) for table, each in zip(tables, subtypes, strict=True)]
        cells = []
        for found in (peers.capri_arcs(options, tables) if options.tronco else None, own):
            cells += ["not run"] * 2 if found is None else [(found != truth).sum(), (found & ~truth).sum()]
        harness.row(generator.__name__, count, samples, truth.sum(), *cells)


def fresh(options):
    errors(
        options, [(simulated.plain, 4 * options.cohorts, 100), (simulated.plain, options.cohorts // 2, 1000)]
    )


def common_causes(options):
    sizes = [(options.cohorts, 100), (options.cohorts // 2, 1000)]
    errors(options, [(generator, *size) for size in sizes for generator in COMMON_CAUSES])


def no_arcs(options):
    harness.header("Cohorts", "Samples", "Arcs a cohort", "With burden=False", "Exclusions a cohort")
    for generator in (simulated.two_level_burden, simulated.continuous_burden, simulated.independent):
        for samples in (100, 300, 1000):
            counts = []
            for table, _, _ in simulated.cohorts(generator, options.cohorts, options.seed, samples):
                fit = sc.sbcn(table)
                counts.append([len(fit.arcs), found_arcs(table, burden=False).sum(), len(fit.exclusions)])
            harness.row(generator.__name__, samples, *np.mean(counts, axis=0))


def calibration(options):
    rows = []
    for table, truth, _ in simulated.cohorts(simulated.plain, 4 * options.cohorts, options.seed):
        names = list(table.columns)
        arcs = sc.sbcn(table).arcs
        rows += [(p, truth[names.index(a), names.index(b)]) for a, b, p in arcs.iloc[:, :3].to_numpy()]
    arcs = pd.DataFrame(rows, columns=["probability", "true"])
    harness.header("Probability", "Arcs", "True")
    for band, part in arcs.groupby(pd.cut(arcs.probability, [0.5, 0.7, 0.9, 0.99, 1]), observed=True):
        harness.row(f"up to {band.right}", len(part), f"{part.true.mean():.0%}")


def held_out(options):
    """The gain over independent events, in nats a sample, on the same five folds."""
    for names in (MHN_COHORTS, OTHER_COHORTS):
        harness.header("Cohort", "Samples", "MHN", "sbcn")
        gains = []
        for name in names:
            table = commonest(options, name)
            folds = sc.sbcn(table, folds=5).cross_validation
            own, alone = np.average(folds[["loglik", "independent_loglik"]], axis=0, weights=folds.samples)
            peer = peers.mhn_loglik(options, table, fold_numbers(len(table), 5, 0)) if options.mhn else np.nan
            gains.append([peer - alone, own - alone])
            harness.row(name, len(table), *(f"{gain:.3f}" for gain in gains[-1]))
        harness.row("sum", "", *(f"{gain:.3f}" for gain in np.sum(gains, axis=0)))


def speed(options):
    table = pd.read_csv(options.shared / "reference/progression/and_multi_0.csv", index_col=0)
    peer = peers.capri_seconds(options, table, options.replicates) if options.tronco else np.nan
    harness.header("Score", "Replicates", "CAPRI (s)", "sbcn (s)", "Times faster")
    for score in SCORES:
        sc.sbcn(table, score=score)
        seconds = harness.timed(partial(sc.sbcn, table, score=score, bootstrap=options.replicates), 2)[1]
        harness.row(score, options.replicates, peer, seconds, peer / seconds)


def against_mhn(options):
    def whole_fit(table):
        return sc.sbcn(table).log_probability(table[:1])

    harness.header("Cohort", "MHN (s)", "sbcn (s)", "Times faster")
    for name in MHN_COHORTS:
        table = commonest(options, name)
        whole_fit(table)
        peer = peers.mhn_seconds(options, table) if options.mhn else np.nan
        seconds = harness.timed(partial(whole_fit, table))[1]
        harness.row(name, peer, seconds, peer / seconds)


def large(options):
    harness.header("Cohort", "Status", "BIC", "Seconds", "Peak memory (MB)")
    for name in ("evam_gbm_cna", "evam_ov"):
        call = partial(
            sc.sbcn, options.shared / f"data/cancer/{name}.csv", score="bic", time_limit=options.cap
        )
        call()
        result, seconds = harness.timed(call)
        harness.row(name, result.status, f"{result.objective:.4f}", seconds, harness.peak_mb())


def main():
    accuracy = (reference, fresh, common_causes, no_arcs, calibration, held_out)
    parts = {part.__name__: part for part in (*accuracy, speed, against_mhn, large)}
    parser = harness.options(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--quick", action="store_true", help="only the timings, which take two minutes")
    parser.add_argument("--tronco", type=Path, help="a checkout of TRONCO")
    parser.add_argument("--rscript", default="Rscript", help="with bnlearn, igraph and gtools")
    parser.add_argument("--mhn", help="a Python that has the package mhn")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the peers' answers between runs")
    parser.add_argument("--replicates", type=int, default=100, help="of the bootstrap")
    parser.add_argument("--cohorts", type=int, default=24, help="of each simulated kind")
    parser.add_argument("--seed", type=int, default=2027, help="of the simulated cohorts")
    options = parser.parse_args()
    harness.use_one_core(options.core)
    for name in ("speed", "against_mhn", "large") if options.quick else options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
