"""Simulated studies of one effect, each of which breaks an assumption of plain least squares.

A setting returns the table, the options of `effect`, and the true effect of x on y.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import satcausal as sc

Study = tuple[pd.DataFrame, dict[str, Any], float]
Rng = np.random.Generator
CONFOUNDED = sc.Graph("xyzw", ["zx", "zy", "wx", "wy", "xy"])
INSTRUMENTED = sc.Graph("xyzw", ["zx", "wz", "wx", "wy", "xy", ("x", "y", "<->")])
POPULATION = np.random.default_rng(0).normal(size=(2, 400_000))  # of z and w, for truths that are integrals


def _table(x: np.ndarray, y: np.ndarray, z: np.ndarray, w: np.ndarray, **more: Any) -> pd.DataFrame:
    return pd.DataFrame({"x": x, "y": y, "z": z, "w": w, **more})


def _drawn(rng: Rng, log_odds: np.ndarray) -> np.ndarray:
    return rng.random(len(log_odds)) < expit(log_odds)


def linear(rng: Rng, rows: int = 500) -> Study:
    z, w, noise = rng.normal(size=(3, rows))
    x = _drawn(rng, z - 0.5 * w)
    return _table(x, x + z + w + noise, z, w), {}, 1


def curved(rng: Rng, rows: int = 1000) -> Study:
    z, w, noise = rng.normal(size=(3, rows))
    x = _drawn(rng, np.abs(z) + np.sin(2 * w) - 1)
    return _table(x, x + z**2 + 2 * np.sin(2 * w) + z * w + noise, z, w), {}, 1


def curved_dose(rng: Rng, rows: int = 1000) -> Study:
    z, w, first, second = rng.normal(size=(4, rows))
    x = np.abs(z) + 0.5 * z * w + first
    return _table(x, x + 2 * np.hypot(1, z) + z * w + second, z, w), {}, 1


def two_doses(rng: Rng, rows: int = 1000) -> Study:
    z, w, first, second = rng.normal(size=(4, rows))
    x = 0.6 * z + first
    return _table(x, x**2 + z**2 + z + w + second, z, w), {"contrast": (1.5, 0)}, 2.25


def numbered_regions(rng: Rng, rows: int = 1000) -> Study:
    z, (w, noise) = rng.integers(15, size=rows), rng.normal(size=(2, rows))
    level = rng.normal(size=15)[z]
    x = _drawn(rng, level)
    return _table(x, x + 2 * level + w + noise, z + 1, w), {}, 1


def on_the_treated(rng: Rng, rows: int = 1000) -> Study:
    z, w, noise = rng.normal(size=(3, rows))
    x, truth = _drawn(rng, z - 1.5), np.average(1 + 2 * POPULATION[0], weights=expit(POPULATION[0] - 1.5))
    return _table(x, x * (1 + 2 * z) + z + w + noise, z, w), {"population": "treated"}, truth


def poor_overlap(rng: Rng, rows: int = 1000) -> Study:
    """Hardly any row with a low z is treated, and the effect levels off there."""
    z, w, noise = rng.normal(size=(3, rows))
    x, truth = _drawn(rng, 2.5 * z - 1), np.mean(1 + np.tanh(POPULATION[0]))
    return _table(x, x * (1 + np.tanh(z)) + z + w + noise, z, w), {}, truth


def risk(rng: Rng, rows: int = 600) -> Study:
    z, w = rng.normal(size=(2, rows))
    x, truth = _drawn(rng, z), np.mean(expit(1 + 2 * POPULATION[0]) - expit(2 * POPULATION[0]))
    return _table(x, _drawn(rng, x + 2 * z), z, w), {}, truth


def missing(rng: Rng, column: str, by: str, rows: int = 800) -> Study:
    """A skewed confounder and a curved one. A third of `column` is lost, the more so where `by` is high."""
    (w, noise), z = rng.normal(size=(2, rows)), rng.lognormal(sigma=0.7, size=rows)
    x = _drawn(rng, np.log(z) + 0.5 * np.abs(w) - 0.4)
    data = _table(x * 1.0, x + 2 * np.log(z) + w**2 / 2 + w + noise, z, w)
    lost = _drawn(rng, np.tanh((data[by] - data[by].mean()) / data[by].std()).to_numpy() * 1.5 - 0.8)
    return data.assign(**{column: data[column].mask(lost)}), {}, 1


def dropout(rng: Rng, rows: int = 800) -> Study:
    """A two-valued outcome, lost by the cause and a symptom that the graph does not adjust for."""
    z, w, symptom = rng.normal(size=(3, rows))
    x = _drawn(rng, z)
    y = pd.Series(_drawn(rng, z + 2 * symptom) * 1.0).mask(_drawn(rng, 1.5 * x * symptom - 1))
    graph = sc.Graph("xyzws", ["zx", "zy", "xy", "xs", "sy"])
    return _table(x, y.to_numpy(), z, w, s=symptom), {"graph": graph}, 0


def clusters(rng: Rng, treated: int, count: int) -> Study:
    subject = np.repeat(np.arange(count), 10)
    (z, w, noise), x = rng.normal(size=(3, len(subject))), subject < treated
    y = x + z + rng.normal(size=count)[subject] + noise
    return _table(x, y, z, w, subject=subject), {"subject": "subject"}, 1


def within_clusters(rng: Rng, count: int = 10) -> Study:
    subject = np.repeat(np.arange(count), 20)
    (z, w, first, second), (level, slope) = rng.normal(size=(4, 20 * count)), rng.normal(size=(2, count))
    x = z + level[subject] + first
    y = (1 + 0.3 * slope[subject]) * x + z + 3 * level[subject] + second
    return _table(x, y, z, w, subject=subject), {"subject": "subject"}, 1


def survey(rng: Rng, rows: int = 3000) -> Study:
    """Rows are sampled by their outcome, and by what modifies the effect."""
    z, w, noise = rng.normal(size=(3, rows))
    x = _drawn(rng, z)
    y = x * (1 + w) + z + noise
    chance = 0.05 + 0.5 * expit(w + y - 1)
    return _table(x, y, z, w, weight=1 / chance)[rng.random(rows) < chance], {"weights": "weight"}, 1


def censored(rng: Rng, rows: int = 800) -> Study:
    def rate(x: Any, z: np.ndarray, w: np.ndarray) -> np.ndarray:
        return 0.4 * np.exp(-0.6 * x + 0.7 * z + 0.3 * w**2)

    z, w = rng.normal(size=(2, rows))
    x = _drawn(rng, z)
    event, loss = rng.exponential(1 / rate(x, z, w)), rng.exponential(2.5 * np.exp(-0.5 * z - 0.5 * x))
    truth = np.mean(np.exp(-rate(0, *POPULATION)) - np.exp(-rate(1, *POPULATION)))
    return _table(x, event < loss, z, w, time=np.minimum(event, loss)), {"time": "time", "horizon": 1}, truth


def offer(rng: Rng, rows: int = 1000) -> Study:
    w, hidden, noise = rng.normal(size=(3, rows))
    z = _drawn(rng, np.abs(w) - 0.8)
    x = 1.5 * z + hidden + 0.5 * w > 1
    return _table(x, x + hidden + w**2 + noise, z, w), {"graph": INSTRUMENTED}, 1


def weak_instrument(rng: Rng, rows: int = 500) -> Study:
    w, hidden, first, second, third = rng.normal(size=(5, rows))
    z = 0.5 * w + first
    x = 0.25 * z + w + hidden + second
    return _table(x, x + 2 * hidden + w + third, z, w), {"graph": INSTRUMENTED}, 1


SETTINGS: dict[str, Callable[[Rng], Study]] = {
    "Linear": linear,
    "Linear, 40 rows": partial(linear, rows=40),
    "Curved confounding": curved,
    "Curved confounding of a dose": curved_dose,
    "Two doses on a curve": two_doses,
    "Numbered regions": numbered_regions,
    "On the treated": on_the_treated,
    "Poor overlap": poor_overlap,
    "Two-valued outcome": risk,
    "Confounder missing by the outcome": partial(missing, column="z", by="y"),
    "Confounder missing by the cause": partial(missing, column="z", by="x"),
    "Cause missing by the outcome": partial(missing, column="x", by="y"),
    "Outcome missing by a confounder": partial(missing, column="y", by="z"),
    "Two-valued outcome with dropout": dropout,
    "2 treated subjects of 12": partial(clusters, treated=2, count=12),
    "3 treated subjects of 20": partial(clusters, treated=3, count=20),
    "4 treated subjects of 8": partial(clusters, treated=4, count=8),
    "Within 10 subjects": within_clusters,
    "Sampling weights": survey,
    "Censoring": censored,
    "Two-valued instrument": offer,
    "Weak instrument": weak_instrument,
}
