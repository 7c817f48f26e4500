"""The default score and test on tables that break the textbook's assumptions."""

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import satcausal as sc
from satcausal.evidence.reading.choice import read
from satcausal.evidence.reading.missing import estimated_moments
from satcausal.studies.simulation import EQUATIONS

METHODS = [sc.learn, sc.discover, sc.pc, sc.ges]
CHAIN = {"xy", "yz"}


@pytest.fixture
def rng():
    return np.random.default_rng(12)


def links(result):
    return {"".join(sorted(edge[:2])) for edge in result.summary.edges}


def frame(values, names="abcdefghijklmno"):
    return pd.DataFrame(values, columns=list(names[: values.shape[1]]))


def chain(rng, rows=1000):
    return frame(rng.normal(size=(rows, 3)).cumsum(axis=1), "xyz")


def series(rng, rows=1000, columns=5):
    return frame(signal.lfilter([1], [1, -0.95], rng.normal(size=(rows, columns)), axis=0))


@pytest.mark.parametrize("seed", range(5))
def test_a_randomised_effect_is_linked_beside_categories_of_noise(seed):
    rng = np.random.default_rng(seed)
    treat = rng.integers(0, 2, 800)
    data = frame(rng.choice(list("pqrst"), (800, 3))).assign(t=treat, y=0.4 * treat + rng.normal(size=800))
    for result in sc.learn(data), sc.discover(data):
        assert "ty" in links(result)
        assert result.query("ancestor(t, y)").verdict != "refuted"


def test_rare_events_of_noise_do_not_hide_an_effect(rng):
    for _ in range(20):
        treat = rng.integers(0, 2, 200)
        data = frame(rng.random((200, 10)) < 0.08).assign(t=treat, y=0.9 * treat + rng.normal(size=200))
        assert "ty" in links(sc.learn(data))


NOISE = {
    "skewed and yes/no": lambda rng: frame(
        np.c_[rng.lognormal(0, 1.5, (400, 3)), rng.random((400, 3)) < 0.2]
    ),
    "mostly zero": lambda rng: frame(rng.lognormal(size=(400, 6)) * (rng.random((400, 6)) < 0.2)),
    "one wild row": lambda rng: frame(rng.normal(size=(400, 6)) + 200 * (np.arange(400) == 7)[:, None]),
    "18 rows": lambda rng: frame(rng.normal(size=(18, 15))),
    "gaps": lambda rng: frame(rng.normal(size=(400, 6))).mask(rng.random((400, 6)) < 0.2),
    "series": series,
}


@pytest.mark.parametrize("kind", NOISE)
@pytest.mark.parametrize("method", METHODS)
def test_independent_columns_are_seldom_linked(kind, method, rng):
    options = {"max_conditioning": 1} if method is sc.discover and kind == "18 rows" else {}
    assert sum(len(method(NOISE[kind](rng), **options).graph.edges) for _ in range(10)) <= 4


@pytest.mark.parametrize("method", [sc.lingam, sc.equal_variance])
def test_models_that_cannot_discount_a_series_thin_it(method, rng):
    result = method(series(rng, 3000))
    assert len(result.graph.edges) <= 1 and "used one row in" in str(result)


@pytest.mark.parametrize("method", METHODS)
def test_ratings_give_their_links(method, rng):
    a, b, *noise = rng.normal(size=(5, 1500))
    c = 0.6 * (a + b) + 0.6 * noise[0]
    d = 0.7 * c + 0.7 * noise[1]
    hidden = np.c_[a, b, c, d, 0.7 * d + 0.7 * noise[2]]
    ratings = frame(np.clip(np.round(4 + 1.5 * hidden), 1, 7))
    assert set(sc.load_table(ratings).types.values()) == {"ordinal"}
    assert links(method(ratings)) == {"ac", "bc", "cd", "de"}


@pytest.mark.parametrize("method", METHODS)
def test_a_chain_is_found_on_any_scale_and_with_gaps(method, rng):
    data = chain(rng)
    assert links(method(np.exp(data))) == CHAIN
    assert links(method(data.mask(rng.random(data.shape) < 0.25))) == CHAIN


