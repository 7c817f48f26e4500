"""Effects on graphs that are taken as true."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit
from small_graphs import random_graph

import satcausal as sc
from satcausal.cli.main import main
from satcausal.studies.linear import LinearModel

CONFOUNDED = sc.Graph("xyz", ["zx", "zy", "xy"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def confounded(rng, rows=2000):
    z = rng.normal(size=rows)
    x = z + rng.normal(size=rows)
    return pd.DataFrame({"x": x, "y": 2 * x + 3 * z + rng.normal(size=rows), "z": z})


def covers(effect, truth):
    return effect.identified and effect.interval[0] < truth < effect.interval[1]


@pytest.mark.parametrize("form", [lambda same: same, sc.cpdag, sc.mag, sc.pag])
def test_population_covariances_give_the_true_effect_or_a_range_that_holds_it(form):
    identified = 0
    for seed in range(25):
        truth = random_graph(seed, 7, 0.35, 0.1 * (form is not sc.cpdag))
        model = LinearModel(truth, np.random.default_rng(seed))
        total = np.linalg.inv(np.eye(7) - model.effects)
        covariance = pd.DataFrame(total.T @ model.loadings.T @ model.loadings @ total, columns=truth.nodes)
        table = sc.load_table(covariance, sample_size=1000)
        for a, b in [*np.argwhere(truth.ancestry)[:4].tolist(), (0, 1)]:
            found = sc.effect(table, f"v{a}", f"v{b}", graph=form(truth))
            identified += found.identified and found.has_path
            if found.identified:
                assert found.estimate == pytest.approx(total[a, b], abs=1e-9)
            else:
                assert found.estimate is found.interval is None and found.reasons and found.remedies
                assert (found.bounds is not None) == (form is sc.cpdag)
                assert not found.bounds or found.bounds[0] - 1e-9 <= total[a, b] <= found.bounds[1] + 1e-9
    assert identified >= 5


def test_the_estimate_is_least_squares_in_the_columns_own_units(rng):
    data = confounded(rng) * [1e-3, 1e4, 7] + 1e3
    found = sc.effect(data, "x", "y", graph=CONFOUNDED)
    slope = np.linalg.lstsq((data - data.mean())[["x", "z"]], data.y - data.y.mean())[0][0]
    assert found.adjustment == ("z",) and found.estimate == pytest.approx(slope, rel=1e-7)
    assert covers(found, 2e7) and "95% interval" in str(found).splitlines()[0]


def uneven_noise(rng):
    data = confounded(rng, 300)
    return data.assign(y=data.y + data.x**2 * rng.normal(size=300)), {}, 2


def curved_confounding(rng):
    z = rng.normal(size=1000)
    x = np.abs(z) + rng.normal(size=1000)
    return pd.DataFrame({"x": x, "y": x + 2 * np.hypot(1, z) + rng.normal(size=1000), "z": z}), {}, 1


def varying_effect(rng):
    z = rng.normal(size=1000)
    x = rng.random(1000) < expit(z - 1.5)
    return pd.DataFrame({"x": x, "y": x * (1 + 2 * z) + z + rng.normal(size=1000), "z": z}), {}, 1


def missing_values_that_follow_the_outcome(rng):
    data = confounded(rng, 400)
    data["y"] += 4 * rng.normal(size=400)
    return data.assign(z=data.z.mask(rng.random(400) < expit(data.y - 3) * 0.9)), {}, 2


def subjects_with_their_own_level(rng):
    data, patient = confounded(rng, 400), np.repeat(np.arange(50), 8)
    level = rng.normal(size=50)[patient]
    return data.assign(x=data.x + level, y=data.y + 6 * level, patient=patient), {"subject": "patient"}, 2


def subjects_in_one_arm_each(rng):
    patient, z = np.repeat(np.arange(50), 8), rng.normal(size=400)
    y = patient % 2 + z + 2 * rng.normal(size=50)[patient] + rng.normal(size=400)
    return pd.DataFrame({"x": patient % 2, "y": y, "z": z, "patient": patient}), {"subject": "patient"}, 1


def yes_or_no(rng):
    z = rng.normal(size=600)
    x = rng.random(600) < expit(z)
    y = np.where(rng.random(600) < expit(x + 2 * z), "yes", "no")
    grid = rng.normal(size=100_000)
    return pd.DataFrame({"x": x, "y": y, "z": z}), {}, expit(1 + 2 * grid).mean() - expit(2 * grid).mean()


@pytest.mark.parametrize(
    "study",
    [
        uneven_noise,
        curved_confounding,
        varying_effect,
        missing_values_that_follow_the_outcome,
        subjects_with_their_own_level,
        subjects_in_one_arm_each,
        yes_or_no,
    ],
)
def test_intervals_cover_where_plain_least_squares_fails(study, rng):
    """benchmarks/effects.py measures the coverage itself."""
    studies = [study(rng) for _ in range(20)]
    found = [(sc.effect(data, "x", "y", graph=CONFOUNDED, **more), true) for data, more, true in studies]
    errors = [(each.estimate - true) / np.ptp(each.interval) * 2 * 1.96 for each, true in found]
    assert sum(covers(*each) for each in found) >= 17
    assert abs(np.mean(errors)) < 3 / 20**0.5 and 0.5 < np.std(errors) < 1.5


def test_a_table_of_counts_gives_the_textbook_risk_difference_and_odds_ratio():
    counts = pd.DataFrame({"x": [1, 1, 0, 0], "y": [1, 0, 1, 0], "n": [60, 140, 30, 270]})
    found = sc.effect(counts, "x", "y", graph=sc.Graph("xy", ["xy"]), frequency="n")
    odds, reach = 60 * 270 / (140 * 30), 1.96 * (1 / counts.n).sum() ** 0.5
    assert found.estimate == pytest.approx(0.2) and found.odds_ratio.estimate == pytest.approx(odds)
    assert found.odds_ratio.interval == pytest.approx(odds * np.exp([-reach, reach]), rel=0.01)
    hidden = sc.effect(counts, "x", "y", graph=sc.Graph("xy", ["xy", ("x", "y", "<->")]), frequency="n")
    assert not hidden.identified and hidden.bounds == pytest.approx((-0.34, 0.66))


def test_a_group_with_no_events_has_a_risk_difference_and_no_odds_ratio():
    counts = pd.DataFrame({"x": [1, 1, 0], "y": [1, 0, 0], "n": [20, 80, 100]})
    found = sc.effect(counts, "x", "y", graph=sc.Graph("xy", ["xy"]), frequency="n")
    assert found.estimate == pytest.approx(0.2) and found.odds_ratio is None and found.interval[0] > 0.1


def test_each_level_of_a_cause_is_compared_with_one_reference(rng):
    z = rng.normal(size=3000)
    x = np.array(["a", "b", "c"])[np.digitize(z + 2 * rng.normal(size=3000), [-1, 1])]
    data = pd.DataFrame({"x": x, "y": 3 * (x == "b") + (x == "c") + z + rng.normal(size=3000), "z": z})
    found = sc.effect(data, "x", "y", graph=CONFOUNDED)
    sizes = {level: size.estimate for level, size in found.contrasts.items()}
    assert sizes == pytest.approx({"b": 3, "c": 1}, abs=0.15) and found.compared == "x = c against a"
    assert covers(sc.effect(data, "x", "y", graph=CONFOUNDED, contrast=("c", "b")), -2)
    with pytest.raises(sc.InputError, match="unordered categories"):
        sc.effect(data, "z", "x", graph=CONFOUNDED)


def test_groups_that_do_not_overlap_get_no_number(rng):
    z = rng.normal(size=1000)

    def effect(x):
        data = pd.DataFrame({"x": x, "y": x + z + rng.normal(size=1000), "z": z})
        return sc.effect(data, "x", "y", graph=CONFOUNDED, types={"x": "categorical"})

    apart, poor = effect(z > 0), effect(rng.random(1000) < expit(4 * z))
    assert not apart.identified and apart.estimate is None and "do not overlap" in str(apart)
    assert poor.identified and "overlap poorly" in str(poor)
    assert effect(rng.random(1000) < expit(z - 3)).overlap > 0.9  # a rare treatment is no lack of overlap


def test_a_proposed_set_is_used_or_the_path_that_spoils_it_is_named():
    graph = sc.Graph("xyambw", ["xw", "wy", "ax", "am", "bm", "by"])
    assert sc.effect(None, "x", "y", graph=graph, adjustment=["m", "a"]).adjustment == ("a", "m")
    collider = sc.effect(None, "x", "y", graph=graph, adjustment=["m"])
    assert not collider.identified and list(map(str, collider.open_paths)) == ["x <-- a --> m <-- b --> y"]
    assert "opens it at 'm'" in str(collider) and collider.minimal_sets == ((),)
    assert "x --> w" in sc.effect(None, "x", "y", graph=graph, adjustment="w").reasons[0]


def test_an_unmeasured_node_is_named_as_what_to_measure(rng):
    found = sc.effect(confounded(rng).rename(columns={"z": "Z"}), "x", "y", graph=CONFOUNDED)
    assert not found.identified and found.bounds is None and found.remedies[0] == "Measure 'z'."
    assert "x <-- z --> y" in found.reasons[0] and "Did you mean 'Z'?" in str(found)


def test_the_knowledge_that_is_asked_for_settles_a_class(rng):
    data = pd.DataFrame(rng.normal(size=(2000, 3)).cumsum(axis=1), columns=list("xyz"))
    chain = sc.Graph("xyz", [("x", "y", "---"), ("y", "z", "---")])
    found = sc.effect(data, "x", "z", graph=chain)
    assert found.bounds == pytest.approx((0, 1), abs=0.1) and "edge(x, y) or edge(y, x)" in found.remedies[0]
    for knowledge in "edge(x, y)", "ancestor(x, z)", "root(x)":
        assert covers(sc.effect(data, "x", "z", graph=chain, knowledge=knowledge), 1)
    assert sc.effect(data, "x", "z", graph=chain, knowledge="edge(y, x)").interval == (0, 0)


def test_the_experiment_that_is_asked_for_settles_hidden_confounding(rng):
    x = rng.normal(size=500)
    trial = pd.DataFrame({"x": x, "y": 2 * x + 3 * rng.normal(size=500)})
    parts = {"cohort": confounded(rng)[["x", "y"]], "trial": trial}
    found = sc.effect(parts, "x", "y", graph=CONFOUNDED, targets={"trial": "x"})
    assert covers(found, 2) and found.rows == 500


def test_lagged_columns_confound_although_the_graph_does_not_link_them():
    graph = sc.Graph(["x", "y", "x_lag1", "y_lag1"], [("x_lag1", "x"), ("y_lag1", "y"), ("x", "y")])
    assert sc.effect(None, "x", "y", graph=graph).minimal_sets == (("x_lag1",), ("y_lag1",))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cause": "w"}, "Unknown variable"),
        ({"cause": "y"}, "two different"),
        ({"adjustment": ["y"]}, "cause or the outcome"),
        ({"contrast": (100, 0)}, "within that range"),
        ({"graph": sc.Graph("xyz", ["xy", "yx"])}, "no feedback"),
        ({"graph": sc.Graph("xyz", ["xy", "yz", ("x", "z", "<->")], form="mag")}, "is not one"),
        ({"graph": 3}, "graph must be"),
        ({"exclude": ["x"]}, "Unknown column 'x'"),
    ],
)
def test_bad_input_is_refused(rng, options, message):
    with pytest.raises(sc.InputError, match=message):
        sc.effect(confounded(rng), **{"cause": "x", "outcome": "y", "graph": CONFOUNDED} | options)


def test_the_command_prints_the_same_and_ignores_columns_that_the_graph_lacks(rng, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = confounded(rng)
    data.assign(copy=data.x).to_csv("data.csv", index=False)
    sc.write_graph(CONFOUNDED, "graph.dagitty")
    command = ["effect", "data.csv", "--cause", "x", "--outcome", "y", "--graph", "graph.dagitty", "--json"]
    content = json.loads(CliRunner().invoke(main, command).stdout)
    assert content["interval"] == pytest.approx(sc.effect(data, "x", "y", graph=CONFOUNDED).interval)
    assert content["adjustment"] == ["z"]
    spoiled = json.loads(CliRunner().invoke(main, [*command, "--adjustment", ""]).stdout)
    assert spoiled["open_paths"] == ["x <-- z --> y"] and spoiled["estimate"] is None
