"""Limits on memory and time: what is free, and the one message for input that is too large."""

import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import satcausal as sc
from satcausal import memory
from satcausal.cli.main import main
from satcausal.engines.likelihood import engine

GB = 1 << 30
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="these limits are Linux's")
BESIDE_A_SIBLING = """import subprocess, sys
from satcausal.memory import memory_limit
alone, holder = memory_limit(), "held = b'x' * (200 << 20); print(flush=True); input()"
with subprocess.Popen([sys.executable, "-c", holder], stdin=-1, stdout=-1) as sibling:
    sibling.stdout.readline()
    print(alone >> 20, memory_limit() >> 20)
    sibling.communicate(b"\\n")
"""
CAPPED = """import resource, sys
resource.setrlimit(resource.RLIMIT_AS, [int(sys.argv.pop(1)) << 20] * 2)
from satcausal.cli.main import main
main()
"""


def noise(rows, columns):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, columns))).add_prefix("v")


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/\n",
            "sys/fs/cgroup/memory.max": f"{3 * GB}\n",
            "sys/fs/cgroup/memory.current": f"{3 * GB}\n",
            "sys/fs/cgroup/memory.stat": f"anon {2 * GB}\nactive_file 0\ninactive_file {GB}\n",
        },
        {
            "proc/self/cgroup": "0::/batch/job/step\n",
            "sys/fs/cgroup/batch/job/step/memory.max": "max\n",
            "sys/fs/cgroup/batch/job/memory.max": f"{2 * GB}\n",
            "sys/fs/cgroup/batch/job/memory.current": "0\n",
            "sys/fs/cgroup/batch/job/memory.stat": "anon 0\n",
            "sys/fs/cgroup/batch/memory.max": f"{4 * GB}\n",
            "sys/fs/cgroup/batch/memory.current": f"{3 * GB}\n",
            "sys/fs/cgroup/batch/memory.stat": f"anon {3 * GB}\n",
        },
        {
            "proc/self/cgroup": "5:cpu:/other\n4:memory:/docker/abc\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": f"{2 * GB}\n",
            "sys/fs/cgroup/memory/memory.usage_in_bytes": f"{2 * GB}\n",
            "sys/fs/cgroup/memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {GB}\n",
        },
    ],
    ids=["container", "batch job", "version 1"],
)
def test_a_control_group_leaves_what_none_of_its_processes_uses(tmp_path, files):
    assert list(memory.free_in_control_groups(tmp_path)) == []
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert min(memory.free_in_control_groups(tmp_path)) == GB


@on_linux
def test_siblings_share_the_limit_of_a_slurm_job(monkeypatch):
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "500")
    printed = subprocess.check_output([sys.executable, "-c", BESIDE_A_SIBLING], start_new_session=True)
    alone, beside = map(int, printed.split())
    assert 350 < alone < 400 and 160 <= alone - beside < 190


@pytest.fixture
def little_memory(monkeypatch):
    monkeypatch.setattr(memory, "TRIFLE", 0)
    monkeypatch.setattr(memory, "memory_limit", lambda: 20_000)


@pytest.mark.parametrize(
    "name", ["csv t.csv", "csv t.csv.gz", "parquet t.parquet", "stata t.dta", "excel t.xlsx"]
)
def test_a_file_that_is_too_large_is_refused_unread(name, little_memory, tmp_path):
    writer, path = name.split()[0], tmp_path / name.split()[1]
    getattr(noise(500, 4), f"to_{writer}")(path)
    with pytest.raises(sc.InputError, match=r"too little memory.*needs about.*Use fewer rows"):
        sc.read_table(path)
    outcome = CliRunner().invoke(main, ["pc", str(path)])
    assert outcome.exit_code == 2 and outcome.stderr.count("too little memory") == 1


@pytest.mark.parametrize("method", [sc.learn, sc.discover, sc.pc, sc.ges, sc.lingam, sc.cam, sc.order_search])
def test_a_table_that_is_too_large_is_refused_by_every_search(method, little_memory):
    with pytest.raises(MemoryError, match="for a table of 500 rows and 4 columns"):
        method(noise(500, 4))
    with pytest.raises(sc.InputError, match="for a search over 20 columns"):
        method(noise(40, 20))


@pytest.mark.parametrize("error", [MemoryError(), pd.errors.ParserError("C error: out of memory")])
@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_a_failed_allocation_is_not_taken_for_a_damaged_file(name, error, monkeypatch, tmp_path):
    def fail(*_, **__):
        raise error

    (tmp_path / name).write_text("a,b\n1,2\n")
    monkeypatch.setattr(pd, "read_csv", fail)
    monkeypatch.setattr(pd, "read_excel", fail)
    with pytest.raises(sc.InputError, match=f"too little memory for '.*{name}'"):
        sc.learn(tmp_path / name)


@on_linux
@pytest.mark.parametrize(("megabytes", "cause"), [(600, "libraries alone"), (2000, "over 6,000 columns")])
def test_a_command_under_a_real_cap_gives_one_line(megabytes, cause, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # each of its threads reserves address space
    noise(20, 6000).to_csv(tmp_path / "wide.csv", index=False)
    command = [sys.executable, "-c", CAPPED, str(megabytes), "learn", tmp_path / "wide.csv"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 2 and cause in done.stderr.splitlines()[-1] and "Traceback" not in done.stderr


def test_a_table_too_wide_for_the_time_limit_is_refused(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 100 * GB)
    table = sc.load_table(noise(20, 6000))
    for method in (sc.discover, sc.learn, sc.pc):
        with pytest.raises(sc.InputError, match=r"6,000 columns takes about 7 s.*time_limit is 5\. Raise"):
            method(table, time_limit=5)


def test_with_no_time_for_confounders_the_likelihood_gives_its_dag(monkeypatch):
    monkeypatch.setattr(engine, "SETUP_SECONDS", 1e3)
    monkeypatch.setattr(engine, "Target", lambda *_: pytest.fail("the walk was prepared"))
    result = sc.discover(sc.example()[["Smoking", "Pollution", "Inflammation"]], evidence="likelihood")
    assert result.graph.parents("Inflammation") == ("Smoking", "Pollution")
    assert result.status == "feasible" and engine.NO_WALK in result.notes


def test_ctrl_c_does_not_wait_for_a_table_to_be_read():
    class Slow:
        def to_pandas(self):
            signal.raise_signal(signal.SIGINT)
            pytest.fail("the reading went on")

    with pytest.raises(KeyboardInterrupt):
        sc.discover(Slow())
