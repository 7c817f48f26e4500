"""What an engine claims at the edges: huge scores, who proved what, and outside solvers that misbehave."""

import shutil
from functools import partial

import numpy as np
import pandas as pd
import pulp
import pytest
from random_scores import RandomScore, by_cost, clashing_rules

import satcausal as sc
from satcausal.evidence.reading import sample


@pytest.mark.parametrize("engine", ["auto", "cuts"])
@pytest.mark.parametrize(("scale", "offset"), [(1e12, 1e13), (1e12, -1e13), (1e14, 0)])
def test_a_huge_score_keeps_its_optimum(scale, offset, engine):
    """Where the best legal graph is also the dearest that the families make, rounding must not lose it."""
    for seed in range(60):
        source = RandomScore(3, seed)
        for scores in source.scores:
            scores |= {parents: value / 5 * scale + offset for parents, value in scores.items()}
        result = sc.learn(source, knowledge=["separated(v0, v1, given=[v2])"], engine=engine)
        assert result.status == "optimal"
        assert result.objective == pytest.approx(-by_cost(result.problem)[0][0], rel=1e-12)


def test_the_engine_named_is_the_one_that_proved_it(tmp_path):
    source = RandomScore(5, 0)
    plain = sc.learn(source, engine="cbc")
    assert plain.engine == "cbc" and sc.learn(source).engine in ("dp", "cuts")
    first, second = plain.graph.edges[0], plain.graph.edges[-1]
    ruled = sc.learn(source, engine="cbc", knowledge=[~(sc.edge(*first[:2]) & sc.edge(*second[:2]))])
    assert ruled.engine == "cbc"
    plain.query(sc.ancestor(*first[:2]) & sc.ancestor(*second[:2]))
    plain.save(tmp_path / "result.json")
    assert plain.engine == sc.load(tmp_path / "result.json").engine == "cbc"


@pytest.mark.parametrize("engine", ["cbc", "scip", "highs"])
def test_a_heavy_rule_leaves_an_outside_solver_no_gap(engine):
    source = RandomScore(6, 2, equivalent=True, max_parents=3)
    result = sc.learn(source, knowledge=clashing_rules(), engine=engine)
    assert result.status == "optimal"
    assert result.objective == pytest.approx(sc.learn(source, knowledge=clashing_rules()).objective, abs=1e-5)


@pytest.mark.skipif(not shutil.which("glpsol"), reason="GLPK is not installed")
@pytest.mark.parametrize("time_limit", [30.5, None])
def test_glpk_proves_the_optimum(time_limit):
    source = RandomScore(5, 0)
    result = sc.learn(source, engine="GLPK_CMD", time_limit=time_limit)
    assert (result.status, result.engine) == ("optimal", "glpk_cmd")
    assert result.objective == pytest.approx(sc.learn(source).objective)


def test_a_solver_that_cannot_start_is_named(tmp_path, monkeypatch):
    program = tmp_path / "cbc.exe"
    program.write_bytes(b"\0 built for another processor")
    program.chmod(0o755)
    monkeypatch.setattr(pulp.PULP_CBC_CMD, "pulp_cbc_path", str(program))
    with pytest.raises(sc.SolverError, match=r"could not start on this machine.*engine='auto'"):
        sc.learn(RandomScore(5, 0), engine="cbc")


BY_DEFAULT_EVIDENCE = [sc.learn, sc.discover, partial(sc.discover, evidence="likelihood"), sc.pc, sc.ges]


def heavy_tailed_chain():
    return pd.DataFrame(np.random.default_rng(0).standard_t(3, (500, 3)).cumsum(axis=1), columns=list("xyz"))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("unit", [1e80, 1e-90])
@pytest.mark.parametrize("method", BY_DEFAULT_EVIDENCE)
def test_extreme_units_give_the_same_graph(method, unit):
    links = {frozenset(edge[:2]) for edge in method(heavy_tailed_chain() * unit).graph.edges}
    assert links == {frozenset("xy"), frozenset("yz")}


@pytest.mark.parametrize("unit", [1e90, 1e-90])
def test_extreme_units_keep_an_interaction(unit):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 500))
    data = pd.DataFrame({"a": a, "b": b, "y": a * b + noise / 2})
    assert sc.learn(data * unit).graph.parents("y") == ("a", "b")


@pytest.mark.parametrize("method", BY_DEFAULT_EVIDENCE)
def test_no_search_gets_costs_that_are_not_numbers(method, monkeypatch):
    real = sample.shapes
    monkeypatch.setattr(sample, "shapes", lambda values: real(values)._replace(kurtosis=np.full(3, np.inf)))
    with pytest.raises(sc.SolverError, match="not a number"):
        method(heavy_tailed_chain())
