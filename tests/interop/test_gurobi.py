"""Proofs by Gurobi, whose default gap is relative. This needs the extra `interop`."""

import pytest
from random_scores import RandomScore, clashing_rules

import satcausal as sc

pytest.importorskip("gurobipy")


@pytest.mark.parametrize("seed", [0, 2, 4, 6])
def test_a_heavy_rule_leaves_no_gap(seed):
    source = RandomScore(7, seed, equivalent=True, max_parents=3)
    result = sc.learn(source, knowledge=clashing_rules(), engine="gurobi")
    assert (result.status, result.engine) == ("optimal", "gurobi")
    assert result.objective == pytest.approx(sc.learn(source, knowledge=clashing_rules()).objective, abs=1e-5)
