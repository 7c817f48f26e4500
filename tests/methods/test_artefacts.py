"""Differences that come from a score's form or a file's rounding never orient an edge."""

import numpy as np
import pandas as pd
import pytest

import satcausal as sc


@pytest.fixture(scope="module")
def mixed():
    rng = np.random.default_rng(0)
    ill = rng.random(50_000) < 0.5
    return pd.DataFrame({"ill": ill, "x": ill + rng.normal(size=len(ill)), "w": rng.normal(size=len(ill))})


@pytest.mark.parametrize("knowledge", [[], ["not edge(w, x)"], [("not edge(w, x)", 2)]])
def test_a_parameter_count_decides_no_direction(mixed, knowledge):
    result = sc.learn(mixed, knowledge=knowledge)
    assert [str(edge) for edge in result.summary.edges] == ["ill --- x"]
    assert [answer.verdict for answer in result.queries(["ancestor(x, ill)", "adjacent(x, ill)"])] == [
        "undetermined",
        "supported",
    ]


def test_knowledge_still_decides_one(mixed):
    result = sc.learn(mixed, knowledge=["root(ill)"])
    assert [str(edge) for edge in result.summary.edges] == ["ill --> x"]
    assert result.query("ancestor(ill, x)").verdict == "supported"


@pytest.mark.parametrize("knowledge", [[], ["root(c)"]])
@pytest.mark.parametrize(("score", "edge"), [(-5.0001, "a --- b"), (-5.5, "b --> a")])
def test_a_files_rounding_decides_no_direction(tmp_path, knowledge, score, edge):
    path = tmp_path / "scores.jkl"
    path.write_text(f"3\na 2\n-5 1 b\n-10 0\nb 2\n{score} 1 a\n-10 0\nc 1\n-1 0\n")
    assert list(map(str, sc.learn(path, knowledge=knowledge).summary.edges)) == [edge]