@pytest.mark.parametrize("method", [sc.learn, sc.discover])
def test_a_chain_of_categories_is_found_with_gaps_in_any_order(method, rng):
    graph = sc.Graph("xyz", ["xy", "yz"])
    data = sc.simulate("discrete", graph=graph, rows=3000, gaps=0.1, seed=2).data
    result = method(data)
    assert links(result) == CHAIN and result.reading.missing == "donors"
    assert method(data.sample(frac=1, random_state=0)[["z", "x", "y"]]).objective == pytest.approx(
        result.objective
    )


@pytest.mark.parametrize("beside", [0, 2])
@pytest.mark.parametrize("method", [sc.learn, sc.discover])
def test_exclusive_or_is_found(method, beside, rng):
    x, y = rng.integers(0, 2, (2, 1500))
    data = frame(rng.lognormal(size=(1500, beside))).assign(x=x, y=y, z=x ^ y ^ (rng.random(1500) < 0.1))
    found = {"".join(sorted(edge[:2])) for edge in method(data).graph.edges}
    assert len(found) >= 2 and found <= {"xy", "xz", "yz"}


def test_slopes_that_differ_by_category_get_a_model_for_each(rng):
    group, x = rng.integers(0, 3, 2000), rng.normal(size=2000)
    y = np.array([2, -1, 0.5])[group] * x + rng.normal(size=2000)
    data = pd.DataFrame({"g": np.array(list("pqr"))[group], "x": x, "y": y, "z": y + rng.normal(size=2000)})
    assert links(sc.learn(data)) == {"gy", "xy", "yz"}


@pytest.mark.parametrize("model", [name for name in EQUATIONS if name != "equal-variance"])
def test_equivalent_graphs_tie_under_lines_and_column_order_does_not_matter(model):
    data = sc.simulate(model, variables=5, rows=400, gaps=0.05, seed=3).data
    a, b, c = data.columns[:3]
    forward, fork = (sc.Graph([a, b, c], edges) for edges in ([(a, b), (b, c)], [(b, a), (b, c)]))
    assert sc.score(data, forward, straight=True) == pytest.approx(sc.score(data, fork, straight=True))
    assert sc.learn(data[data.columns[::-1]]).objective == pytest.approx(sc.learn(data).objective)


def test_sorted_rows_give_the_answer_of_shuffled_ones():
    data = sc.simulate("cohort", variables=6, degree=3, rows=1500, seed=1).data
    for name in data:
        table = sc.load_table(data.sort_values(name, kind="stable"))
        assert not table.serial
        assert sc.learn(table).objective == pytest.approx(sc.learn(data).objective)


def test_a_sort_column_keeps_its_links_among_rows_that_resemble_each_other(rng):
    group = np.repeat([0, 1, 2], 70)
    drift = signal.lfilter([1], [1, -0.6], rng.normal(size=(210, 3)), axis=0)
    data = frame(drift + 3 * np.c_[group == 1, group == 2, 0 * group]).assign(g=np.array(list("pqr"))[group])
    assert sc.load_table(data).serial
    assert links(sc.ges(data)) == {"ag", "bg"}


def test_the_model_year_bears_on_fuel_use(shared):
    result = sc.ges(shared / "data/tetrad/auto-mpg.data.mixed.max.3.categories.txt")
    assert "modelyearmpg" in links(result)


def test_a_trend_in_the_year_does_not_link_wandering_series(rng):
    walks = (frame(rng.normal(size=(300, 5)).cumsum(axis=0)) for _ in range(10))
    assert sum(len(sc.ges(each.assign(year=np.arange(300) / 4)).graph.edges) for each in walks) <= 4


@pytest.mark.parametrize("feedback", [[1, -1.2, 0.9], [1, 0, 0.85]])
def test_independent_cycles_are_seldom_linked(feedback, rng):
    cycles = (signal.lfilter([1], feedback, rng.normal(size=(500, 5)), axis=0) for _ in range(10))
    assert sum(len(sc.ges(each).graph.edges) for each in cycles) <= 3


def test_one_series_does_not_pass_for_a_change_of_environment(rng):
    def part():
        return series(rng, 500, 1).assign(n=rng.normal(size=500))

    assert sum(len(sc.ges([part(), part()]).graph.edges) for _ in range(10)) <= 3


