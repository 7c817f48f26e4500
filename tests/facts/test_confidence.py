import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from fact_problems import all_graphs, noisy_facts

import satcausal as sc
from satcausal.cli.main import main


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
    with pytest.raises(sc.InputError, match=r"ancestor\(v0, v3\)"):
        sc.learn(data, knowledge=["ancestor(v0, v3)"]).posterior()


@pytest.mark.parametrize("command", [["posterior"], ["stability", "--replicates", "3", "--score", "bic"]])
def test_commands_print_a_row_per_pair(command):
    printed = CliRunner().invoke(main, [*command, "example", "--json"], catch_exceptions=False).stdout
    assert len(pd.DataFrame(json.loads(printed)["rows"])) == 30
