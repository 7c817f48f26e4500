"""Small generated tables to try the package on."""

import numpy as np
import pandas as pd
from scipy.special import expit

from satcausal.errors import require_count
from satcausal.seeds import generator


def example(rows: int = 2000, seed: int = 0) -> pd.DataFrame:
    """A made-up linear Gaussian study with six measured variables and one hidden confounder.

    Smoking and Pollution cause Inflammation, which causes Cough. A hidden infection causes both Cough and
    Fatigue. Overwork causes Fatigue.

    Parameters
    ----------
    rows, seed
        How many rows to draw, and the seed of the draw.

    Returns
    -------
    DataFrame
        A column for each measured variable.

    Examples
    --------
    >>> import satcausal as sc
    >>> sc.example(100).shape
    (100, 6)
    """
    require_count("rows", rows)
    smoking, pollution, overwork, infection, *noise = generator(seed).normal(size=(7, rows))
    inflammation = 0.8 * smoking + 0.7 * pollution + noise[0]
    return pd.DataFrame(
        {
            "Smoking": smoking,
            "Pollution": pollution,
            "Inflammation": inflammation,
            "Cough": 0.8 * inflammation + 0.9 * infection + noise[1],
            "Fatigue": 0.8 * overwork + 0.9 * infection + noise[2],
            "Overwork": overwork,
        }
    )


def example_cohort(rows: int = 3000, seed: int = 0) -> pd.DataFrame:
    """A made-up cohort with continuous, yes/no and categorical columns, and missing values.

    People choose whether to join an exercise programme. It lowers blood pressure by 5 mmHg: 3 directly, and
    2 through weight. Older and heavier people join more often, which hides that. Living far from the gym
    keeps people away, and does nothing else.

    Parameters
    ----------
    rows, seed
        The number of people, and the seed of the draws.

    Returns
    -------
    DataFrame
        A row for each person.

    Examples
    --------
    >>> import satcausal as sc
    >>> sc.example_cohort().shape
    (3000, 11)
    """
    require_count("rows", rows)
    rng = generator(seed)

    def happens(log_odds: np.ndarray) -> np.ndarray:
        return rng.random(rows) < expit(log_odds)

    age, male, distance = rng.normal(55, 9, rows), happens(np.zeros(rows)), rng.gamma(6, 1, rows)
    smoker = happens(-1.3 + 0.9 * male)
    bmi = 27 + 0.1 * (age - 55) + 1.5 * male + rng.normal(0, 3, rows)
    joined = happens(-0.4 + 0.06 * (age - 55) + 0.2 * (bmi - 28) - 0.4 * (distance - 6))
    weight_change = -2.5 * joined + rng.normal(0, 3, rows)
    pressure = 132 + 0.5 * (age - 55) + 1.1 * (bmi - 28) + 4 * smoker + rng.normal(0, 8, rows)
    pressure += -3 * joined + 0.8 * weight_change
    stroke = happens(-2.4 + 0.07 * (pressure - 132) + 0.9 * smoker)
    return pd.DataFrame(
        {
            "id": [f"P{number:04}" for number in range(1, rows + 1)],
            "age": age.round(),
            "sex": np.where(male, "male", "female"),
            "blood_group": rng.choice(["O", "A", "B", "AB"], rows, p=[0.45, 0.4, 0.1, 0.05]),
            "distance": distance.round(1),
            "smoker": np.where(smoker, "yes", "no"),
            "bmi": np.where(happens(-2.4 - 0.05 * (age - 55)), np.nan, bmi.round(1)),
            "programme": np.where(joined, "yes", "no"),
            "weight_change": weight_change.round(1),
            "pressure": pressure.round(),
            "stroke": np.where(stroke, "yes", "no"),
        }
    )
