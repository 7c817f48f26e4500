"""Each command's first run, with an empty cache of compiled code, against its second."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness

README = "README"  # stands for its first example
COMMANDS = [
    README,
    "discover example",
    "learn example",
    "discover example --evidence likelihood",
    "posterior example",
    "pc example",
    "ges example",
    "cam example",
    "pnl example",
    "lingam example",
]


def seconds(command, cache):
    words = ["-m", "satcausal", *command.split()]
    if command == README:
        text = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
        words = ["-c", re.search(r"```python\n(.*?)```", text, re.DOTALL)[1]]
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, *words],
        cwd=cache,
        env=os.environ | {"NUMBA_CACHE_DIR": cache},
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - started


def main():
    parser = harness.options(__doc__)
    parser.add_argument("--commands", nargs="+", default=COMMANDS, help="each in quotes")
    parser.add_argument("--ahead", action="store_true", help="run `satcausal compile` before them all")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.ahead:
            print(f"satcausal compile: {seconds('compile', folder):.0f} s")
        harness.header("Command", "First run s", "Second run s", "Ratio")
        for command in options.commands:
            cache = folder if options.ahead else tempfile.mkdtemp(dir=folder)
            first, second = seconds(command, cache), seconds(command, cache)
            harness.row(command, first, second, first / second)


if __name__ == "__main__":
    main()
