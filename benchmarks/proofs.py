"""How many of ten fresh tables a default call proves, by kind and size. Sizes rise until two fail."""

import harness

import satcausal as sc

TABLES, MOST_FAILURES = 10, 1
ROWS, DEGREES = (500, 1000, 5000), (2, 3)
CASES = {
    ("learn", "linear"): (20, 25, 30, 35),
    ("learn", "cohort"): (15, 20, 25, 30),
    ("learn", "discrete"): (12, 15, 20, 25),
    ("learn", "smooth"): (12, 14, 16),
    ("discover", "linear"): (7, 8, 9, 10, 11),
}


def proved(method: str, kind: str, size: int) -> list[float] | None:
    """The seconds of each proof, or None once too many tables have failed."""
    seconds = []
    for at in range(TABLES):
        shape = {"rows": ROWS[at % len(ROWS)], "degree": DEGREES[at % len(DEGREES)]}
        hidden = 0.5 if method == "discover" else 0
        data = sc.simulate(kind, variables=size, confounding=hidden, seed=args.seed + at, **shape).data
        result = getattr(sc, method)(data)
        seconds += [result.seconds] if result.status == "optimal" else []
        if at + 1 - len(seconds) > MOST_FAILURES:
            return None
    return seconds


if __name__ == "__main__":
    parser = harness.options(__doc__)
    parser.add_argument("--seed", type=int, default=30_000)
    args = parser.parse_args()
    harness.use_one_core(args.core)
    harness.header("Method", "Kind", "Variables", f"Proved of {TABLES}", "Slowest proof (s)")
    for (method, kind), sizes in CASES.items():
        for size in sizes:
            if (seconds := proved(method, kind, size)) is None:
                harness.row(method, kind, size, "Too few", "")
                break
            harness.row(method, kind, size, len(seconds), max(seconds))
