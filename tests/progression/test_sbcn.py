import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import satcausal as sc
from satcausal.cli.main import main
from satcausal.methods.sbcn import progression_problem


def pairs(result):
    return set(zip(result.arcs.source, result.arcs.target, strict=True))


def gated(gate, rows=600):
    rng = np.random.default_rng(0)
    a, b, noise = rng.random((3, rows)) < [[0.55], [0.45], [0.3]]
    return pd.DataFrame({"a": a, "b": b, "c": rng.random(rows) < np.where(gate(a, b), 0.8, 0.03), "d": noise})


@pytest.fixture(scope="module")
def cohort():
    return sc.simulate_progression("tree", 6, 200, noise=0.05, seed=4)


def test_reference_optima(shared):
    for name, prima_facie, arcs, optimum in pd.read_csv(
        shared / "reference/suppes_optima.tsv", sep="\t"
    ).to_numpy():
        path = shared / f"data/cancer/{name}.csv"
        result = sc.sbcn(path, score="bic", max_parents=4)
        assert (result.status, len(result.arcs)) == ("optimal", arcs)
        assert result.objective == pytest.approx(optimum, abs=1e-5)
        assert len(sc.sbcn(path, score="prima_facie").arcs) == prima_facie


def test_capris_lifted_model(shared):
    folder = shared / "data/cancer"
    result = sc.sbcn(
        folder / "acml_lifted.csv", score="bic", screen="capri", lifted=folder / "acml_pattern_atoms.csv"
    )
    assert result.objective >= -566.1805
    assert {
        ("SETBP1:Missense_point", "ASXL1:Nonsense_point"),
        ("TET2:Missense_point", "EZH2:Ins_Del"),
    } <= pairs(result)
    assert not any(a.endswith("Pattern") and b.endswith("Pattern") for a, b in pairs(result))


@pytest.mark.parametrize("name", ["evam_gbm_cna", "evam_ov"])
def test_large_cohorts_are_proved(shared, name):
    result = sc.sbcn(shared / f"data/cancer/{name}.csv", score="bic")
    assert result.status == "optimal" and result.summary.complete


def test_auto_beats_capri_by_a_fifth(shared):
    errors = 0
    for path in (shared / "reference/progression").glob("*[0-9].csv"):
        errors += len(
            pairs(sc.sbcn(path)) ^ set(pd.read_csv(path.with_suffix(".truth.csv")).itertuples(index=False))
        )
    assert 0 < errors <= 0.8 * 725


@pytest.mark.parametrize("score", ["auto", "bic"])
def test_ties_twins_and_constants_do_not_depend_on_order(cohort, score):
    data = cohort.data.assign(twin=cohort.data.E1, never=0, always=1)
    first, second = (sc.sbcn(table, score=score, bootstrap=5) for table in (data, data.iloc[::-1, ::-1]))
    assert first.arcs.equals(second.arcs) and first.summary == second.summary
    assert not {"never", "always"} & {name for pair in pairs(first) for name in pair}
    assert set(first.summary.children("twin")) == set(first.summary.children("E1"))
    assert "cannot tell them apart: 'E1' and 'twin'" in str(first)


def test_an_empty_model_says_why():
    exclusive = pd.DataFrame({"a": [1] * 6 + [0] * 4, "b": [0] * 7 + [1] * 3})
    text = str(sc.sbcn(exclusive, score="bic"))
    assert (
        "No arc survived. Of 2 possible arcs, temporal priority removed 1, probability raising removed 1"
        in text
    )


@pytest.mark.parametrize("score", ["auto", "bic"])
def test_a_known_order_replaces_frequency(score):
    data = gated(np.logical_or)[["a", "c"]]
    assert pairs(sc.sbcn(data, score=score, order=["a", "c"])) == {("a", "c")}
    assert pairs(sc.sbcn(data, score=score, order={"a": 2, "c": 1})) == {("c", "a")}


def test_alpha_keeps_only_significant_arcs(cohort):
    table = sc.sbcn(cohort.data, score="prima_facie", alpha=0.01).all_pairs()
    significant = table.priority & (table[["p_raising_adjusted", "p_priority_adjusted"]] <= 0.01).all(axis=1)
    assert significant.any() and table.allowed.equals(significant)


@pytest.mark.parametrize("score", ["auto", "bic"])
def test_knowledge_queries_and_alternatives(cohort, score):
    result = sc.sbcn(cohort.data, score=score)
    arc = sc.edge(*result.graph.edges[0][:2])
    without = sc.sbcn(cohort.data, score=score, knowledge=[~arc])
    assert not arc.holds(without.graph) and result.query(arc).margin > 0
    if score == "bic":
        assert result.query(arc).margin == pytest.approx(result.objective - without.objective)
    first, second = result.alternatives(2)
    assert first.graph == result.graph and second.objective <= first.objective
    assert len(sc.sbcn(cohort.data, score=score, knowledge="max_edges(2)").arcs) == 2
    assert progression_problem(cohort.data, score=score).cost(result.graph) == pytest.approx(
        -result.objective
    )


def test_both_routes_to_posteriors_agree(cohort):
    from satcausal.budget import Budget
    from satcausal.engines.families.posterior import posterior

    result = sc.sbcn(cohort.data, score="bdeu")
    general = posterior(result.problem.evidence, Budget(), forbidden=~result.allowed).edges
    assert result.arc_posteriors().to_numpy() == pytest.approx(general, abs=1e-9)


