"""A small generated table to try the package on."""

import numpy as np
import pandas as pd


def example(rows: int = 2000, seed: int = 0) -> pd.DataFrame:
    """A made-up linear Gaussian study with six measured variables and one hidden confounder.

    Smoking and Pollution cause Inflammation, which causes Cough. A hidden infection causes both Cough and
    Fatigue. Overwork causes Fatigue.
    """
    smoking, pollution, overwork, infection, *noise = np.random.default_rng(seed).normal(size=(7, rows))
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
