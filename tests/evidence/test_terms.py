"""The default model beyond lines: curves, interactions, and the spread and shape of the noise."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from small_graphs import all_dags
from statsmodels.miscmodels.ordinal_model import OrderedModel

import satcausal as sc
from satcausal.budget import Budget
from satcausal.evidence.kernels.scorer import addition_gains, family_score, removal_gains
from satcausal.evidence.scores.catalogue import table_scores
from satcausal.evidence.terms import design

METHODS = [sc.learn, sc.discover, sc.pc, sc.ges, sc.hill_climbing]
CURVED = [
    "saturating",
    "peaked",
    "smooth",
    "interactions",
    "heteroscedastic",
    "slight-curves",
    "mixed-curves",
]


@pytest.fixture
def rng():
    return np.random.default_rng(22)


def links(result):
    return {"".join(sorted(edge[:2])) for edge in result.graph.edges}


def common_cause(rng, rows=1000):
    z = rng.normal(size=rows)
    return pd.DataFrame({"x": z**2 + rng.normal(size=rows), "y": z**2 + rng.normal(size=rows), "z": z})


def source_of(data, **options):
    return table_scores(sc.load_table(data, **options))


def gain(source, child, parents):
    at = source.variables.index
    return source.score(at(child), [at(name) for name in parents]) - source.score(at(child), [])


def chosen(data, child, parents):
    source = source_of(data)
    at = source.variables.index
    return source.local_scores[at(child)].gains.chosen(at(child), [at(name) for name in parents])


@pytest.mark.parametrize("method", METHODS)
def test_a_common_cause_with_no_correlation_is_linked(method, rng):
    data = common_cause(rng)
    assert links(method(data)) == {"xz", "yz"}
    assert "xy" in links(method(data, straight=True))


def test_shape_chooses_the_graph_but_directs_no_link(rng):
    result = sc.learn(common_cause(rng))
    assert result.graph == sc.Graph("xyz", ["zx", "zy"])
    assert {edge.kind for edge in result.summary.edges} == {"---"}
    assert result.query("ancestor(z, x)").verdict == "undetermined"


@pytest.mark.parametrize("model", ["linear", "skewed", "graded"])
def test_straight_tables_keep_the_score_of_lines(model):
    data = sc.simulate(model, variables=8, degree=3, rows=2000, seed=4).data
    assert sc.learn(data).objective == sc.learn(data, straight=True).objective


def test_each_kind_of_term_is_taken_where_it_holds(rng):
    a, b, *noise = rng.normal(size=(6, 3000))
    data = pd.DataFrame({"a": a, "b": b, "curve": np.sin(2 * a) + noise[0] / 2, "product": a * b + noise[1]})
    data = data.assign(spread=np.exp(b / 2) * noise[2], tails=a + rng.standard_t(3, 3000), line=a + noise[3])

    def terms(child):
        model = chosen(data, child, "ab")
        pairs = [[(term["a"], term["b"]) for term in each] for each in (model.mean_terms, model.spread_terms)]
        return *pairs, model.has_density

    assert terms("curve") == ([(0, 0)], [], False)
    assert terms("product") == ([(0, 1)], [], False)
    assert terms("spread") == ([], [(1, 1)], False)
    assert terms("tails") == ([], [], True)
    assert terms("line") == ([], [], False)


def test_a_changing_spread_gains_its_known_likelihood(rng):
    x = rng.normal(size=4000)
    data = pd.DataFrame({"x": x, "y": np.exp(x / 2) * rng.normal(size=4000)})
    grid = rng.normal(size=(1, 2000))
    density = np.exp(-((data[["y"]].to_numpy() / np.exp(grid / 2)) ** 2) / 2 - grid / 2).mean(axis=1)
    exact = (-((data.y / np.exp(x / 2)) ** 2) / 2 - x / 2 - np.log(density)).sum()
    assert gain(source_of(data), "y", "x") == pytest.approx(exact, rel=0.1)


@pytest.mark.parametrize("levels", [2, 5])
def test_an_ordinal_variable_gains_the_likelihood_of_proportional_odds(levels, rng):
    a, b = rng.normal(size=(2, 3000))
    grade = np.searchsorted(np.linspace(-2, 3, levels - 1), 2 * a - b + rng.logistic(size=3000))
    data = pd.DataFrame({"a": a, "b": b, "g": grade, "bent": a**2 + rng.normal(size=3000)})
    source = source_of(data)
    model = source.local_scores[2].gains.model
    source.local_scores[2].gains.model = model._replace(responses=model.responses.copy())
    source.local_scores[2].gains.model.responses["mean_terms"] = 0  # lines alone, as in the reference
    fit = OrderedModel(grade, np.c_[a, b], distr="logit").fit(method="bfgs", disp=False)
    links_cost = source.local_scores[2].line.form().link_costs.max()
    assert gain(source, "g", "ab") + 2 * links_cost == pytest.approx(fit.llf - fit.llnull, rel=0.005)


def test_a_binary_cause_gains_no_more_than_its_entropy_as_a_child(rng):
    cause, a = rng.integers(0, 2, 2000), rng.normal(size=2000)
    data = pd.DataFrame({"c": cause, "a": a, "y": 8 * cause + a**2 + rng.normal(size=2000) / 2})
    assert gain(source_of(data), "c", "ay") < 2000 * np.log(2)


def test_a_weak_but_certain_interaction_of_categories_counts(rng):
    first, second = rng.integers(0, 2, (2, 30_000))
    age = rng.integers(21, 36, 30_000)
    more = rng.random(30_000) < expit(-0.6 + 0.3 * (first == second) + 0.07 * (age - 28))
    assert {"fm", "ms"} <= links(sc.learn(pd.DataFrame({"f": first, "s": second, "m": more, "a": age})))


def test_two_siblings_of_one_sex_predict_a_third_child(shared):
    graph = sc.learn(shared / "data/cohorts/whole/fertility2.csv.gz").graph
    assert all(sc.adjacent(each, "morekids").holds(graph) for each in ("gender1", "gender2"))


@pytest.mark.parametrize("model", CURVED)
def test_the_optimum_is_that_of_all_dags_in_any_order_of_columns(model):
    data = sc.simulate(model, variables=4, degree=2.5, rows=400, seed=1).data
    source, result = source_of(data), sc.learn(data)
    assert source.uses_shape and result.status == "optimal"
    assert result.objective == pytest.approx(-min(map(source.cost, all_dags(source.variables))))
    assert sc.learn(data[data.columns[::-1]] * 1).objective == pytest.approx(result.objective, abs=0.5)


def test_the_compiled_scorer_agrees_with_the_score():
    source = source_of(sc.simulate("mixed-curves", variables=6, degree=3, rows=500, gaps=0.03, seed=2).data)
    backing = source.scorer()
    scorer, gains = backing.compiled(), np.empty(6)
    assert backing.is_compiled and source.uses_shape
    for child in range(6):
        for parents in combinations(set(range(6)) - {child}, 2):
            members, own = np.array(parents, np.int32), source.score(child, parents)
            assert family_score(scorer, child, members) == pytest.approx(own)
            addition_gains(scorer, child, members, -np.inf, gains)
            for other in set(range(6)) - {child, *parents}:
                assert own + gains[other] == pytest.approx(source.score(child, [*parents, other]))
            removal_gains(scorer, child, members, gains)
            assert own + gains[0] == pytest.approx(source.score(child, parents[1:]))


def test_a_list_holds_the_best_families_of_bent_and_of_straight_variables(rng):
    data = pd.concat([common_cause(rng), sc.simulate(variables=4, seed=1).data], axis=1)
    source = source_of(data)
    assert 0 < len(source.listing(0, None, None, None).regressions) < 7
    families = source.families(Budget(None))
    for child in range(7):
        others = set(range(7)) - {child}
        best = max(source.score(child, each) for size in range(7) for each in combinations(others, size))
        assert families.score[families.first_family[child]] == pytest.approx(best)


@pytest.mark.parametrize("method", [sc.learn, sc.pc])
def test_curves_are_found_with_missing_values(method, rng):
    data = common_cause(rng, 3000)
    assert links(method(data.mask(rng.random(data.shape) < 0.15))) == {"xz", "yz"}


def test_curves_are_found_in_series_subjects_and_experiments(rng):
    x = rng.normal(size=2000)
    series = pd.DataFrame({"x": x, "y": np.roll(x, 1) ** 2 + rng.normal(size=2000)})
    assert links(sc.learn(series, lags=1)) == {"x_lag1y"}
    who = np.repeat(np.arange(40), 50)
    panel = common_cause(rng, 2000).assign(who=who)
    panel[["x", "y"]] += 2 * rng.normal(size=(40, 2))[who]
    assert links(sc.learn(panel, subject="who")) == {"xz", "yz"}
    parts = [common_cause(rng), common_cause(rng).assign(x=rng.normal(size=1000))]
    assert sc.learn(parts, targets=[[], ["x"]]).summary == sc.Graph("xyz", ["zx", ("z", "y", "---")])


def test_a_table_too_tall_for_its_terms_says_how_many_rows_were_used(rng):
    data = common_cause(rng, 400_000)
    result = sc.learn(data.mask(rng.random(data.shape) < 0.01))
    assert links(result) == {"xz", "yz"} and "were used" in str(result)


@pytest.mark.parametrize(("rows", "by_chance"), [(500, 1), (4 * design.NOISE_ROWS, 0)])
def test_more_rows_add_no_false_links(rows, by_chance):
    false = 0
    for model in "saturating", "peaked", "interactions":
        data, truth = sc.simulate(model, variables=6, degree=2.5, rows=rows, seed=4)
        false += (sc.learn(data).graph.adjacency & ~truth.adjacency).sum() // 2
    assert false <= by_chance


def test_repeated_rows_give_the_noise_no_shape():
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 2)), columns=["x", "y"])
    data["y"] += data["x"] ** 2
    reading = sc.learn(data.sample(frac=1, replace=True, random_state=0), knowledge="root(x)").reading
    assert [term.kind for term in reading.terms if term.kind == "noise"] == []