@pytest.mark.parametrize(("score", "gate"), [("cmpn", "and"), ("dmpn", "or"), ("xmpn", "xor"), ("mpn", "or")])
def test_gates_are_recovered(score, gate):
    result = sc.sbcn(gated(getattr(np, f"logical_{gate}"), 2000), score=score)
    fitted = result.gates.set_index("event").loc["c"]
    assert (sorted(fitted.parents), fitted.gate) == (["a", "b"], gate)
    assert (fitted.theta, fitted.epsilon) == pytest.approx((0.8, 0.03), abs=0.04)


@pytest.mark.parametrize(
    "options", [{"patterns": "a ^ b"}, {"groups": {"xor": ["a", "b"]}}, {"search_patterns": True}]
)
@pytest.mark.parametrize("score", ["auto", "bic"])
def test_an_exclusive_pattern_is_found(score, options):
    result = sc.sbcn(
        gated(np.logical_xor), score=score, folds=2, bootstrap=2, resampling="parametric", **options
    )
    assert ("XOR(a, b)", "c") in pairs(result) and result.graph.is_dag
    assert set(result.graph.parents("XOR(a, b)")) == {"a", "b"}


def test_a_pattern_adds_no_evidence_of_its_own():
    data = gated(np.logical_and)
    assert sc.sbcn(data, score="bic", patterns="b and not d").objective == pytest.approx(
        sc.sbcn(data, score="bic").objective
    )
    named = data.rename(columns={"a": "G:x", "b": "G:y"})
    assert list(sc.sbcn(named, score="bic", same_gene=True).patterns) == ["OR(G:x, G:y)"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"patterns": {"P": "a or not a"}}, "'P' holds in every sample"),
        ({"patterns": {"P": "a or b", "Q": "b | a"}}, "'Q' holds in the same samples as 'P'"),
        ({"patterns": "a + b"}, "Cannot read the pattern"),
        ({"patterns": "a or e"}, "Unknown event 'e'"),
        ({"score": "bci"}, "Did you mean 'bic'"),
        ({"max_parent": 2}, "Did you mean 'max_parents'"),
        ({"alpha": 5}, "between 0 and 1"),
        ({"weighted": True, "score": "mpn"}, "need the score"),
        ({"burden": True, "score": "bic"}, "Only score='auto'"),
        ({"burden": "high"}, "True, False or None"),
        ({"covariates": "d", "score": "mpn"}, "cannot allow for covariates"),
        ({"covariates": "d", "screen": "capri"}, "cannot allow for covariates"),
        ({"clonality": True}, "needs a MAF"),
        ({"folds": 1}, "between 2 and"),
        ({"order": ["a", "b", "a"]}, "more than once"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(sc.InputError, match=message):
        sc.sbcn(gated(np.logical_and), **options)


@pytest.mark.parametrize("resampling", ["nonparametric", "parametric"])
def test_a_seeded_bootstrap_has_independent_streams(cohort, resampling):
    first, again, other = (
        sc.sbcn(
            cohort.data[:60], score="bic", bootstrap=40, resampling=resampling, seed=seed
        ).bootstrap.shares
        for seed in (1, 1, 2)
    )
    assert (first == again).all() and (first != other).any()
    assert (np.round(first * 40) % 2 == 1).any() and first.max() > 0.8


def test_cross_validation_does_not_reward_overfitting(cohort):
    real = sc.sbcn(cohort.data, folds=4).cross_validation
    assert real.samples.sum() == 200 and real.loglik.mean() > real.independent_loglik.mean()
    noise = sc.sbcn(
        np.random.default_rng(0).random((100, 12)) < 0.4, score="loglik", folds=5
    ).cross_validation
    assert noise.loglik.mean() < noise.independent_loglik.mean()


def test_the_command_writes_figures_and_json(tmp_path):
    table, figure, oncoprint, saved = (tmp_path / name for name in ("t.csv", "g.svg", "o.svg", "r.json"))
    gated(np.logical_xor).rename(columns={"d": "$d<"}).astype(int).to_csv(table, index=False)
    flags = [
        "--pattern",
        "xor(a, b)",
        "--bootstrap",
        3,
        "--compare",
        "--plot",
        figure,
        "--oncoprint",
        oncoprint,
        "-o",
        saved,
    ]
    run = CliRunner().invoke(main, list(map(str, ["sbcn", table, "--json", *flags])), catch_exceptions=False)
    assert json.loads(run.stdout)["details"]["bootstrap"]["replicates"] == 3
    assert ">XOR<" in figure.read_text() and "$d&lt;" in oncoprint.read_text()
    assert sc.load(saved).query("ancestor(a, c)").margin > 0


@pytest.mark.parametrize(
    "command",
    [["learn", "--suppes", "hard", "--score", "bic"], ["query", "--method", "sbcn", "--score", "bic"]],
)
def test_other_commands_can_take_the_conditions(cohort, tmp_path, command):
    cohort.data.to_csv(tmp_path / "cohort.csv", index=False)
    run = CliRunner().invoke(main, [*command, str(tmp_path / "cohort.csv"), "--json"], catch_exceptions=False)
    printed = json.loads(run.stdout)["objective"]
    assert float(printed) == pytest.approx(sc.sbcn(cohort.data, score="bic").objective)


@pytest.mark.parametrize("options", [{}, {"score": "cmpn"}, {"score": "bic", "patterns": "xor(E1, E2)"}])
def test_a_constant_event_gets_no_verdict(options):
    data = sc.simulate_progression("tree", 5, 200).data.assign(always=1)
    assert sc.sbcn(data, **options).query("ancestor(always, E3)").verdict == "undetermined"
