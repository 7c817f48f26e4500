import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import gammaln, log_softmax, logsumexp, xlogy

import satcausal as sc
from satcausal.budget import Budget
from satcausal.evidence.identifiable.equal_variance import SquaredError
from satcausal.evidence.scores import discrete, levels, memo, shared_tables
from satcausal.evidence.scores.catalogue import table_scores
from satcausal.formats.tables.loading import load_table

KINDS = {
    "categorical": ["bic", "aic", "loglik", "bdeu", "k2", "fnml"],
    "continuous": ["bic", "aic", "loglik", "bge"],
    "mixed": ["bic", "aic"],
}
CASES = [(kind, score) for kind, scores in KINDS.items() for score in scores]


def frame(kind, seed, rows=150, columns=6):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rows, columns))
    for child in range(1, columns):
        values[:, child] += values[:, :child] @ (rng.normal(size=child) * (rng.random(child) < 0.5))
    data = pd.DataFrame(values, columns=[f"v{at}" for at in range(columns)])
    for name in data.columns[:: {"categorical": 1, "mixed": 2}[kind]] if kind != "continuous" else []:
        data[name] = pd.qcut(data[name], rng.integers(2, 5), labels=False).astype(str) + "x"
    return data


def listing(families, child):
    own = range(families.first_family[child], families.first_family[child + 1])
    return {tuple(families.parents_of(family).tolist()): families.score[family] for family in own}


def assert_pruned_exactly(source, slack, required, forbidden):
    """Each family is listed, with its own score, just if no legal subset beats it by more than `slack`."""
    families = source.families(Budget(), slack=slack, required=required, forbidden=forbidden)
    assert families.unscored is None
    for child in range(len(source.variables)):
        must, free = set(np.flatnonzero(required[:, child])), np.flatnonzero(~forbidden[:, child]).tolist()
        scores = {}
        for size in range(len(free) + 1):
            sets = [each for each in combinations(free, size) if must <= set(each)]
            scores |= dict(zip(sets, source.scores(child, sets), strict=True)) if sets else {}
        listed = listing(families, child)
        assert list(listed.values()) == sorted(listed.values(), reverse=True)
        assert listed == pytest.approx({parents: scores[parents] for parents in listed}, abs=1e-7)
        for parents, score in scores.items():
            rival = max((v for other, v in scores.items() if set(other) < set(parents)), default=-math.inf)
            if score == -math.inf or score < rival - slack - 1e-7:
                assert parents not in listed
            elif score > rival - slack + 1e-7 or (slack > 0 and score >= rival):
                assert parents in listed


def matrices(size, seed):
    draw = np.random.default_rng(seed).random((size, size))
    np.fill_diagonal(draw, 1)
    return draw < 0.07 * (seed % 2), draw > (0.85 if seed % 2 else 0.999)


@pytest.fixture(autouse=True)
def bit_vectors_for_small_batches(monkeypatch):
    monkeypatch.setattr(discrete, "FEW_ROW_VISITS", 2000)


