"""Every view of an unproved result shows one graph, which obeys the knowledge."""

import json
import re
from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from click.testing import CliRunner
from fact_problems import noisy_facts
from random_scores import RandomScore

import satcausal as sc
from satcausal.cli.main import main
from satcausal.formats.facts_file import read_facts
from satcausal.formats.knowledge.loading import load_knowledge
from satcausal.graphs.graph import ARROW, CIRCLE
from satcausal.problem import Problem
from satcausal.reasoning.classes import Classes
from satcausal.reasoning.features import Features
from satcausal.report import pictures

NAMES = tuple(f"v{at}" for at in range(6))


def random_case(random, model):
    """A graph, and statements that are true of it."""
    order = random.permutation(NAMES).tolist()
    directed, bidirected = (
        np.triu(random.random((6, 6)) < share, 1) for share in (0.3, 0.15 * (model != "dag"))
    )
    graph = sc.Graph.from_matrices(order, directed, bidirected).reordered(NAMES)
    atoms = [kind(*pair) for kind in (sc.edge, sc.ancestor, sc.confounded) for pair in permutations(NAMES, 2)]
    known = [atom if atom.holds(graph) else ~atom for atom in atoms if random.random() < 0.25]
    return graph, [*known, sc.root(order[0])], order[0]


@pytest.mark.parametrize("model", ["dag", "latent", "cyclic"])
def test_no_mark_is_wrong_and_none_that_knowledge_bans_is_left_open(model):
    random = np.random.default_rng(0)
    evidence = RandomScore(6, 0) if model == "dag" else read_facts({"variables": list(NAMES), "facts": []})
    for _ in range(150):
        graph, known, root = random_case(random, model)
        features = Features(Problem(evidence, model, load_knowledge(known, NAMES)))
        shown, truth = Classes(features).of(graph), features.view(graph)
        assert (shown.adjacency == truth.adjacency).all()
        for a, b, kind in shown.edges:
            forward, backward = (features.tail(*ends).holds(graph) for ends in ((a, b), (b, a)))
            assert {"-->": forward, "o->": not backward, "<->": not (forward or backward)}.get(kind, True)
            for cause, effect in [(a, b)] + [(b, a)] * (kind in ("---", "o-o")):
                assert kind == "<->" or (effect != root and ~sc.ancestor(cause, effect) not in known)
        if model == "latent":  # it says at least what the class says
            settled = sc.pag(graph).marks != CIRCLE
            assert (shown.marks[settled] == sc.pag(graph).marks[settled]).all()
            assert (shown.marks[shown.index(root)][shown.adjacency[shown.index(root)]] == ARROW).all()


def cut_short(result):
    return replace(result, status=sc.Status.FEASIBLE, bound=result.objective + result.problem.sign * -1)


UNPROVED = {
    "discover": lambda: sc.discover(noisy_facts(0, 8, flip=0.4), knowledge=["root(v0)"]),
    "learn": lambda: cut_short(sc.learn(sc.example(300), knowledge=["root(Fatigue)"])),
}


@pytest.mark.parametrize("method", UNPROVED)
def test_all_views_show_the_printed_graph(method, tmp_path, monkeypatch, after_one_turn):
    after_one_turn()
    result, saved = UNPROVED[method](), str(tmp_path / "result.json")
    printed = str(result).partition("Key:")[0]
    assert result.status == "feasible" and result.summary.edges
    shown = re.findall(r"\w+ [-o<][-?][->o] \w+", printed)
    assert sorted(each.replace("-?>", "-->") for each in shown) == sorted(map(str, result.summary.edges))
    result.save(saved)
    assert sc.load(saved).summary == sc.read_graph(saved) == result.summary
    assert printed in str(sc.load(saved)) and not sc.load(saved).summary.proven
    for command in ("convert", "show"):
        path = str(tmp_path / f"{command}.graphml")
        assert CliRunner().invoke(main, [command, saved, "-o", path]).exit_code == 0
        assert sc.read_graph(path) == result.summary
    assert json.loads(CliRunner().invoke(main, ["distance", path, saved, "--json"]).stdout)["shd"] == 0
    monkeypatch.setattr(pictures, "graph_picture", lambda drawing: drawing)
    drawing = result.plot()
    assert drawing.graph.reordered(result.variables) == result.summary and drawing.title.endswith(
        "(no graph is proven best)"
    )


def test_a_result_with_no_graph_is_not_read_as_an_empty_one(tmp_path):
    sc.learn(sc.example(100), knowledge=["root(Cough)", "edge(Smoking, Cough)"]).save(tmp_path / "none.json")
    with pytest.raises(sc.InputError, match="no graph: its status is infeasible"):
        sc.read_graph(tmp_path / "none.json")


def test_the_key_of_a_two_headed_edge_claims_no_shared_cause():
    """The inducing path a <-> b <-> c <-> d joins a and d, which share no hidden cause."""
    edges = [("a", "b", "<->"), ("b", "c", "<->"), ("c", "d", "<->"), ("b", "d"), ("c", "a")]
    graph = sc.Graph("abcd", edges)
    known = [*(sc.edge(a, b) for a, b in edges[3:]), "not ancestor(a, d)", "not ancestor(d, a)"]
    result = sc.discover(graph, knowledge=[*known, "not confounded(a, d)"])
    assert "a <-> d" in str(result) and result.query("confounded(a, d)").verdict == "refuted"
    assert "in the graph, hidden causes link A and B, directly or through other variables" in str(result)