def test_columns_that_exclude_each_other_are_not_read_as_cuts(rng):
    hidden = rng.normal(size=(3000, 5)).cumsum(axis=1) / np.sqrt(np.arange(1, 6))
    data = frame(hidden > 0).assign(y=hidden[:, 0] + rng.normal(size=3000))
    assert read(sc.load_table(data)).latent
    assert not read(sc.load_table(data.assign(z=data["e"] & (rng.random(3000) < 0.3)))).latent


@pytest.mark.parametrize("method", [sc.pc, sc.fci, sc.mmhc])
def test_sparse_tables_of_categories_hide_no_plain_link(method, shared):
    result = method(shared / "data/tetrad/bridges.data.version211_rev.txt")
    assert {"MATERIALTYPE", "LANESPURPOSE", "REL_LSPAN", "TYPET_OR_D"} <= links(result)


def test_empty_cells_do_not_separate_categories(rng):
    x = rng.integers(0, 6, 150)
    y, z = (np.where(rng.random(150) < 0.85, x, rng.integers(0, 6, 150)) for _ in "yz")
    assert links(sc.pc(frame(np.array(list("pqrstu"))[np.c_[x, y, z]], "xyz"))) == {"xy", "xz"}


def test_a_date_does_not_excuse_a_series(rng):
    assert sc.load_table(series(rng).assign(day=np.sort(rng.uniform(0, 1000, 1000)))).serial


def test_what_subjects_share_makes_no_link(rng):
    subject = np.repeat(np.arange(20), 50)
    data = frame(rng.normal(size=(1000, 4)) + 2 * rng.normal(size=(20, 4))[subject]).assign(who=subject)
    for options in {}, {"test": "fisher-z"}:
        assert not links(sc.discover(data, subject="who", **options))
    assert not links(sc.learn(data, subject="who"))


def test_a_batch_shift_makes_no_link_and_an_experiment_still_orients(rng):
    data = sc.simulate(graph=sc.Graph("xyuv", ["xy"]), interventions=[[], ["x"]], seed=1).data
    data.loc[data.targets == "x", ["u", "v"]] += 3
    assert sc.learn(data, targets="targets").summary == sc.Graph("xyuv", ["xy"])


def test_correlations_are_recovered_where_gaps_depend_on_another_column(rng):
    values = chain(rng, 20_000).to_numpy()
    gappy = values.copy()
    gappy[(values[:, 0] > 0) & (rng.random(20_000) < 0.8), 1] = np.nan
    assert estimated_moments(gappy)[0].matrix == pytest.approx(np.corrcoef(values.T), abs=0.015)


def test_penalty_multiplies_that_of_bic(rng):
    data, graph = chain(rng), sc.Graph("xyz", ["xy", "yz"])
    once, twice = (sc.score(data, graph, score="bic", penalty=each) for each in (1, 2))
    assert once - twice == pytest.approx(8 * np.log(1000) / 2)
    with pytest.raises(sc.InputError, match="penalty applies only"):
        sc.learn(data, score="bge", penalty=2)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("trial", {"treaty"}),
        ("independent_skewed", set()),
        ("ratings", {"ac", "bc", "cd", "de"}),
        ("chain_exponential", CHAIN),
        ("independent_one_wild_row", set()),
        ("independent_not_available", set()),
        ("independent_series", set()),
        ("independent_18_rows", set()),
    ],
)
@pytest.mark.parametrize("method", METHODS)
def test_the_listed_tables(name, expected, method, shared):
    assert links(method(shared / f"inputs/{name}.csv")) == expected


def test_quitting_smoking_is_linked_to_weight_gain_in_nhefs(shared):
    result = sc.learn(shared / "data/nhefs/nhefs.csv", knowledge=shared / "data/nhefs/tiers.txt")
    assert ("qsmk", "wt82_71", "-->") in result.summary.edges and "1,629 rows." in str(result)


def test_abalone_keeps_the_links_that_it_has_when_shuffled(shared):
    data = sc.read_table(shared / "data/tetrad/abalone.mixed.maximum.3.txt")
    shuffled = links(sc.learn(data.sample(frac=1, random_state=0)))
    assert len(links(sc.learn(data)) & shuffled) >= 0.9 * len(shuffled)
