"""A default call, printing and `ancestors()` on tables of 20 to 40 columns, against a 60 s limit.

A verdict is lost if the 60 s limit decides a pair, and the default call does not decide it alike.
"""

import itertools

import harness

import satcausal as sc

KINDS = ("linear", "cohort", "smooth", "mixed-curves")
SIZES, ROWS = (20, 25, 30, 35, 40), (1000, 5000, 2000)


def session(method, data, **limit):
    result = getattr(sc, method)(data, **limit)
    str(result)
    return result.status, result.ancestors().sort_values(["source", "target"], ignore_index=True).verdict


def compare(method: str) -> None:
    harness.header(
        method, "Columns", "Rows", "Status", "Seconds", "Decided", "With 60 s", "Seconds", "Decided", "Lost"
    )
    tables = list(itertools.product(SIZES, KINDS))
    for at, (size, kind) in enumerate(tables[: args.count]):
        shape = {"variables": size, "rows": ROWS[at % len(ROWS)], "confounding": 0.5 * (method == "discover")}
        data = sc.simulate(kind, degree=3, seed=args.seed + at, **shape).data
        (status, quick), seconds = harness.timed(lambda data=data: session(method, data), 0)
        cells = [status, seconds, int((quick != "undetermined").sum())]
        if at % args.every == 0:
            (status, slow), seconds = harness.timed(lambda data=data: session(method, data, time_limit=60), 0)
            decided = slow != "undetermined"
            cells += [status, seconds, int(decided.sum()), int((decided & (quick != slow)).sum())]
        harness.row(kind, size, len(data), *cells)


if __name__ == "__main__":
    parser = harness.options(__doc__)
    parser.add_argument("methods", nargs="*", default=["learn", "discover"])
    parser.add_argument("--count", type=int, default=20, help="tables")
    parser.add_argument("--every", type=int, default=1, help="give the 60 s limit to every so-manyth table")
    parser.add_argument("--seed", type=int, default=29_000)
    args = parser.parse_args()
    for name in args.methods:
        for kind in KINDS:  # load the compiled code
            session(name, sc.simulate(kind, variables=16, seed=0).data, time_limit=2)
        compare(name)
