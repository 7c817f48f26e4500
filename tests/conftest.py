import os
import signal
from pathlib import Path

import pytest

# Each test process has one core. Threads of BLAS that wait for another would spin, and slow the others down.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference results, which is not part of the project."""
    folder = Path(os.environ.get("SATCAUSAL_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "reference").is_dir():
        pytest.skip("the public data folder is absent; set SATCAUSAL_SHARED to its path")
    return folder


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_interrupts():
    """A shell starts background jobs with Ctrl-C ignored, and the tests that send it would never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def after_one_turn(monkeypatch):
    """A limit on work: each search over facts gets one short turn. By default, its time then runs out."""
    from satcausal.engines.facts.search import Search

    def end_time(budget):
        vars(budget).update(vars(budget.part(0)))

    def limit(then=end_time, run=Search.run):
        def one_turn(search, budget, _turns=None):
            outcomes = run(search, budget, 1)
            then(budget)
            return outcomes

        monkeypatch.setattr(Search, "run", one_turn)

    return limit
