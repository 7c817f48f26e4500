"""The time limit "auto" ends a call once its answer has settled."""

import math

import pytest

import satcausal as sc
from satcausal import budget as budgets
from satcausal.budget import AUTO_SECONDS, PROOF_TRIAL_SECONDS, Budget
from satcausal.progress import Progress, projected_end

PAIR = ["source", "target"]


def history(*gaps_at):
    return [Progress("Searching", gap, 0.0, seconds) for seconds, gap in gaps_at]


def test_a_gap_that_closes_fast_is_projected_to_end_soon():
    assert projected_end(history((1, 100), (9, 10)), 0, 9) < 11
    assert projected_end(history((1, 100), (9, 90)), 0, 9) > AUTO_SECONDS


@pytest.mark.parametrize("steps", [[], [(1, 50), (9, 50)], [(1, math.inf), (9, 5)], [(8, 5)]])
def test_a_gap_that_shows_no_progress_never_ends(steps):
    assert projected_end(history(*steps), 0, 9) == math.inf


@pytest.mark.parametrize(
    ("limit", "preparation", "gives_up"), [("auto", 0, True), ("auto", 5, False), (AUTO_SECONDS, 0, False)]
)
def test_only_auto_gives_up_a_stalled_proof(monkeypatch, limit, preparation, gives_up):
    now = [0.0]
    monkeypatch.setattr(budgets.CLOCK, "now", lambda: now[0])
    whole = Budget(limit)
    proof = whole.for_proof(preparation)
    now[0] = PROOF_TRIAL_SECONDS + 1
    assert proof.expired == gives_up
    assert not whole.expired


def test_settled_verdicts_are_those_of_a_full_limit(tmp_path):
    data = sc.simulate(variables=16, degree=2, rows=2000, seed=3).data
    quick, full = sc.learn(data), sc.learn(data, time_limit=60)
    assert quick.objective == pytest.approx(full.objective)
    verdicts, wanted = (
        each.ancestors().sort_values(PAIR, ignore_index=True).verdict for each in (quick, full)
    )
    decided = wanted != "undetermined"
    assert (verdicts == wanted)[decided].mean() >= 0.9
    quick.save(tmp_path / "result.json")
    assert sc.load(tmp_path / "result.json").time_limit == "auto"


def test_other_words_are_no_limit():
    with pytest.raises(sc.InputError, match="'auto' or None"):
        sc.learn(sc.example(), time_limit="soon")
