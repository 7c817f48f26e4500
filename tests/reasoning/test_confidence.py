import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from fact_problems import all_graphs, noisy_facts

import satcausal as sc
from satcausal.cli.main import main
from satcausal.engines.facts.sampling import weighting


def test_stability_separates_firm_claims_from_open_ones():
    asked = ["ancestor(Inflammation, Cough)", "ancestor(Cough, Smoking)", "ancestor(Smoking, Cough)"]
    table = sc.stability(sc.example(), asked, replicates=20)
    assert table.supported[0] > 0.7 and table.refuted[1] > 0.7 and table.tied[2] > 0.7
    assert table.iloc[:, 1:].sum(axis=1).tolist() == pytest.approx([1, 1, 1])


def test_resamples_differ_but_repeat_with_the_seed():
    runs = [sc.stability(sc.example(100), replicates=10, seed=seed) for seed in (1, 1, 2)]
    assert runs[0].equals(runs[1]) and not runs[0].equals(runs[2])
    assert runs[0].refuted.between(0.1, 0.9).any()


def test_facts_cannot_be_resampled():
    with pytest.raises(sc.InputError, match="rows"):
        sc.stability({"variables": ["a"], "facts": []})


@pytest.mark.parametrize("seed", range(4))
def test_a_shared_search_gives_the_margins_of_separate_ones(seed):
    facts = noisy_facts(seed, 6, flip=0.15)
    knowledge = ["not ancestor(v0, v1)"] * (seed % 2)
    table, alone = (
        sc.discover(facts, knowledge=knowledge).ancestors(),
        sc.discover(facts, knowledge=knowledge),
    )
    pairs = list(zip(table.source, table.target, strict=True))
    signs = alone.in_best_graphs([sc.ancestor(*pair) for pair in pairs])
    assert signs == np.select([table.margin > 0, table.margin < 0], ["all", "none"], "some").tolist()
    assert table.margin.tolist() == [alone.query(sc.ancestor(*pair)).margin for pair in pairs]


def test_the_threshold_grows_with_tests_and_shrinks_with_rows():
    def threshold(data):
        return sc.discover(data).query("ancestor(Smoking, Pollution)").threshold

    assert threshold(sc.example(200)) > threshold(sc.example(2000)) > threshold(sc.example(2000).iloc[:, :5])


def test_the_posterior_obeys_knowledge_and_equals_brute_force():
    data = sc.example(60).iloc[:, :4].set_axis(["v0", "v1", "v2", "v3"], axis=1)
    result = sc.learn(data, knowledge=["edge(v0, v1)", "not adjacent(v1, v3)"])
    graphs = all_graphs(4, "dag")
    weights = np.exp([-result.problem.cost(graph) - result.objective for graph in graphs])
    expected = np.average([graph.ancestry for graph in graphs], axis=0, weights=weights)
    assert result.posterior().ancestor.tolist() == pytest.approx(expected[~np.eye(4, dtype=bool)])


@pytest.mark.parametrize(
    ("size", "options"),
    [
        (4, {"model": "dag"}),
        (3, {}),
        (3, {"model": "cyclic"}),
        (3, {"knowledge": ["ancestor(v2, v0)", "weighted(not adjacent(v0, v1), 2)"]}),
        # No change to one pair leads from one side of this to the other.
        (3, {"knowledge": ["(edge(v0, v1) and edge(v1, v2)) or (edge(v2, v1) and edge(v1, v0))"]}),
        (3, {"targets": "set"}),
    ],
)
def test_sampled_probabilities_match_a_sum_over_all_graphs(size, options):
    names = [f"v{i}" for i in range(size)]
    chain = sc.Graph(names, list(pairwise(names)))
    experiments = [[], ["v1"]] if "targets" in options else None
    data = sc.simulate(graph=chain, rows=80, interventions=experiments).data
    assert_sampled_well(sc.discover(data.rename(columns={"targets": "set"}), **options))


@pytest.mark.parametrize("seed", range(3))
def test_sampling_crosses_the_barriers_that_knowledge_raises(seed):
    rng = np.random.default_rng(4)
    effects, order = np.triu(rng.uniform(0.4, 1, (4, 4)) * (rng.random((4, 4)) < 0.6), 1), rng.permutation(4)
    values = rng.normal(size=(2000, 4)) @ np.linalg.inv(np.eye(4) - effects[order][:, order])
    data = pd.DataFrame(values, columns=["v0", "v1", "v2", "v3"])
    assert_sampled_well(sc.discover(data, model="dag", knowledge=["separated(v0, v3)"], seed=seed))


def assert_sampled_well(result):
    size = len(result.variables)
    temperature, edge, confounder = weighting(result.problem.evidence)
    graphs = all_graphs(size, result.problem.model)
    energies = [
        result.problem.cost(g) / temperature + edge * g.directed.sum() + confounder * g.bidirected.sum() / 2
        for g in graphs
    ]
    features = [(graph.directed, graph.ancestry, graph.bidirected) for graph in graphs]
    expected = np.average(features, axis=0, weights=np.exp(min(energies) - np.array(energies)))
    table = result.posterior()
    found = table[["edge", "ancestor", "confounded"]].to_numpy().T
    assert found == pytest.approx(expected[:, ~np.eye(size, dtype=bool)], abs=0.07)
    assert not found[expected[:, ~np.eye(size, dtype=bool)] == 0].any()
    assert table.error.max() <= 0.025


def test_sampled_probabilities_repeat_and_need_nats():
    data = sc.example().iloc[:, :4]
    pd.testing.assert_frame_equal(sc.discover(data).posterior(), sc.discover(data).posterior())
    with pytest.raises(sc.InputError, match="nats"):
        sc.discover(data, weights="constant").posterior()


def test_sampling_copes_with_a_lone_or_constant_column():
    data = sc.example().iloc[:, :2].assign(flat=1.5)
    table = sc.discover(data).posterior().set_index(["source", "target"])
    assert not table.loc["flat"].drop(columns="error").to_numpy().any()
    assert sc.discover(data.iloc[:, :1]).posterior().empty


@pytest.mark.parametrize(
    "command",
    [
        ["posterior"],
        ["posterior", "--score", "bic"],
        ["stability", "--replicates", "3", "--score", "bic"],
    ],
)
def test_commands_print_a_row_per_pair(command):
    printed = CliRunner().invoke(main, [*command, "example", "--json"], catch_exceptions=False).stdout
    assert len(pd.DataFrame(json.loads(printed)["rows"])) == 30


def test_a_posterior_that_runs_out_of_time_is_one_message():
    arguments = ["posterior", "example", "--time-limit", "0.0001"]
    run = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert run.exit_code == 1 and "Raise time_limit" in run.stderr


@pytest.mark.parametrize("command", [["posterior"], ["stability", "--replicates", "2"], ["alternatives"]])
def test_commands_say_how_many_rows_were_left_out(command, tmp_path):
    data = sc.example(200).iloc[:, :3]
    data.iloc[:7, 1] = np.nan
    data.to_csv(path := tmp_path / "gaps.csv", index=False)
    printed = (
        CliRunner()
        .invoke(main, [*command, str(path), "--missing", "complete"], catch_exceptions=False)
        .stdout
    )
    assert (
        all(f"Note: {note}" in printed for note in sc.load_table(path, missing="complete").notes)
        and "193" in printed
    )
