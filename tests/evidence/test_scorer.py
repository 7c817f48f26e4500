"""The compiled scorer agrees with the scores of batches, which other tests check against definitions."""

import math

import numpy as np
import pandas as pd
import pytest

from satcausal.errors import InputError
from satcausal.evidence.kernels.scorer import addition_gains, family_score, removal_gains
from satcausal.evidence.scores.catalogue import table_scores
from satcausal.formats.tables.loading import load_table

ROWS = 300


def columns(kind):
    rng = np.random.default_rng(3)
    values = rng.normal(size=(ROWS, 6)) @ np.triu(rng.uniform(0.2, 0.8, (6, 6)))
    data = pd.DataFrame(values, columns=list("abcdef"))
    for name, levels in zip(
        {"continuous": "", "mixed": "bde"}.get(kind, "abcdef"), [3, 2, 4, 2, 9, 3], strict=False
    ):
        data[name] = pd.qcut(data[name], levels, labels=[*"zqkxbmtcw"][:levels]).astype(str)
    if kind == "mixed":
        data["f"] += 2 * data["a"] * data["c"]
    return data


def own_function(child, parents):
    return -math.inf if len(parents) > 3 else math.sin(sum(map(ord, child * 2 + "".join(parents))))


CASES = [
    ("continuous", "bic", {}),
    ("continuous", "bge", {}),
    ("continuous", "bic", {"edge_prior": {("a", "b"): 0.9}, "max_parents": 3}),
    ("continuous", own_function, {}),
    ("mixed", "auto", {}),
    ("mixed", "bic", {}),
    *(("categorical", score, {}) for score in ("auto", "bic", "bdeu", "k2", "fnml")),
]
EXPERIMENTS = [
    {},
    {"environment": "site", "targets": {"two": ["c"]}},
    {"environment": "site", "targets": {"two": ["c"]}, "intervention": "soft"},
    {"environment": "site"},
]


@pytest.mark.parametrize("experiment", EXPERIMENTS)
@pytest.mark.parametrize(("kind", "score", "options"), CASES)
def test_scores_and_gains_match_those_of_batches(kind, score, options, experiment):
    data = columns(kind)
    if experiment:
        data["site"] = np.where(np.arange(ROWS) % 3, "one", "two")
    source = table_scores(load_table(data, **experiment), score, **options)
    backing, size, rng = source.scorer(), len(source.variables), np.random.default_rng(0)
    scorer, gains, screened = backing.compiled(), np.empty(size), np.empty(size)
    for _ in range(25):
        child, *parents = rng.permutation(size)[: rng.integers(1, 6)].tolist()
        own, listed = source.score(child, parents), np.array(parents, np.int32)
        assert family_score(scorer, child, listed) == pytest.approx(own, abs=1e-7)
        if own == -math.inf:
            continue
        more = [-math.inf if v in parents else source.score(child, [*parents, v]) - own for v in range(size)]
        addition_gains(scorer, child, listed, -math.inf, gains)
        assert gains == pytest.approx(more, abs=1e-7)
        addition_gains(scorer, child, listed, 0.0, screened)
        assert screened.clip(min=0) == pytest.approx(gains.clip(min=0))
        removal_gains(scorer, child, listed, gains)
        fewer = [source.score(child, [v for v in parents if v != each]) - own for each in parents]
        assert gains[: len(parents)] == pytest.approx(fewer, abs=1e-7)
    backing.check()


def test_an_error_in_a_python_score_stops_the_search_and_is_raised():
    backing = table_scores(load_table(columns("continuous")), lambda child, parents: "high").scorer()
    assert family_score(backing.compiled(), 0, np.empty(0, np.int32)) == -math.inf
    assert backing.stop[0]
    with pytest.raises(InputError, match="returned 'high'"):
        backing.check()
