import os

import numpy as np
import pytest

from satcausal import InputError, parallel
from satcausal.parallel import parallel_map, seed_streams


def test_tiny_jobs_stay_in_this_process():
    assert set(parallel_map(lambda _: os.getpid(), range(50))) == {os.getpid()}
    assert parallel_map(abs, []) == []


def test_processes_give_the_results_of_a_loop(monkeypatch):
    monkeypatch.setattr(parallel, "TRIAL_SECONDS", -1)
    monkeypatch.setattr(parallel, "WORTH_PROCESSES_SECONDS", -1)

    def draw(seed):
        return np.random.default_rng(seed).random(), os.getpid()

    values, processes = zip(*parallel_map(draw, seed_streams(3, 40), workers=2), strict=True)
    assert list(values) == [draw(seed)[0] for seed in seed_streams(3, 60)[:40]]
    assert len(set(values)) == 40
    assert len(set(processes)) > 1


@pytest.mark.parametrize("options", [{"workers": 0}, {"workers": 1.5}, {"scheduler": 8786}])
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        parallel_map(abs, [1], **options)
