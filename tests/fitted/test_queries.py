"""Answers of a fitted model, against enumeration, closed forms and the generators of the data."""

import itertools
import json
from functools import reduce

import numpy as np
import pandas as pd
import pytest

import satcausal as sc
from satcausal.fitted import exact


@pytest.fixture(scope="module")
def categorical():
    """A model, and its joint distribution's factors with an axis for every variable."""
    data, graph = sc.simulate("discrete", variables=7, degree=3, rows=2000, seed=1)
    model, factors = sc.fit(data, graph, ess=1), {}
    for name, table in model.network.tables.items():
        axes = [graph.index(each) for each in (*graph.parents(name), name)]
        others = [at for at in range(len(graph.nodes)) if at not in axes]
        factors[name] = np.expand_dims(table.transpose(np.argsort(axes)), others)
    return model, factors


def enumerated(model, factors, target, given, do=()):
    joint = reduce(np.multiply, [own for name, own in factors.items() if name not in do])
    states, known = model.network.states, given | dict(do)
    joint = np.broadcast_to(joint, [len(own) for own in states.values()])
    kept = joint[
        tuple(own.index(known[name]) if name in known else slice(None) for name, own in states.items())
    ]
    left = [name for name in states if name not in known]
    margin = kept.sum(axis=tuple(at for at, name in enumerate(left) if name != target))
    return margin / margin.sum()


def test_categorical_answers_equal_enumeration(categorical):
    model, random = categorical[0], np.random.default_rng(0)
    for _, row in model.sample(60).iterrows():
        target, *others = random.permutation(row.index).tolist()
        seen, done = random.integers(4, size=2)
        given, do = row[others[:seen]].to_dict(), row[others[seen : seen + done]].to_dict()
        answer = model.query(target, given=given, do=do)
        assert answer.exact and answer.mean is None
        assert answer.probabilities.to_numpy() == pytest.approx(enumerated(*categorical, target, given, do))


@pytest.mark.parametrize("share", [0, 0.02, 0.5])
def test_each_row_is_predicted_from_the_values_that_it_has(categorical, share):
    model = categorical[0]
    rows = model.sample(600).set_axis(range(1200, 0, -2))
    rows = rows.mask(np.random.default_rng(0).random(rows.shape) < share)
    predicted = model.predict(rows, "X3")
    assert predicted.index.equals(rows.index)
    for at, row in rows[::4].drop(columns="X3").iterrows():
        likeliest = enumerated(*categorical, "X3", row.dropna().to_dict()).argmax()
        assert predicted[at] == model.network.states["X3"][likeliest]


def test_a_question_too_large_to_contract_is_sampled(categorical, monkeypatch):
    monkeypatch.setattr(exact, "MOST_CELLS", 1)
    given = {"X0": "s0", "X5": "s1"}
    answer = categorical[0].query("X3", given=given)
    exact._plan.cache_clear()
    assert not answer.exact
    assert answer.probabilities.to_numpy() == pytest.approx(enumerated(*categorical, "X3", given), abs=0.01)


def test_much_evidence_does_not_underflow():
    random = np.random.default_rng(0)
    cause = np.arange(200) % 2
    signs = {f"s{at}": cause + random.integers(2, size=200) for at in range(100)}  # 0 and 2 reveal the cause
    model = sc.fit(
        {"cause": cause, **signs}, [("cause", name) for name in signs], ess=1e-6, categories="counts"
    )
    given = {name: 2 * (at > 50) for at, name in enumerate(signs)}
    assert model.query("cause", given=given).probabilities.tolist() == pytest.approx([1, 0])


def normal_answer(data, graph, target, given, do):
    """The mean and standard deviation, from least squares and the joint covariance."""
    names = list(data)
    weights, intercepts, variances = np.zeros((len(names),) * 2), np.zeros(len(names)), np.zeros(len(names))
    for at, name in enumerate(names):
        parents = list(graph.parents(name))
        design = np.column_stack([np.ones(len(data)), data[parents]])
        line = np.linalg.lstsq(design, data[name])[0]
        if name in do:
            intercepts[at] = do[name]
        else:
            intercepts[at], variances[at] = line[0], np.var(data[name] - design @ line)
            weights[at, [names.index(each) for each in parents]] = line[1:]
    mixing = np.linalg.inv(np.eye(len(names)) - weights)
    means, covariance = mixing @ intercepts, mixing * variances @ mixing.T
    at, seen = names.index(target), [names.index(each) for each in given]
    slopes = np.linalg.solve(covariance[np.ix_(seen, seen)], covariance[seen, at])
    mean = means[at] + slopes @ (np.array([*given.values()]) - means[seen])
    return mean, np.sqrt(covariance[at, at] - slopes @ covariance[seen, at])


def test_gaussian_answers_equal_the_closed_form():
    data, graph = sc.simulate(variables=7, degree=3, rows=500, seed=2)
    model, random = sc.fit(data := data * 10 + 100, graph), np.random.default_rng(0)
    for _, row in data.head(40).iterrows():
        target, *others = random.permutation(row.index).tolist()
        seen, done = random.integers(4, size=2)
        given, do = row[others[:seen]].to_dict(), row[others[seen : seen + done]].to_dict()
        answer = model.query(target, given=given, do=do)
        mean, deviation = normal_answer(data, graph, target, given, do)
        assert answer.exact and answer.mean == pytest.approx(mean, rel=1e-9)
        assert answer.interval == pytest.approx(mean + np.array([-1, 1]) * 1.959964 * deviation)
    rows = data.head(30).mask(random.random((30, 7)) < 0.4)
    expected = [
        normal_answer(data, graph, "X0", row.dropna().to_dict(), {})[0]
        for _, row in rows.drop(columns="X0").iterrows()
    ]
    assert model.predict(rows, "X0").tolist() == pytest.approx(expected)


