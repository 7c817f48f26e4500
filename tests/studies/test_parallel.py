import os

import numpy as np
import pandas as pd
import pytest

import satcausal as sc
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


def test_questions_and_bootstraps_on_dask_match_local_ones():
    distributed = pytest.importorskip("distributed")
    data = sc.simulate(variables=4, rows=300, confounding=0.5, seed=3).data

    def tables(**where):
        for method in ("discover", "learn"):
            yield getattr(sc, method)(data).ancestors(**where)
            yield sc.stability(data, method=method, replicates=6, **where)
        for score in ("auto", "bic"):
            yield pd.DataFrame(sc.sbcn(data > 0.5, score=score, bootstrap=6, **where).bootstrap.shares)

    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    loopback |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=False, **loopback) as cluster:
        for local, remote in zip(tables(), tables(scheduler=cluster.scheduler_address), strict=True):
            pd.testing.assert_frame_equal(local, remote)
        assert all(worker.state.executed_count for worker in cluster.workers.values())
