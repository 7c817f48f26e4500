"""Every feature, through the API and the command line, at a usual size and at ten times it.

A cell is `API seconds (MB added at the peak) / command seconds (peak MB)`. The API call is warm and gets a
DataFrame; the command is a fresh process and reads a CSV file. Questions include their solve. Memory leaves
out worker processes. A case with no proof shows its status. If it reaches the cap, its command is not run.
Compiling is not timed, but makes the first run after a change to the code longer. Needs Linux.
"""

import contextlib
import multiprocessing
import re
import signal
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

import harness
import numpy as np
from breadth_cases import GROUPS, Inputs

import satcausal as sc

AXES = ("usual", "rows", "variables", "levels")
GRACE = 2.0  # seconds past the cap, for a method that stops itself to say how far it got
POLL = 0.02
NEAR_CAP = 0.9  # methods keep some of their time back, so a call this long has reached the cap


def peak_mb(pid="self"):
    """The kernel's own high-water mark. `getrusage` would count the memory of the process that forked."""
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0.0


def arm_cap(seconds):
    """End this process after so long without compiling. Returns a list that grows when numba compiles."""
    from numba.core import event

    steps = []

    class Pause(event.Listener):
        def on_start(self, _event):
            steps.append(1)
            signal.setitimer(signal.ITIMER_REAL, 0)

        def on_end(self, _event):
            steps.append(-1)
            signal.setitimer(signal.ITIMER_REAL, 0 if sum(steps) else seconds)

    event.register("numba:compile", Pause())
    signal.setitimer(signal.ITIMER_REAL, seconds)
    return steps


def measure_call(feature, inputs, pipe):
    before, compiled = peak_mb(), arm_cap(inputs.cap + GRACE)
    try:
        value, seconds = harness.timed(lambda: feature.call(inputs), 0)
        added = peak_mb() - before
        if compiled or seconds < 0.5:  # the first call at a size may still load code
            signal.setitimer(signal.ITIMER_REAL, inputs.cap + GRACE)
            value, seconds = harness.timed(lambda: feature.call(inputs), 0.05)
    except sc.InputError as error:
        print(f"{feature.name} at {inputs.size}: {error}", file=sys.stderr)
        pipe.send(("refused", False))
        return
    except TimeoutError:
        pipe.send(("out of time", False))
        return
    status = str(getattr(value, "status", ""))
    if not np.all(getattr(value, "exact", True)):
        status = "feasible"
    remark = f" {status}" if status in ("feasible", "unknown") else " over the cap" * (seconds >= inputs.cap)
    pipe.send((f"{seconds:.2g} ({added:.0f}){remark}", seconds < NEAR_CAP * inputs.cap))


def time_call(feature, inputs):
    """The cell's first half, and whether the call finished. A forked child is warm, and can be stopped."""
    context = multiprocessing.get_context("fork")
    received, sent = context.Pipe(duplex=False)
    child = context.Process(target=measure_call, args=(feature, inputs, sent))
    child.start()
    child.join()
    if received.poll():
        return received.recv()
    return (f"stopped at {inputs.cap + GRACE:g} s" if child.exitcode == -signal.SIGALRM else "failed"), False


def time_command(feature, inputs):
    words = [sys.executable, "-m", "satcausal", *feature.command.format(inputs).split()]
    started, peak = time.perf_counter(), 0.0
    with subprocess.Popen(words, stdout=subprocess.DEVNULL) as process:
        while process.returncode is None:
            peak = max(peak, peak_mb(process.pid))
            if time.perf_counter() - started > inputs.cap + GRACE:
                process.kill()
                return f"stopped at {inputs.cap + GRACE:g} s"
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(POLL)
    return "failed" if process.returncode else f"{time.perf_counter() - started:.1f} ({peak:.0f})"


def cell(feature, inputs, axis, api_only):
    try:
        getattr(inputs, feature.needs)
    except (sc.InputError, TimeoutError):  # such as a certificate, where no optimum is proven
        return "no input"
    if axis == "usual" and feature.name != "compare":  # a study's workers start afresh in any case
        feature.call(inputs)  # warms this process, and so every fork
    text, finished = time_call(feature, inputs)
    if api_only or not (finished and feature.command):
        return text
    return f"{text} / {time_command(feature, inputs)}"


def main():
    parser = harness.options(__doc__)
    parser.set_defaults(cap=10)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--api-only", action="store_true", help="run no commands")
    parser.add_argument("--only", default="", metavar="REGEX", help="the features to run, by name")
    parser.add_argument("--sizes", nargs="*", choices=AXES[1:], default=AXES[1:], help="what may grow")
    args = parser.parse_args()
    harness.use_one_core(args.core)
    chosen = [each for group in args.groups for each in GROUPS[group]() if re.search(args.only, each.name)]
    if not chosen:
        parser.error(f"no feature matches {args.only!r}")
    inputs = cache(lambda size: Inputs(size, args.cap))
    print("API seconds (MB added) / command seconds (peak MB). Sizes are rows × variables × levels.")
    harness.header("feature", "usual size", "usual", *(f"10× {axis}" for axis in AXES[1:]))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for feature in chosen:
            axes = ["usual", *(axis for axis in args.sizes if getattr(feature.size, axis))]
            cells = {
                axis: cell(feature, inputs(feature.size.grown(axis)), axis, args.api_only) for axis in axes
            }
            harness.row(feature.name, feature.size, *(cells.get(axis, "") for axis in AXES))


if __name__ == "__main__":
    main()
