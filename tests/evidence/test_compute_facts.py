import math

import numpy as np
import pandas as pd
import pytest

from satcausal.budget import Budget
from satcausal.errors import InputError
from satcausal.evidence.independence.facts import compute_facts
from satcausal.formats.tables.loading import load_table
from satcausal.graphs.graph import Graph

CHAIN = Graph("xyz", ["xy", "yz"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def chain(rng, y=lambda x, noise: x + noise):
    x, *noise = rng.normal(size=(3, 1000))
    middle = y(x, noise[0])
    return pd.DataFrame({"x": x, "y": middle, "z": middle + noise[1]})


def facts_of(data, table=None, **options):
    return compute_facts(load_table(data, **(table or {})), Budget(), **options)


def by_name(facts):
    return {(frozenset(f[:2]), frozenset(f.given)): f.weight * (-1) ** f.independent for f in facts}


@pytest.mark.parametrize("weights", ["bayes", "pvalue", "constant", "hard"])
def test_the_true_graph_violates_nothing(rng, weights):
    facts = facts_of(chain(rng), weights=weights, alpha=0.01)
    assert (len(facts), facts.cost(CHAIN), facts.in_nats) == (6, 0, weights in ("bayes", "pvalue"))
    assert facts.cost(Graph("xyz", ["xy", "zy"])) > 0
    if not facts.in_nats:
        assert set(facts.weight) == {1.0 if weights == "constant" else math.inf}


def test_pvalue_weights_are_log_distances_from_alpha(rng):
    facts = facts_of(chain(rng), test=lambda *_: 0.5, weights="pvalue")
    assert facts.independent.all()
    np.testing.assert_allclose(facts.weight, math.log(10))


@pytest.mark.parametrize("test", ["fisher-z", "g2", "cg", "kernel", "hsic"])
def test_scale_and_column_order_do_not_matter(rng, test):
    frame = pd.DataFrame(rng.normal(size=(300, 4)).cumsum(axis=1), columns=list("abcd"))
    for name in {"g2": "abcd", "cg": "bd", "kernel": "b"}.get(test, ""):
        frame[name] = np.digitize(frame[name], [-1, 1])
    other = (frame * [1, 10, 1000, 7] + 100)[list("cadb")]
    assert by_name(facts_of(other, test=test)) == pytest.approx(by_name(facts_of(frame, test=test)), rel=1e-4)


def test_a_covariance_matrix_gives_the_same_facts(rng):
    frame = chain(rng).assign(k=1.0)
    assert by_name(facts_of(frame.cov(), {"sample_size": 1000})) == pytest.approx(by_name(facts_of(frame)))


def test_a_constant_column_is_isolated(rng):
    facts = facts_of(chain(rng).assign(k="same")[list("xkyz")])
    assert (facts.isolated, len(facts)) == (("k",), 6)
    assert facts.cost(Graph("xkyz", CHAIN.edges)) == 0
    assert any("constant: 'k'" in note for note in facts.notes)


def test_all_sets_up_to_twelve_variables_then_a_stated_limit(rng):
    values = rng.normal(size=(100, 63))
    assert len(facts_of(values[:, :11])) == 28160
    assert not any("limited" in note for note in facts_of(values[:, :12]).notes)
    assert "limited to size 4" in facts_of(values[:, :13]).notes[-1]
    assert len(facts_of(values[:, :62], max_conditioning=0)) == 62 * 61 / 2
    with pytest.raises(InputError, match="Lower max_conditioning"):
        facts_of(values[:, :62], max_conditioning=None)
    with pytest.raises(InputError, match="allow 62"):
        facts_of(values)


def test_a_spent_budget_keeps_whole_sizes_and_says_so(rng):
    class Interrupted(Budget):
        expired = False

    def test(x, y, given):
        budget.expired = given.shape[1] == 2
        return 0.5

    budget = Interrupted()
    facts = compute_facts(load_table(rng.normal(size=(50, 12))), budget, test=test, max_conditioning=3)
    largest = max(len(fact.given) for fact in facts)
    assert len(facts) == 66 * sum(math.comb(10, size) for size in range(largest + 1))
    assert largest < 3
    assert f"Time ran out, so conditioning sets were limited to size {largest}." in facts.notes


def test_oracle_facts_are_hard_and_cover_hidden_nodes_and_experiments():
    graph = Graph("abhc", ["ha", "hb", "bc"])
    facts = compute_facts(graph, Budget(), hidden=["h"], interventions=[[], ["b"]])
    assert (facts.variables, len(facts), set(facts.weight)) == (("a", "b", "c"), 12, {math.inf})
    assert facts.cost(Graph("abc", [("a", "b", "<->"), "bc"])) == 0
    assert facts.cost(Graph("abc", ["ba", "bc"])) == math.inf


def test_a_hard_intervention_orients_the_chain(rng):
    facts = facts_of([chain(rng), chain(rng, lambda x, noise: noise)], {"targets": [[], ["y"]]})
    rivals = [facts.cost(Graph("xyz", edges)) for edges in (["yx", "zy"], ["yx", "yz"])]
    assert min(rivals) > facts.cost(CHAIN) + 2


def test_a_target_held_at_one_value_is_conditioned_on(rng):
    def fork(y):
        return pd.DataFrame({"x": y + rng.normal(size=1000), "y": y, "z": y + rng.normal(size=1000)})

    facts = facts_of([fork(rng.normal(size=1000)), fork(np.ones(1000))], {"targets": [[], ["y"]]})
    assert [fact[:4] for fact in facts if fact.intervened] == [("x", "z", ("y",), True)]


@pytest.mark.parametrize("known", [True, False])
def test_mechanism_changes_become_intervention_nodes(rng, known):
    parts = {
        "plain": chain(rng),
        "slope": chain(rng, lambda x, noise: 2 * x + noise),
        "shift": chain(rng).eval("z = z + 1"),
    }
    options = {"targets": {"slope": "y", "shift": "z"}, "intervention": "soft"} if known else {}
    facts = facts_of(parts, options)
    assert facts.context == ("I_slope", "I_shift")
    assert facts.context_targets == ((("y",), ("z",)) if known else (None, None))
    assert not any({fact.x, fact.y} == set(facts.context) for fact in facts)
    nodes = [("I_slope", "y"), ("I_shift", "z"), ("I_slope", "I_shift", "<->")]
    assert facts.cost(Graph(facts.variables, [*CHAIN.edges, *nodes])) == 0
    assert facts.cost(Graph(facts.variables, ["yx", "yz", *nodes])) > 10


def test_overlapping_data_sets_never_test_an_unmeasured_pair(rng):
    facts = facts_of([chain(rng)[["x", "y"]], chain(rng)[["z", "y"]]])
    assert [fact[:4] for fact in facts] == [("x", "y", (), False), ("y", "z", (), False)]


def test_samples_of_one_setting_add_their_evidence_without_pooling(rng):
    parts = [chain(rng), chain(rng) + 10]
    first, second = (by_name(facts_of(part, test="fisher-z")) for part in parts)
    both = by_name(facts_of(parts, {"targets": {}}, test="fisher-z"))
    assert both == pytest.approx({key: first[key] + second[key] for key in first})


@pytest.mark.parametrize("columns", [["x"], ["k"], ["x", "k"]])
def test_no_pairs_give_no_facts(rng, columns):
    assert len(facts_of(chain(rng).assign(k=1)[columns])) == 0


@pytest.mark.parametrize(
    "options", [{"weights": "bic"}, {"alpha": 5}, {"max_conditioning": -1}, {"hidden": ["x"]}]
)
def test_bad_options_are_named(rng, options):
    with pytest.raises(InputError, match=next(iter(options))):
        facts_of(chain(rng), **options)