@pytest.mark.parametrize(("kind", "score"), [*CASES, ("categorical", "auto")])
@pytest.mark.parametrize("seed", range(4))
def test_pruning_is_exact(kind, score, seed):
    options = [{}, {"edge_prior": 0.2}, {"edge_prior": {("v0", "v3"): 0.99}}, {"max_parents": 2}][seed]
    source = table_scores(load_table(frame(kind, seed, rows=[40, 150][seed // 2])), score, **options)
    for slack in (0.0, 6.0, 1e-3, math.inf):
        assert_pruned_exactly(source, slack, *matrices(6, seed))


@pytest.mark.parametrize(("kind", "score"), [*CASES, ("categorical", "auto")])
@pytest.mark.parametrize("design", ["hard", "soft", "unknown"])
def test_pruning_is_exact_in_experiments(kind, score, design):
    data = frame(kind, 5, columns=4).assign(place=np.repeat(["a", "b", "c"], 50))
    known = {"targets": {"b": ["v1"], "c": ["v1", "v2"]}, "intervention": design}
    source = table_scores(
        load_table(data, environment="place", **known if design != "unknown" else {}), score
    )
    assert source.variables[4:] == (("I_b", "I_c") if design == "unknown" else ())
    assert_pruned_exactly(source, 2.0, *matrices(len(source.variables), 0))


def test_branch_and_bound_keeps_every_undominated_set():
    source = table_scores(load_table(frame("continuous", 1, rows=60, columns=9)))
    assert_pruned_exactly(source, 0.5, *matrices(9, 1))


@pytest.mark.parametrize("score", ["auto", "bic", "bdeu"])
@pytest.mark.parametrize("arities", [[2, 3, 2, 9, 3], [40, 30, 2, 50, 20]])
def test_large_cells_and_many_levels(score, arities, monkeypatch):
    monkeypatch.setattr(discrete, "TABLE_ENTRIES", 1)
    data = pd.DataFrame(np.random.default_rng(0).integers(arities, size=(3000, 5)))
    source = table_scores(load_table(data, types="categorical"), score)
    assert_pruned_exactly(source, math.inf, *matrices(5, 0))


def test_last_level_may_come_in_pieces(monkeypatch):
    table = load_table(frame("categorical", 0))
    monkeypatch.setattr(levels, "LEVEL_ENTRIES", 40)
    assert_pruned_exactly(table_scores(table, "k2", max_parents=2), 5.0, *matrices(6, 0))
    assert table_scores(table, "k2", max_parents=3).families(Budget()).unscored is not None


@pytest.mark.parametrize(("kind", "score"), CASES)
def test_small_pieces_give_the_same_families(kind, score, monkeypatch):
    monkeypatch.setattr(levels, "PIECE_ENTRIES", 12)
    monkeypatch.setattr(shared_tables, "MOST_KEPT", 15)
    monkeypatch.setattr(memo, "WORK_PER_LOOKUP", 0)
    source = table_scores(load_table(frame(kind, 2)), score)
    for slack in (0.0, 3.0, 20.0):
        assert_pruned_exactly(source, slack, *matrices(6, 0))


def rare_states(seed, rows=400, columns=8):
    """Skewed columns and near copies, which add little entropy."""
    rng = np.random.default_rng(seed)
    values = (rng.random((rows, columns)) < rng.choice([0.02, 0.1, 0.5], columns)).astype(int)
    values[:, 1] += values[:, 0]
    values[:, 2] = values[:, 0] ^ (rng.random(rows) < 0.01)
    values[:, -1] = values[:, 3:-1].sum(axis=1) % 2
    return pd.DataFrame(values).add_prefix("v")


@pytest.mark.parametrize(
    "options",
    [
        *({"score": score} for score in ("auto", "bic", "aic", "loglik")),
        *({"score": score, "edge_prior": 0.999} for score in ("auto", "bic")),
    ],
)
@pytest.mark.parametrize("seed", range(4))
def test_pruning_is_exact_among_rare_states(options, seed, monkeypatch):
    monkeypatch.setattr(memo, "WORK_PER_LOOKUP", 0)
    data = rare_states(seed, columns=7).assign(place=np.repeat(["a", "b", "c", "c"], 100))
    source = table_scores(
        load_table(data, types="categorical", **{"environment": "place"} if seed == 2 else {}), **options
    )
    for slack in (0.0, 1e-4, 5.0, 40.0):
        assert_pruned_exactly(source, slack, *matrices(len(source.variables), seed))


def counted_families(monkeypatch):
    batches, scores = [], discrete.DiscreteScore.scores
    monkeypatch.setattr(
        discrete.DiscreteScore, "scores", lambda self, batch: batches.append(batch) or scores(self, batch)
    )
    return batches


def test_the_entropy_bound_saves_counting(monkeypatch):
    table = load_table(rare_states(0, columns=12), types="categorical")
    batches = counted_families(monkeypatch)
    bounded = table_scores(table, "bic").families(Budget())
    fewer = sum(batch.wanted.sum() for batch in batches)
    batches.clear()
    monkeypatch.delattr(discrete.Likelihood, "excess")
    assert table_scores(table, "bic").families(Budget()).score == pytest.approx(bounded.score)
    assert 1.5 * fewer < sum(batch.wanted.sum() for batch in batches)


def test_a_limit_given_as_knowledge_shortens_scoring(monkeypatch):
    data = frame("categorical", 1, rows=3000)
    best, limited = sc.learn(data), sc.learn(data, max_parents=1)
    batches = counted_families(monkeypatch)
    result = sc.learn(data, knowledge=["max_parents(1)"])
    assert max(batch.sets.shape[1] for batch in batches) == 1
    assert result.objective == pytest.approx(limited.objective)
    assert result.knowledge_cost() == pytest.approx(best.objective - limited.objective)
    assert best.objective > limited.objective + 1


def test_a_limit_given_as_knowledge_shortens_equal_variance_scoring(monkeypatch):
    data, sizes, scores = frame("continuous", 1), [], SquaredError.scores
    best, limited = sc.equal_variance(data), sc.equal_variance(data, max_parents=1)
    assert sc.equal_variance(data, time_limit=1e-9).bound >= best.objective
    monkeypatch.setattr(
        SquaredError, "scores", lambda self, batch: sizes.append(batch.sets.shape[1]) or scores(self, batch)
    )
    result = sc.equal_variance(data, knowledge=["max_parents(1)"])
    assert max(sizes) == 1
    assert result.objective == pytest.approx(limited.objective)
    assert result.knowledge_cost() == pytest.approx(best.objective - limited.objective)


@pytest.mark.parametrize(
    ("kind", "score"), [case for case in CASES if case[0] != "mixed" and case[1] != "bge"]
)
def test_no_dag_beats_the_total_ceiling(kind, score):
    data = frame(kind, 3, rows=2000, columns=4).assign(same=1)
    ceiling = table_scores(load_table(data), score).total_ceiling()
    assert ceiling == pytest.approx(sc.learn(data, score="loglik").objective, abs=31)
    assert ceiling >= sc.learn(data, score=score).objective - 1e-6
    assert table_scores(load_table(data), score, edge_prior=0.99).total_ceiling() >= (
        sc.learn(data, score=score, edge_prior=0.99).objective
    )


def test_scoring_cut_short_leaves_the_total_ceiling_as_bound():
    data = frame("categorical", 3, rows=2000)
    cut = sc.learn(data, score="bic", time_limit=1e-9)
    assert cut.bound == pytest.approx(sc.learn(data, score="loglik").objective)


def test_another_slack_counts_nothing_twice():
    calls = []
    source = table_scores(
        load_table(frame("continuous", 0)), lambda *family: calls.append(family) or -len(family[1])
    )
    sizes = [len(source.families(Budget(), slack=slack)) for slack in (0, 1.5)]
    assert sizes == [6, 36]
    assert len(calls) == len(set(calls)) == 6 * 2**5


@pytest.mark.parametrize("kind", KINDS)
def test_an_unaffordable_list_is_not_begun_and_sets_no_limit(kind, monkeypatch):
    monkeypatch.setattr("satcausal.evidence.scores.source.WORK_PER_SECOND", 2000)
    monkeypatch.setattr("satcausal.evidence.scores.source.LEAST_WORK", 0)
    source = table_scores(load_table(frame(kind, 0, rows=2000, columns=14)), "aic")
    notes, families = source.notes, source.families(Budget(60))
    assert len(families) == 14 and families.unscored is not None
    assert source.notes == notes
    assert math.isfinite(source.score(13, range(8)))


def test_the_forecast_counts_on_pruning():
    source = table_scores(load_table(frame("categorical", 0, rows=60, columns=40)), "bic")
    job = source.listing(0.0, None, None, None)
    assert sum(job.unpruned_work) > 1e14
    assert job.affordable_parents(1e10) == math.inf
    assert job.affordable_parents(1e5) == 1
    assert source.families(Budget(10)).unscored is None


@pytest.mark.parametrize("seed", range(4))
def test_branch_and_bound_takes_categories(seed):
    source = table_scores(load_table(frame("mixed", seed, rows=400, columns=7), straight=True))
    (form,) = {id(form): form for form in source.listing(0.0, None, None, None).regressions.values()}.values()
    assert form.fits[0].first_feature[-1] > 7
    for slack in (0.0, 5.0):
        assert_pruned_exactly(source, slack, *matrices(7, seed))


@pytest.mark.parametrize("kind", KINDS)
def test_no_time_gives_families_and_a_true_ceiling(kind):
    table = load_table(frame(kind, 0, columns=18 if kind == "continuous" else 6))
    cut = table_scores(table, "loglik").families(Budget(60).part(0))
    assert (np.diff(cut.first_family) > 0).all()
    source = table_scores(table, "loglik")
    for child in range(len(table.names)):
        assert cut.unscored[child] >= source.score(child, np.flatnonzero(~source.impossible[:, child]))


@pytest.mark.parametrize(("kind", "score"), CASES)
def test_equivalent_dags_tie_where_claimed(kind, score):
    source = table_scores(load_table(frame(kind, 2)), score)
    forth, back = (
        source.score(0, [2]) + source.score(1, [0, 2]),
        source.score(1, [2]) + source.score(0, [1, 2]),
    )
    assert source.score_equivalent
    assert source.breaks_ties == (abs(forth - back) > 1e-9)


def awkward(seed, rows):
    """Strata of one to three rows, and others where a column is constant or determined."""
    data = frame("mixed", seed, rows=rows)
    data.loc[:5, "v0"] = ["one", "two", "two", "three", "three", "three"]
    data["v1"] = data.v1.round(1).where(data.v2 != "0x", 0.0)
    data["v5"] = data.v5.where(data.v4 != "1x", 3 * data.v3 - data.v1)
    return data


def mixed_source(data, score="bic"):
    types = dict.fromkeys(data.select_dtypes("number"), "continuous")
    return table_scores(load_table(data, types=types), score)


@pytest.mark.parametrize(("seed", "rows"), [(0, 14), (1, 40), (2, 200)])
def test_awkward_strata_get_a_finite_and_proper_likelihood(seed, rows):
    data = awkward(seed, rows)
    source, mirrored = mixed_source(data, "loglik"), mixed_source(data[data.columns[::-1]], "loglik")
    families = source.families(Budget(), slack=math.inf)
    assert len(families) == 6 * 2**5
    assert np.isfinite(families.score).all()
    for child in (0, 2, 4):
        scores = listing(families, child)
        for parents, score in scores.items():
            assert max(v for other, v in scores.items() if set(other) <= set(parents)) - 1e-4 <= score <= 1e-9
            assert score == pytest.approx(mirrored.score(5 - child, [5 - at for at in parents]), abs=1e-4)
    for score in ("bic", "loglik"):
        assert_pruned_exactly(mixed_source(data, score), 1.0, *matrices(6, seed))


def softmax_likelihood(regressors, states):
    design = np.column_stack([np.ones(len(states)), regressors])
    seen = pd.get_dummies(states).to_numpy(float)

    def loss(weights):
        logs = log_softmax(design @ weights.reshape(-1, seen.shape[1]), axis=1)
        return -(seen * logs).sum(), (design.T @ (np.exp(logs) - seen)).ravel()

    return -minimize(loss, np.zeros(design.shape[1] * seen.shape[1]), jac=True, tol=1e-9).fun


def test_a_categorical_child_scores_as_a_logistic_regression_in_each_stratum():
    data = frame("mixed", 3, rows=300, columns=5)
    data.loc[:2, "v0"] = ["one", "two", "two"]
    families = mixed_source(data.assign(v1=1e6 * data.v1, v3=1e4 + data.v3)).families(
        Budget(), slack=math.inf
    )
    for child in (0, 2, 4):
        name = data.columns[child]
        for parents, score in listing(families, child).items():
            keys, numbers = ([f"v{at}" for at in parents if at % 2 == odd] for odd in (0, 1))
            strata = [rows for _, rows in data.groupby(keys)] if keys else [data]
            likelihood = sum(softmax_likelihood(rows[numbers], rows[name]) for rows in strata)
            parameters = data[keys].nunique().prod() * (data[name].nunique() - 1) * (len(numbers) + 1)
            assert score == pytest.approx(likelihood - math.log(300) / 2 * parameters, abs=1e-4)


def test_separated_states_reach_the_limit_of_the_likelihood():
    x = np.random.default_rng(0).standard_cauchy(2000)
    data = pd.DataFrame({"band": np.array(list("abc"))[np.digitize(x, [-1, 1])], "x": x})
    assert mixed_source(data, "loglik").score(0, [1]) == pytest.approx(0, abs=1e-4)
    tied = pd.DataFrame({"band": list("aaabbb"), "x": [-2.0, -1, 0, 0, 1, 2]})
    assert mixed_source(tied, "loglik").score(0, [1]) == pytest.approx(2 * math.log(0.5), abs=1e-4)


def test_regret_equals_its_definition():
    def binary(n):
        k = np.arange(n + 1)
        return logsumexp(
            gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1) + xlogy(k, k / n) + xlogy(n - k, 1 - k / n)
        )

    regrets = discrete.multinomial_regrets(1000, [1, 2, 3])
    assert regrets[1, [1, 7, 300, 301, 1000]] == pytest.approx(
        [binary(n) for n in (1, 7, 300, 301, 1000)], abs=1e-9
    )
    assert np.exp(regrets[:, 2]) == pytest.approx([1, 2.5, 4.5])


def test_prior_network():
    data = frame("categorical", 0, columns=4)
    chain = sc.Graph(data.columns, [("v0", "v1"), ("v1", "v2"), ("v2", "v3")])
    flat = sc.fit(data, chain, ess=1e15)
    assert sc.score(data, chain, prior_network=flat, ess=5) == pytest.approx(
        sc.score(data, chain, score="bdeu", ess=5)
    )
    network = sc.fit(data, chain, ess=1).network
    prior = 10 * np.einsum("a,ab,bc->ac", *(network.tables[name] for name in ("v0", "v1", "v2")))
    counts = (
        pd.crosstab(data.v0, data.v2).loc[list(network.states["v0"]), list(network.states["v2"])].to_numpy()
    )
    expected = (gammaln(counts + prior) - gammaln(prior)).sum() - sum(
        gammaln((counts + prior).sum(1)) - gammaln(prior.sum(1))
    )
    assert table_scores(load_table(data), "bde", prior_network=network, ess=10).score(
        2, [0]
    ) == pytest.approx(expected)


def test_scores_equal_bnlearn(shared):
    reference = pd.read_csv(shared / "reference/bnlearn_local_scores.tsv", sep="\t", keep_default_na=False)
    for (name, score), rows in reference.groupby(["table", "score"]):
        source = table_scores(load_table(shared / f"data/bnlearn/{name}.csv"), score)
        # bnlearn's Gaussian likelihoods use the unbiased variance.
        tolerance = 0.05 if score.endswith("-cg") else 0.002 if score.endswith("-g") else 1e-6
        for node, parents, value in rows[["node", "parents", "value"]].to_numpy():
            ours = source.score(
                source.variables.index(node), [source.variables.index(p) for p in parents.split()]
            )
            assert ours == pytest.approx(value, abs=tolerance), (score, node)