def test_the_error_of_a_mean_is_the_usual_one():
    for rows in 400, 40_000:
        values = np.random.default_rng(0).normal(size=rows)
        answer = sc.fit({"x": values}, sc.Graph("x")).query("x")
        assert answer.error == pytest.approx(rows**-0.5, rel=0.35)


def curved(rows, seed, dose=None):
    """Age confounds a dose whose effect has a peak. A count, a cost and a nominal outcome follow."""
    random = np.random.default_rng(seed)
    age, sex = random.normal(size=rows), random.choice(["f", "m"], rows)
    dose = np.tanh(age) + 0.7 * random.normal(size=rows) if dose is None else np.full(rows, dose)
    marker = 2 * np.exp(-(dose**2)) + age * np.where(sex == "f", 1, 0.3) + 0.5 * random.normal(size=rows)
    visits = random.poisson(np.exp(0.4 * marker))
    cost = np.exp(0.5 * marker + 0.4 * random.normal(size=rows))
    utilities = np.column_stack([0 * marker, marker, -marker]) + random.gumbel(size=(rows, 3))
    ward = np.array(["east", "north", "west"])[utilities.argmax(axis=1)]
    columns = {"age": age, "sex": sex, "dose": dose, "marker": marker}
    return pd.DataFrame(columns | {"visits": visits, "cost": cost, "ward": ward})


CURVED = [
    ("age", "dose"),
    *((cause, "marker") for cause in ("age", "sex", "dose")),
    *(("marker", effect) for effect in ("visits", "cost", "ward")),
]


@pytest.mark.parametrize(("missing", "dose"), [(0, -1.0), (0.15, 0.2)])
def test_curved_mixed_interventions_match_the_generator(missing, dose):
    data = curved(3000, 0)
    model = sc.fit(data.mask(np.random.default_rng(0).random(data.shape) < missing), CURVED)
    truth, drawn = curved(100_000, 1, dose), model.sample(20_000, do={"dose": dose})
    assert (drawn.dose == dose).all() and set(drawn.visits) <= set(data.visits) and drawn.cost.min() > 0
    for name in "marker", "visits", "cost":
        answer = model.query(name, do={"dose": dose})
        assert not answer.exact and answer.error < 0.1 * data[name].std()
        assert answer.mean == pytest.approx(truth[name].mean(), abs=3 * answer.error)
        assert drawn[name].mean() == pytest.approx(answer.mean, abs=0.03 * data[name].std())
    shares = truth.ward.value_counts(normalize=True).sort_index()
    answer = model.query("ward", do={"dose": dose})
    assert answer.probabilities.to_numpy() == pytest.approx(shares, abs=0.025)
    assert json.loads(json.dumps(answer.to_dict()))["exact"] is False


def test_evidence_below_a_variable_informs_it():
    model, truth = sc.fit(curved(3000, 0), CURVED), curved(400_000, 1)
    alike = truth[(truth.ward == "west") & (truth.cost.between(0.9, 1.1))]
    answer = model.query("marker", given={"ward": "west", "cost": 1})
    assert answer.mean == pytest.approx(alike.marker.mean(), abs=0.08)
    assert answer.interval == pytest.approx(alike.marker.quantile([0.025, 0.975]).tolist(), abs=0.15)
    assert model.predict({"ward": ["west"], "cost": [1]}, "marker")[0] == pytest.approx(answer.mean, abs=0.1)


def test_values_missing_at_random_leave_no_bias():
    data, graph = sc.simulate(graph=sc.Graph("xy", ["xy"]), rows=4000)
    model = sc.fit(data.assign(y=data.y.where(data.x < 0.3)), graph)
    assert abs(data.y[data.x < 0.3].mean() - data.y.mean()) > 0.15
    assert model.query("y").mean == pytest.approx(data.y.mean(), abs=0.05)


@pytest.mark.parametrize("seed", [0, 2, 3])
def test_an_intervention_is_answered_only_if_all_dags_of_the_class_agree(seed):
    data, graph = sc.simulate(variables=5, degree=2.4, rows=200, seed=seed)
    model, dags = sc.fit(data, sc.cpdag(graph)), list(sc.dags(sc.cpdag(graph)))
    for (target, cause, other), role in itertools.product(itertools.permutations(data, 3), range(3)):
        given, do = {other: 0.5} if role == 1 else {}, {cause: 1.0} | ({other: 0.5} if role == 2 else {})
        if role == 0 and other != min(set(data) - {target, cause}):
            continue
        means = [normal_answer(data[list(graph.nodes)], each, target, given, do)[0] for each in dags[:8]]
        try:
            answer = model.query(target, given=given, do=do)
        except sc.InputError as refusal:
            assert "leaves open" in str(refusal)
            assert role or len(dags) > 8 or np.ptp(means) > 1e-9
        else:
            assert means == pytest.approx([answer.mean] * len(means))
