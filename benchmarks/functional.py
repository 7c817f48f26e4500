"""DirectLiNGAM, RESIT and ICP against the packages lingam and causalicp: speed, and agreement on public data.

lingam needs an older SciPy, so both peers run in another Python, which this script starts on itself.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import harness
import numpy as np
import pandas as pd

SIZES = {  # variables and rows
    "lingam": {"small": (5, 500), "large": (25, 10_000)},
    "resit": {"small": (4, 300), "large": (8, 2_000)},
    "icp": {"small": (4, 1_000), "large": (13, 20_000)},
}
PUBLIC = ["pcalg/gmG8.csv", "pcalg/gmL.csv", "bnlearn/gaussian.test.csv", "chamber/uniform_reference.csv"]
LIGHT = ["red", "green", "blue", "current", "ir_1", "vis_1", "ir_2", "vis_2"]
RESIT_ROWS = 500  # of the public tables: the peer's tests are quadratic in the rows


def peer_call(method, tables, target):
    """The peer at its defaults. RESIT has no default regressor, so it gets the forest of its tutorial."""
    if method == "icp":
        import causalicp

        def icp():
            found = causalicp.fit(tables, target)
            return {"parents": sorted(found.estimate or ()), "sets": len(found.accepted_sets)}

        return icp
    import lingam
    from sklearn.ensemble import RandomForestRegressor

    model = {
        "lingam": lingam.DirectLiNGAM,
        "ica": lambda: lingam.ICALiNGAM(random_state=0),
        "resit": lambda: lingam.RESIT(RandomForestRegressor(max_depth=4, random_state=0)),
    }[method]

    def fit():
        found = model().fit(tables[0])
        edges = np.argwhere(found.adjacency_matrix_.T).tolist()
        return {"order": list(map(int, found.causal_order_)), "edges": edges}

    return fit


def own_call(method, frames, target):
    import satcausal as sc

    names = list(frames[0])

    def icp():
        found = sc.icp(frames, names[target])
        return {"parents": sorted(map(names.index, found.parents)), "sets": len(found.accepted_matrix)}

    def fit():
        options = {"algorithm": "ica"} if method == "ica" else {}
        found = (sc.resit if method == "resit" else sc.lingam)(frames[0], **options)
        edges = np.argwhere(found.graph.directed).tolist()
        return {"order": list(map(names.index, found.details["order"])), "edges": edges}

    return icp if method == "icp" else fit


def measure(prepare, method, tables, target, timing):
    """The answer and, after a warm-up on a corner of the input, its seconds."""
    if not timing:
        return prepare(method, tables, target)(), None
    corner = [pd.DataFrame(table).iloc[:100, :3] for table in tables]
    prepare(method, corner if prepare is own_call else [each.to_numpy() for each in corner], 0)()
    return harness.timed(prepare(method, tables, target))


def both(options, method, frames, target=0, timing=False):
    """Our answer and seconds, then the peer's; the peer's answer is None if it ran out of time."""
    ours = measure(own_call, method, frames, target, timing)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "tables.npz")
        np.savez(path, *(frame.to_numpy(float) for frame in frames))
        command = [
            options.peer_python,
            __file__,
            "--as-peer",
            json.dumps([method, str(path), target, timing]),
        ]
        try:
            done = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=options.cap)
        except subprocess.TimeoutExpired:
            return ours, (None, options.cap)
    return ours, json.loads(done.stdout)


def simulated(method, size, rows):
    """Tables from a random DAG whose order is that of the columns, and its edges."""
    rng = np.random.default_rng(size)
    edges = np.triu(rng.random((size, size)) < 2.5 / size, 1)
    effects = edges * rng.uniform(0.5, 1.5, edges.shape) * rng.choice([-1, 1], edges.shape)
    frames = []
    for _ in range(2 if method == "icp" else 1):
        values = rng.uniform(-1, 1, (rows, size))
        if method == "icp":
            values = rng.normal(rng.normal(size=size), rng.uniform(0.5, 2, size), (rows // 2, size))
            values[:, size - 2] = rng.normal(size=rows // 2)
        for child in range(size):
            values[:, child] += (np.sin(2 * values) if method == "resit" else values) @ effects[:, child]
        frames.append(pd.DataFrame(values).add_prefix("x"))
    return frames, edges


def errors(answer, edges):
    if answer is None:
        return "time-out"
    if "parents" in answer:
        return len(set(answer["parents"]) ^ set(np.flatnonzero(edges[:, -2])))
    return len(
        {frozenset(pair) for pair in {*map(tuple, answer["edges"])} ^ {*map(tuple, np.argwhere(edges))}}
    )


def speed(options):
    harness.header(
        "Method", "Variables", "Rows", "satcausal s", "Peer s", "Ratio", "Our errors", "Its errors"
    )
    for method in options.methods:
        for size, rows in (SIZES[method][each] for each in options.sizes):
            frames, edges = simulated(method, size, rows)
            (ours, quick), (theirs, slow) = both(options, method, frames, size - 2, timing=True)
            harness.row(
                method, size, rows, quick, slow, slow / quick, errors(ours, edges), errors(theirs, edges)
            )


def graph_agreement(options):
    harness.header(
        "Method", "Data", "Same order", "Shared arrows", "Reversed", "Only ours", "Only the peer's"
    )
    methods = [each for each in options.methods if each != "icp"] + ["ica"] * ("lingam" in options.methods)
    for method in methods:
        for name in PUBLIC:
            frame = pd.read_csv(options.shared / "data" / name)
            frame = (frame[LIGHT] if "chamber" in name else frame)[
                : RESIT_ROWS if method == "resit" else None
            ]
            if method == "ica":  # the peer's ICA depends on the units, and ours standardises
                frame = (frame - frame.mean()) / frame.std()
            (ours, _), (theirs, _) = both(options, method, [frame])
            if theirs is None:
                harness.row(method, name, "time-out")
                continue
            a, b = ({*map(tuple, answer["edges"])} for answer in (ours, theirs))
            turned = sum(pair[::-1] in b for pair in a)
            counts = len(a & b), turned, len(a - b) - turned, len(b - a) - turned
            harness.row(method, name, ours["order"] == theirs["order"], *counts)


def icp_agreement(options):
    folder = options.shared / "data"
    trials = pd.read_csv(folder / "pcalg/gmInt.csv").fillna({"target": ""})
    colours = ["reference", "red_strong", "green_strong", "blue_strong"]
    lights = [pd.read_csv(folder / f"chamber/uniform_{name}.csv")[LIGHT] for name in colours]
    mixed = pd.read_csv(folder / "bnlearn/clgaussian.test.csv")
    cases = {
        "pcalg/gmInt.csv": [part.drop(columns="target") for _, part in trials.groupby("target")],
        "bnlearn/clgaussian.test.csv, by A": [part.select_dtypes("number") for _, part in mixed.groupby("A")],
        "chamber, red": lights[:2],
        "chamber, all colours": lights,
    }
    harness.header("ICP on", "Environments", "Targets", "Same parents", "Same number of accepted sets")
    for name, frames in cases.items():
        runs = [both(options, "icp", frames, target) for target in range(frames[0].shape[1])]
        same = [
            sum(theirs is not None and ours[key] == theirs[key] for (ours, _), (theirs, _) in runs)
            for key in ("parents", "sets")
        ]
        harness.row(name, len(frames), len(runs), *same)


def main():
    if sys.argv[1:2] == ["--as-peer"]:
        method, path, target, timing = json.loads(sys.argv[2])
        print(json.dumps(measure(peer_call, method, list(np.load(path).values()), target, timing)))
        return
    parser = harness.options(__doc__)
    parser.add_argument("--peer-python", required=True, help="a Python that has lingam and causalicp")
    parser.add_argument("--methods", nargs="+", choices=list(SIZES), default=list(SIZES))
    parser.add_argument("--sizes", nargs="+", choices=["small", "large"], default=["small", "large"])
    parser.add_argument("--only", choices=["speed", "agreement"])
    parser.set_defaults(cap=180)
    options = parser.parse_args()
    harness.use_one_core(options.core)
    if options.only != "agreement":
        speed(options)
    if options.only != "speed" and options.methods != ["icp"]:
        graph_agreement(options)
    if options.only != "speed" and "icp" in options.methods:
        icp_agreement(options)


if __name__ == "__main__":
    main()
