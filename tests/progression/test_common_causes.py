from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import satcausal as sc
from satcausal.progression.model.pairs import Pairs
from satcausal.progression.model.rows import Rows


def arcs(result):
    return set(zip(result.arcs.source, result.arcs.target, strict=True))


def burden_alone(seed, two_levels, samples=300, events=12):
    rng = np.random.default_rng(seed)
    size = (samples, 1)
    burden = np.where(rng.random(size) < 0.2, 8, 1) if two_levels else rng.lognormal(0.5, 1, size)
    values = rng.poisson(burden * rng.uniform(0.03, 0.2, events)) > 0
    return pd.DataFrame(values, columns=[f"g{at}" for at in range(events)])


@pytest.fixture(scope="module")
def subtyped():
    """a causes b. c and d only share a subtype."""
    rng = np.random.default_rng(0)
    basal, a = rng.random((2, 400)) < 0.5
    chances = np.array([a * 0.6 + 0.02, basal * 0.7 + 0.1, basal * 0.5 + 0.05])
    b, c, d = rng.random((3, 400)) < chances
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": d}).astype(int), np.where(basal, "basal", "other")


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return sc.example_tumours(tmp_path_factory.mktemp("cohort"))


@pytest.mark.parametrize("two_levels", [True, False])
def test_burden_alone_gives_hardly_an_arc(two_levels):
    tables = [burden_alone(seed, two_levels) for seed in range(6)]
    fits = [sc.sbcn(table) for table in tables]
    assert sum(len(fit.arcs) for fit in fits) <= 3 and sum(len(fit.exclusions) for fit in fits) <= 1
    assert all("allowing for burden" in str(fit) for fit in fits)
    assert sum(len(sc.sbcn(table, burden=False).arcs) for table in tables) > 15


def test_the_hypermutators_have_no_arcs(shared):
    assert sc.sbcn(shared / "inputs/hypermutators.csv").arcs.empty


def test_an_event_with_many_children_is_not_taken_for_burden():
    rng = np.random.default_rng(1)
    root = rng.random((300, 1)) < 0.6
    result = sc.sbcn(
        pd.DataFrame(np.hstack([root, root & (rng.random((300, 6)) < 0.6)]), columns=list("rabcdef"))
    )
    assert not result.details["burden"] and arcs(result) == {("r", child) for child in "abcdef"}


def test_the_rest_of_a_maf_shows_burden(example):
    """Two genes alone cannot tell burden from an arc."""
    events = sc.load_events(example[0], samples=example[1], columns=["LONG1", "LONG2"])
    assert len(sc.sbcn(events.to_frame(), score="bic").arcs) == 1
    result = sc.sbcn(events)
    assert result.arcs.empty and result.other_links.empty and result.details["burden"]


@pytest.mark.parametrize("score", ["auto", "bic", "bdeu"])
def test_a_subtype_is_no_arc(subtyped, score):
    data, subtype = subtyped
    assert arcs(sc.sbcn(data, score=score, burden=False)) == {("a", "b"), ("c", "d")}
    result = sc.sbcn(data, score=score, covariates=subtype, bootstrap=3, resampling="parametric")
    assert arcs(result) == {("a", "b")} and result.bootstrap.replicates == 3
    assert result.all_pairs().set_index(["source", "target"]).p_raising["c", "d"] > 0.05


@pytest.mark.parametrize("score", ["bic", "aic", "bdeu", "loglik"])
def test_a_named_score_takes_the_covariates_as_parents(subtyped, score):
    data, subtype = subtyped
    direct, general = (sc.sbcn(data, score=score, covariates=subtype, engine=e) for e in ("auto", "dp"))
    whole = sc.Graph([*data, "s"], [*direct.graph.edges, *(("s", name) for name in data)])
    table = data.assign(s=subtype)
    expected = sc.score(table, whole, score=score) - sc.score(table[["s"]], sc.Graph(["s"]), score=score)
    assert direct.objective == pytest.approx(expected) and general.objective == pytest.approx(expected)


def test_raising_holds_within_subtypes_where_the_whole_cohort_hides_it():
    rng = np.random.default_rng(0)
    basal = rng.random(1000) < 0.5
    a = rng.random(1000) < np.where(basal, 0.9, 0.3)
    data = pd.DataFrame({"a": a, "b": rng.random(1000) < np.where(basal, 0.01 + 0.15 * a, 0.5 + 0.4 * a)})
    assert data.a.corr(data.b) < 0
    assert arcs(sc.sbcn(data, covariates=basal)) == {("a", "b")}


def test_tests_within_strata_are_close_to_the_exact_ones():
    rng = np.random.default_rng(0)
    strata = np.repeat([0, 1], [60, 140])
    values = rng.random((200, 10)) < np.where(strata, 0.4, 1)[:, None] * np.linspace(0.1, 0.8, 10)
    values[:, 0] &= values[:, 5]
    values[:, 3] &= ~values[:, 6]
    pairs = Pairs(values, strata=strata[None])
    for a, b in zip(*np.triu_indices(10, 1), strict=True):
        ways = [1.0]
        for own in (values[strata == each] for each in (0, 1)):
            ways = np.convolve(ways, stats.hypergeom(len(own), *own[:, [a, b]].sum(axis=0)).pmf(range(141)))
        both = int(pairs.both[a, b])
        exact = np.log([ways[both:].sum(), ways[: both + 1].sum()])
        assert np.log([pairs.p_raising[a, b], pairs.p_lowering[a, b]]) == pytest.approx(exact, 0.1, 0.25)


