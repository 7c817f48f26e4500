"""False and true links of `learn` with one lag, among five series on which time acts alike."""

import harness
import numpy as np
import pandas as pd

import satcausal as sc

ROWS, SUBJECTS, WARM_UP = 480, 40, 30
MEMORY, SLOPE = 0.5, 0.4
TRUE = {frozenset(["a_lag1", "b"]), frozenset(["c_lag1", "d"])}
# What each adds to every series, from the times and a random generator.
EFFECTS = {
    "None": lambda times, _: 0 * times,
    "A trend": lambda times, _: 8 * times / len(times),
    "An S-shaped trend": lambda times, _: 4 * np.tanh(5 * (times / len(times) - 0.5)),
    "A season": lambda times, _: 3 * np.sin(times * np.pi / 6),
    "Weekends": lambda times, _: 3.0 * (times % 7 > 4),
    "A shift of level": lambda times, _: 4.0 * (times > 0.4 * len(times)),
    "None, in a panel": lambda times, _: 0 * times,
    "Shocks, in a panel": lambda times, rng: 1.5 * rng.normal(size=len(times)),
}


def draw(title: str, seed: int) -> pd.DataFrame:
    rng, subjects = np.random.default_rng(seed), SUBJECTS if "panel" in title else 1
    values = rng.normal(size=(subjects, WARM_UP + ROWS // subjects, 5))
    for now in range(1, values.shape[1]):
        values[:, now] += MEMORY * values[:, now - 1]
        values[:, now, [1, 3]] += SLOPE * values[:, now - 1][:, [0, 2]]
    values = values[:, WARM_UP:] + 2 * rng.normal(size=(subjects, 1, 5))
    values += np.outer(EFFECTS[title](np.arange(values.shape[1]), rng), rng.uniform(0.7, 1.5, 5))
    frame = pd.DataFrame(values.reshape(-1, 5), columns=list("abcde"))
    return frame.assign(unit=frame.index // values.shape[1])


def main() -> None:
    parser = harness.options(__doc__)
    parser.add_argument("--count", type=int, default=40, help="tables of each kind")
    parser.add_argument("--seed", type=int, default=1000, help="the first table's seed")
    options = parser.parse_args()
    harness.header("Shared effect of time", "False links", "True links found", 'False with `trends="keep"`')
    for title in EFFECTS:
        false, true = dict.fromkeys([None, "keep"], 0), 0
        for seed in range(options.seed, options.seed + options.count):
            for trends in false:
                result = sc.learn(draw(title, seed), lags=1, subject="unit", trends=trends, progress=False)
                found = {frozenset([a, b]) for a, b, _ in result.graph.edges if a[0] != b[0]}
                false[trends] += len(found - TRUE)
                true += len(found & TRUE) * (trends is None)
        harness.row(title, false[None], f"{true} of {len(TRUE) * options.count}", false["keep"])


if __name__ == "__main__":
    main()
