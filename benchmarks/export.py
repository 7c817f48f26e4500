"""Writing an all-tests WCNF, encoding and side file included, against PySAT reading it back."""

import tempfile
from functools import partial
from pathlib import Path

from harness import header, options, peak_mb, row, timed, use_one_core
from pysat.formula import WCNF

import satcausal as sc
from satcausal.studies.instances import Recipe


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--variables", type=int, default=10)
    parser.add_argument("--model", default="latent", choices=["dag", "latent", "cyclic"])
    arguments = parser.parse_args()
    use_one_core(arguments.core)
    problem = Recipe(arguments.model, arguments.variables).problem()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "instance.wcnf")
        sc.export(Recipe("dag", 3).problem(), path)  # compiles the writer
        _, writing = timed(partial(sc.export, problem, path, time_limit=None))
        peak = peak_mb()  # before PySAT adds its own
        formula, reading = timed(partial(WCNF, from_file=str(path)))
        header(
            "Tests", "Clauses", "File, MB", "Write, s", "PySAT reads, s", "Ratio", "Peak while writing, MB"
        )
        clauses, megabytes = len(formula.hard) + len(formula.soft), path.stat().st_size / 1e6
        row(len(problem.evidence), clauses, megabytes, writing, reading, reading / writing, peak)


if __name__ == "__main__":
    main()