def test_exclusivity_that_burden_hides_is_found_and_fitted():
    data = burden_alone(0, True, 1000)
    rng = np.random.default_rng(1)
    high = data.sum(axis=1) > 4
    x = rng.random(1000) < np.where(high, 0.6, 0.08)
    data = data.assign(x=x, y=rng.random(1000) < np.where(high, 0.9, 0.08) * np.where(x, 0.3, 1))
    assert data.x.corr(data.y) > 0
    result = sc.sbcn(data)
    assert [set(pair) for pair in result.exclusions[["first", "second"]].to_numpy()] == [{"x", "y"}]
    assert "mutually exclusive" in result.plot().encoded("svg").decode() and "Mutually exclusive" in str(
        result
    )
    assert ("x", "y") not in arcs(result)
    mutated = pd.DataFrame(1, range(4), data.columns).assign(x=[1, 0, 1, 0], y=[1, 0, 0, 1])
    assert result.log_probability(mutated) @ [1, 1, -1, -1] < -1


@pytest.mark.parametrize(
    "options",
    [
        {"burden": True},
        {"burden": True, "covariates": "g0", "patterns": "g1 or g2"},
        {"burden": False},
        {"score": "bic", "covariates": "g0"},
        {"score": "mpn"},
    ],
)
def test_the_probabilities_of_all_genotypes_add_to_one(options):
    data = burden_alone(1, False, events=7).assign(never=False)
    result = sc.sbcn(data.assign(g6=data.g6 & data.g5 & data.g4), **options)
    genotypes = list(product([0, 1], repeat=len(result.events.names)))
    assert logsumexp(result.log_probability(genotypes)) == pytest.approx(0, abs=1e-9)
    assert result.log_probability(genotypes[5]) == pytest.approx(result.log_probability(genotypes)[5])


def test_a_fold_is_predicted_by_the_model_of_the_other_samples(example):
    from satcausal.progression.assessment.confidence import fold_numbers

    table = sc.load_events(example[0], top=8).to_frame()
    table = table.iloc[Rows.plain(table.to_numpy() > 0).order]
    held_out = fold_numbers(len(table), 2, 0) == 0
    expected = sc.sbcn(table[~held_out], score="bic").log_probability(table[held_out]).mean()
    assert sc.sbcn(table, score="bic", folds=2).cross_validation.loglik[0] == pytest.approx(expected)


def test_real_cohorts_are_predicted_as_well_as_by_mhn(shared):
    gains = []
    for name in ("breast", "colorectal", "renal", "gbm", "luad"):
        table = sc.load_events(shared / f"data/cancer/mhn_{name}.csv").to_frame().iloc[:, :12]
        folds = sc.sbcn(table, folds=5).cross_validation
        gains.append(np.average(folds.loglik - folds.independent_loglik, weights=folds.samples))
    assert min(gains) > 0.1 and sum(gains) > 2.71


def test_the_example_is_recovered(example):
    maf, clinical = example
    result = sc.sbcn(maf, samples=clinical, top=12, covariates="subtype")
    directions = {(a, b): kind for a, b, kind in result.arcs[["source", "target", "direction"]].to_numpy()}
    assert directions.pop(("START", "GROW")) == directions.pop(("GROW", "SPREAD")) == "frequency"
    doubtful = [*directions, *result.other_links[["source", "target"]].to_numpy()]
    assert set(directions.values()) <= {"open"} and list(map(set, doubtful)) == [{"EARLY", "LATE"}]
    assert result.exclusions[["first", "second"]].to_numpy().tolist() == [["LEFT", "RIGHT"]]


@pytest.mark.parametrize("score", ["auto", "bic"])
def test_clonality_orders_what_frequency_cannot(example, score):
    maf = pd.read_csv(example[0], sep="\t")
    late = maf.index[maf.Hugo_Symbol == "LATE"]
    early = maf.index[maf.Hugo_Symbol == "EARLY"]
    maf = maf.drop(early[len(late) - 5 :])  # the earlier event is now the rarer
    options = {"score": score, "columns": ["EARLY", "LATE"]}
    assert ("EARLY", "LATE") not in arcs(sc.sbcn(maf, **options))
    percent = maf.assign(VAF=100 * maf.t_alt_count / (maf.t_alt_count + maf.t_ref_count))
    for source, clonality in ((maf, True), (percent, "VAF"), (percent.drop(columns="t_alt_count"), True)):
        found = sc.sbcn(source, clonality=clonality, bootstrap=2, **options).arcs
        assert found[["source", "target", "direction"]].to_numpy().tolist() == [
            ["EARLY", "LATE", "clonality"]
        ]
    with pytest.raises(sc.InputError, match="no cell fractions"):
        sc.sbcn(maf.drop(columns="t_alt_count"), clonality=True)


def test_the_example_replaces_no_other_file(tmp_path):
    assert sc.example_tumours(tmp_path) == sc.example_tumours(tmp_path)
    with pytest.raises(sc.InputError, match="other data"):
        sc.example_tumours(tmp_path, seed=1)
