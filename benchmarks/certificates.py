"""`certify` on the reference score files, with each proof checked by `verify` and by `viprchk`."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import pandas as pd
from harness import header, options, row, timed, use_one_core

import satcausal as sc
from satcausal.errors import OutOfTime

MOST_VARIABLES = 110  # no solver has proved a larger reference file


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("--viprchk", type=Path, help="the checker of scipopt/vipr")
    parser.add_argument("--only", nargs="+", metavar="NAME", help="these score files alone")
    arguments = parser.parse_args()
    use_one_core(arguments.core)
    folder = arguments.shared / "reference" / "scores"
    listed = pd.read_csv(folder / "expected.tsv", sep="\t")
    names = arguments.only or listed["instance"][listed["variables"] <= MOST_VARIABLES].tolist()
    certified = 0
    header("File", "Variables", "Families", "`learn`, s", "`certify`, s", "MB", "`verify`, s", "`viprchk`, s")
    with tempfile.TemporaryDirectory() as scratch:
        proof = Path(scratch, "proof.vipr")
        sc.certify(sc.learn(folder / "zoo_BIC_p7.jkl"), proof)  # compiles
        for name in names:
            result, solving = timed(partial(sc.learn, folder / f"{name}.jkl", time_limit=arguments.cap), 0)
            try:
                certificate, proving = timed(partial(sc.certify, result, proof, time_limit=arguments.cap), 0)
            except OutOfTime:
                row(name, len(result.variables), "", solving, "out of time", "", "", "")
                continue
            checking, outside = timed(partial(sc.verify, proof), 0)[1], "not run"
            if arguments.viprchk:
                command = [arguments.viprchk, proof]
                outside = timed(partial(subprocess.run, command, check=True, capture_output=True), 0)[1]
            size, certified = proof.stat().st_size / 1e6, certified + 1
            row(name, len(result.variables), certificate.families, solving, proving, size, checking, outside)
    print(f"\nCertified and accepted: {certified} of {len(names)}")


if __name__ == "__main__":
    main()
