import gc
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from click.testing import CliRunner

import satcausal
from satcausal.budget import Budget
from satcausal.cli.main import main
from satcausal.compiled import jit
from satcausal.compiled.decorators import IS_CHECKED
from satcausal.progress import Display
from satcausal.studies import precompile

PACKAGE = Path(satcausal.__file__).parent
HELPER = "from satcausal.compiled import jit\n\n@jit\ndef step():\n    return {}\n"
KERNEL = """from satcausal.compiled import jit
from satcausal.helper import step

@jit
def kernel():
    return step()
"""
PROGRAM = "from satcausal.kernel import kernel; print(kernel(), len(kernel.stats.cache_hits))"
ON_A_LATER_NUMBA = "import numba; numba.version_info = numba.version_info._replace(short=(99, 0))\n"
# The index still fits, and the code does not.
FULL_DISK = """import numba.core.caching
def no_room(*_): raise OSError(28, "No space left on device")
numba.core.caching.IndexDataCacheFile._save_data = no_room
"""
# The order search calls its score through the address of a C function.
SEARCH = """import sys, satcausal as sc
print(sc.order_search(sc.example(), score="bic").objective, "satcausal.compiled.pipeline" in sys.modules)
"""
with_pipeline = pytest.mark.skipif(not IS_CHECKED, reason="this version of numba compiles with plain njit")


def printed(program, folder):
    command = [sys.executable, "-c", program]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout.split()


def test_plain_njit_serves_on_a_version_that_was_not_checked():
    objective, has_pipeline = printed(ON_A_LATER_NUMBA + SEARCH, PACKAGE.parent)
    assert float(objective) == pytest.approx(
        satcausal.order_search(satcausal.example(), score="bic").objective
    )
    assert has_pipeline == "False"


@pytest.mark.parametrize("version", ["", ON_A_LATER_NUMBA], ids=["installed", "later"])
def test_a_cached_kernel_follows_a_change_to_its_helper(version, tmp_path):
    package = tmp_path / "satcausal"
    shutil.copytree(PACKAGE / "compiled", package / "compiled", ignore=shutil.ignore_patterns("__pycache__"))
    (package / "__init__.py").touch()
    (package / "kernel.py").write_text(KERNEL)

    def value_and_cache_hits(helper_returns, disk=""):
        (package / "helper.py").write_text(HELPER.format(helper_returns))
        return printed(version + disk + PROGRAM, tmp_path)

    assert value_and_cache_hits(1) == ["1", "0"]
    assert value_and_cache_hits(1) == ["1", "1"]
    assert value_and_cache_hits(20) == ["20", "0"]
    assert value_and_cache_hits(300, FULL_DISK) == ["300", "0"]
    assert value_and_cache_hits(300) == ["300", "0"]
    if not version:
        assert len(list(package.rglob("*.nbc"))) == 1
        for pattern in ("*.nbc", "*.nbi"):
            next(package.rglob(pattern)).write_bytes(b"damaged")
            assert [value_and_cache_hits(300)[1] for _ in range(2)] == ["0", "1"]


@jit
def _fill(target, source):
    target[:] = source


@jit
def _filled(size, source):
    target = np.empty(size)
    _fill(target, source)
    return target


@with_pipeline
def test_a_helper_gets_no_machine_code_until_python_calls_it():
    assert _filled(2, np.ones(2)).tolist() == [1, 1] and not _fill.signatures
    with pytest.raises(ValueError, match="cannot assign slice"):
        _filled(3, np.ones(2))
    target = np.zeros(2)
    _fill(target, np.ones(2))
    assert target.tolist() == [1, 1] and gc.isenabled()
    assert pickle.loads(pickle.dumps(_fill)) is _fill


def test_the_users_own_numba_code_still_runs():
    _filled(1, np.ones(1, np.float32))
    assert numba.njit(lambda size: np.empty(size).size)(3) == 3


def test_a_terminal_sees_the_compiler_at_work(monkeypatch):
    lines = []
    monkeypatch.setattr(Display, "write", lambda _self, text: lines.append(text))
    with Budget(progress=True):
        numba.njit(lambda: 1)()
    assert lines[0].startswith("Compiling") and lines[-1] == "Solving"


def test_compiling_ahead_runs_the_exercises_and_leaves_no_file(monkeypatch, tmp_path):
    listed = list(precompile.exercises())
    assert {name for name, _ in listed} >= set(satcausal.__all__)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        precompile, "exercises", lambda: [each for each in listed if each[0] == "write_graph"]
    )
    outcome = CliRunner().invoke(main, ["compile"], catch_exceptions=False)
    assert "Every method is compiled" in outcome.stdout and not list(tmp_path.iterdir())
    monkeypatch.setattr("satcausal.compiled.decorators.SAVE_ERRORS", {"No space left on device"})
    assert "could not be kept: No space" in CliRunner().invoke(main, ["compile"]).stderr
    monkeypatch.setattr("satcausal.compiled.decorators.can_cache", lambda: False)
    assert "NUMBA_CACHE_DIR" in CliRunner().invoke(main, ["compile"]).stderr
