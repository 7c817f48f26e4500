"""Each kind of effect on a public table, beside an established package's estimate.

python benchmarks/effect_peers.py --shared PATH
"""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import harness
import numpy as np
import pandas as pd

import satcausal as sc

Comparison = tuple[str, sc.Effect, str, Sequence[float]]  # the last is the peer's estimate, and any interval
HOUSEHOLD = ["inc", "age", "marr", "male", "fsize"]


def _effect(
    data: pd.DataFrame, cause: str, outcome: str, confounders: list[str], **options: Any
) -> sc.Effect:
    edges = [(name, end) for name in confounders for end in (cause, outcome)]
    graph = sc.Graph([*confounders, cause, outcome], [*edges, (cause, outcome)])
    return sc.effect(data, cause, outcome, graph=graph, **options)


def _fitted(model: Any) -> list[float]:
    return [model.fit().coef[0], *model.confint().iloc[0]]


def savings(folder: Path) -> Iterator[Comparison]:
    """Eligibility for a 401(k) plan, and net financial assets."""
    import doubleml
    import statsmodels.formula.api as smf
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    data = pd.read_csv(folder / "k401ksubs.csv.gz")
    forest = {"n_estimators": 60, "min_samples_leaf": 20, "max_features": 3, "random_state": 0}
    means, chances = RandomForestRegressor(**forest), RandomForestClassifier(**forest)
    eligible = doubleml.DoubleMLData(data, "nettfa", "e401k", HOUSEHOLD)
    np.random.seed(0)  # DoubleML draws its folds from the global generator

    peer = _fitted(doubleml.DoubleMLIRM(eligible, means, chances, score="ATTE"))
    yield (
        "401(k), on the treated",
        _effect(data, "e401k", "nettfa", HOUSEHOLD, population="treated"),
        "DoubleML",
        peer,
    )

    whole = doubleml.DoubleMLIRM(eligible, means, chances).fit()
    low, estimate, high = whole.gate(pd.DataFrame({"married": data.marr == 1})).confint().iloc[0]
    yield (
        "401(k), the married",
        _effect(data, "e401k", "nettfa", HOUSEHOLD, population="marr"),
        "DoubleML",
        [estimate, low, high],
    )

    edges = [(name, end) for name in HOUSEHOLD for end in ("e401k", "p401k", "nettfa")]
    edges += [("e401k", "p401k"), ("p401k", "nettfa"), ("p401k", "nettfa", "<->")]
    found = sc.effect(
        data, "p401k", "nettfa", graph=sc.Graph([*HOUSEHOLD, "e401k", "p401k", "nettfa"], edges)
    )
    joining = doubleml.DoubleMLData(data, "nettfa", "p401k", HOUSEHOLD, z_cols="e401k")
    peer = _fitted(
        doubleml.DoubleMLIIVM(
            joining, means, chances, chances, subgroups={"always_takers": False, "never_takers": True}
        )
    )
    yield "401(k), joining, with eligibility as the instrument", found, "DoubleML", peer

    spline = smf.ols("nettfa ~ bs(inc, df=7) + bs(age, df=4) + marr + male + fsize", data).fit()
    step = (spline.predict(data.assign(inc=60)) - spline.predict(data.assign(inc=30))).mean()
    found = _effect(data, "inc", "nettfa", HOUSEHOLD[1:], contrast=(60, 30))
    yield "401(k), an income of 60 against 30", found, "statsmodels, splines", [step]


def survival(folder: Path) -> Iterator[Comparison]:
    from lifelines import CoxPHFitter

    data = pd.read_csv(folder / "whole" / "rotterdam.csv.gz")
    confounders = ["year", "age", "meno", "size", "grade", "nodes", "pgr", "er"]
    terms = (
        "hormon + year + bs(age, df=3) + meno + size + grade + np.log1p(nodes) + np.log1p(pgr) + np.log1p(er)"
    )
    cox = CoxPHFitter().fit(data, "dtime", "death", formula=terms)
    treated, untreated = (cox.predict_survival_function(data.assign(hormon=each), [1825]) for each in (1, 0))
    found = _effect(data, "hormon", "death", confounders, time="dtime", horizon=1825)
    yield (
        "Rotterdam, death within five years",
        found,
        "lifelines, standardised Cox",
        [np.mean((untreated - treated).values)],
    )


def crashes(folder: Path) -> Iterator[Comparison]:
    import statsmodels.api as sm

    data = pd.read_csv(folder / "whole" / "nasscds.csv.gz").query("weight > 0")
    confounders = ["sex", "ageOFocc", "dvcat", "frontal", "airbag"]
    terms, numbers = " + ".join(["seatbelt", *confounders]), data.assign(dead=(data.dead == "dead") * 1)
    model = sm.GLM.from_formula(
        f"dead ~ {terms}", numbers, family=sm.families.Binomial(), var_weights=data.weight
    ).fit()
    steps = model.predict(data.assign(seatbelt="belted")) - model.predict(data.assign(seatbelt="none"))
    found = _effect(data, "seatbelt", "dead", confounders, weights="weight")
    yield (
        "nassCDS, seat belts, weighted",
        found,
        "statsmodels, standardised logit",
        [np.average(steps, weights=data.weight)],
    )


def _text(estimate: float, *interval: float) -> str:
    return f"{estimate:.3g}" + (" ({:.3g} to {:.3g})".format(*interval) if interval else "")


if __name__ == "__main__":
    cohorts = harness.options(__doc__).parse_args().shared / "data" / "cohorts"
    harness.header("Question", "`effect`", "Peer", "Its estimate")
    for part in savings, survival, crashes:
        for question, own, package, theirs in part(cohorts):
            harness.row(question, _text(own.estimate, *own.interval), package, _text(*theirs))
