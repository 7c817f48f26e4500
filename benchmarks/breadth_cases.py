"""The inputs and features that `breadth.py` times."""

import tempfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyreadstat
from pandas.api.types import is_numeric_dtype

import satcausal as sc

SEED = 860_417  # used nowhere else, so nothing was tuned on these inputs
LIMIT = " --time-limit {0.cap}"
ASKED = "ancestor(X0,X1)"


class Size(NamedTuple):
    model: str
    variables: int
    rows: int = 1000
    levels: int | None = None
    options: tuple = ()  # of `simulate`
    recast: Callable = lambda data: data

    def grown(self, axis):
        return self if axis == "usual" else self._replace(**{axis: 10 * getattr(self, axis)})

    def __str__(self):
        return f"{self.rows:,} × {self.variables}" + (f" × {self.levels}" if self.levels else "")


class Inputs:
    """A simulated table and the files made from it, each on first use."""

    def __init__(self, size, cap):
        self.size, self.cap, self.folder = size, cap, Path(tempfile.mkdtemp(dir="."))
        self.request = {"variables": size.variables, "rows": size.rows, "seed": SEED, **dict(size.options)}
        data, self.truth = sc.simulate(size.model, levels=size.levels, **self.request)
        self.data = size.recast(data)

    def _written(self, name, write):
        write(path := str(self.folder / name))
        return path

    @cached_property
    def csv(self):
        return self._written("data.csv", lambda path: self.data.to_csv(path, index=False))

    @cached_property
    def parquet(self):
        return self._written("data.parquet", self.data.to_parquet)

    @cached_property
    def xlsx(self):
        return self._written("data.xlsx", lambda path: self.data.to_excel(path, index=False))

    @cached_property
    def stata(self):
        return self._written("data.dta", lambda path: self.data.to_stata(path, write_index=False))

    @cached_property
    def spss(self):
        return self._written("data.sav", lambda path: pyreadstat.write_sav(self.data, path))

    @cached_property
    def graph(self):
        return self._written("truth.json", lambda path: sc.write_graph(self.truth, path))

    @cached_property
    def saved(self):
        return self._written("result.json", sc.discover(self.data, time_limit=self.cap).save)

    @cached_property
    def learned(self):
        return self._written("learned.json", sc.learn(self.data, time_limit=self.cap).save)

    @cached_property
    def pair(self):
        """A true cause, and an outcome that is a number."""
        return next(edge[:2] for edge in self.truth.edges if is_numeric_dtype(self.data[edge[1]]))

    @cached_property
    def instance(self):
        return self._written("problem.lp", lambda path: sc.export(self.data, path))

    @cached_property
    def solution(self):
        from pyscipopt import Model

        model = Model()
        model.hideOutput()
        model.setParam("limits/time", self.cap)
        model.readProblem(self.instance)
        model.optimize()
        return self._written("solution.txt", model.writeBestSol)

    @cached_property
    def study(self):
        block = f'model = "linear"\nrows = {self.size.rows}\nvariables = {self.size.variables}'
        text = f'first_seed = {SEED}\nmethods = ["pc", "ges"]\n[[data]]\n{block}\n'
        return self._written("study.toml", lambda path: Path(path).write_text(text))

    @cached_property
    def model(self):
        return sc.fit(self.data, self.graph)

    @cached_property
    def treatment_graph(self):
        """For a table `with_treatment`: each simulated column may confound the treatment and the outcomes."""
        edges = [(name, later) for name in self.truth.nodes for later in ("arm", "response", "died")]
        edges += [("arm", "response"), ("arm", "died")]
        graph = sc.Graph([*self.truth.nodes, "arm", "response", "died"], edges)
        return self._written("treatment.json", lambda path: sc.write_graph(graph, path))

    @cached_property
    def proof(self):
        result = sc.learn(self.data, time_limit=self.cap)
        return self._written("proof.vipr", lambda path: sc.certify(result, path, time_limit=self.cap))

    @property
    def order(self):
        return ",".join(self.data.columns)

    @property
    def evidence(self):
        return f"{self.pair[1]}={self.data[self.pair[1]].quantile(0.5, interpolation='lower'):g}"

    @property
    def fresh(self):
        return tempfile.mkdtemp(dir=self.folder)


class Feature(NamedTuple):
    name: str
    size: Size
    call: Callable
    command: str = ""  # {0} is the `Inputs`
    needs: str = "csv"


def method(name, size, label="", limited=False, **options):
    """A function and the command of the same name."""
    flags = (
        "".join(f" --{flag.replace('_', '-')} {value}" for flag, value in options.items()) + LIMIT * limited
    )

    def call(x):
        return getattr(sc, name)(x.data, **options, **({"time_limit": x.cap} if limited else {}))

    return Feature(f"{name}{label}", size, call, f"{name.replace('_', '-')} {{0.csv}}{flags}")


def methods():
    small, usual = Size("linear", 6, options=(("confounding", 0.5),)), Size("linear", 10)
    discrete, skewed = Size("discrete", 6, levels=2), Size("non-gaussian", 6)
    curved = Size("nonlinear", 4, rows=300)
    experiments = Size("linear", 6, options=(("interventions", 2),))
    yield method("discover", small, limited=True)
    yield method("discover", discrete, ", discrete", limited=True)
    yield method("discover", Size("linear", 5), ", cyclic", limited=True, model="cyclic")
    yield method("learn", usual, limited=True)
    yield method("learn", discrete, ", discrete", limited=True)
    yield method("sbcn", Size("and_multi", 15, 200, options=(("noise", 0.05),)), limited=True)
    yield method("equal_variance", Size("equal-variance", 6), limited=True)
    yield method("non_gaussian", skewed, limited=True)
    for name in ("anm", "cam"):
        yield method(name, curved, limited=True)
    yield method("resit", curved)
    yield method("lingam", skewed)
    for name in ("pc", "fci", "ges", "hill_climbing", "mmhc", "order_search"):
        yield method(name, usual)
    for name in ("pc", "fci", "ges", "hill_climbing"):
        yield method(name, discrete, ", discrete")
    yield method("sgs", small)
    yield method("gies", experiments, targets="targets")
    yield method("icp", experiments, target="X0", environment="targets")
    yield method("marginal_changes", experiments, environment="targets")
    yield method("ida", usual, cause="X0", target="X1")
    yield Feature(
        "known_order",
        usual,
        lambda x: sc.known_order(x.data, list(x.data)),
        "known-order {0.csv} --order {0.order}",
    )


def question(name, size, solve, ask, command):
    """The solve and the question get half of the cap each."""

    def call(x):
        return ask(solve(x.data, time_limit=x.cap / 2), time_limit=x.cap / 2)

    return Feature(name, size, call, command + LIMIT)


def questions():
    small, usual = Size("linear", 6, options=(("confounding", 0.5),)), Size("linear", 10)
    discrete = Size("discrete", 6, levels=2)

    def query(result, **limit):
        return result.query(ASKED, **limit)

    def alternatives(result, **limit):
        return list(result.alternatives(10, classes=True, **limit))

    ancestors, posterior = sc.ExactResult.ancestors, sc.ExactResult.posterior
    for label, size, solve, flags in (
        ("tests", small, sc.discover, "--method discover"),
        ("score", usual, sc.learn, "--method learn"),
        ("discrete score", discrete, sc.learn, "--method learn"),
    ):
        yield question(f"one query, {label}", size, solve, query, f"query {{0.csv}} {ASKED} {flags}")
        yield question(f"all pairs, {label}", size, solve, ancestors, f"query {{0.csv}} {flags}")
        yield question(f"alternatives, {label}", size, solve, alternatives, f"alternatives {{0.csv}} {flags}")
        yield question(f"posterior, {label}", size, solve, posterior, f"posterior {{0.csv}} {flags}")
    yield Feature("stability", small, lambda x: sc.stability(x.data), "stability {0.csv}")


def files():
    small, usual, long = Size("linear", 6), Size("linear", 10), Size("linear", 20, 10_000)
    for name, size, call, command, needs in (
        ("export WCNF", small, lambda x: sc.export(x.data, "p.wcnf"), "export {0.csv} -o p.wcnf", "csv"),
        ("export LP", usual, lambda x: sc.export(x.data, "p.lp"), "export {0.csv} -o p.lp", "csv"),
        (
            "decode",
            small,
            lambda x: sc.decode(x.instance, x.solution),
            "decode {0.instance} {0.solution}",
            "solution",
        ),
        (
            "save",
            usual,
            lambda x: sc.learn(x.data, time_limit=x.cap / 2).save("r.json"),
            "learn {0.csv} -o r.json" + LIMIT,
            "csv",
        ),
        ("load", small, lambda x: sc.load(x.saved), "show {0.saved}", "saved"),
        (
            "plot",
            usual,
            lambda x: sc.plot_graph(x.truth, "g.png"),
            "show {0.graph} --plot g.png",
            "graph",
        ),
        (
            "report",
            small,
            lambda x: sc.load(x.saved).report("r.html"),
            "show {0.saved} --report r.html",
            "saved",
        ),
        (
            "simulate",
            usual,
            lambda x: sc.simulate(**x.request),
            f"simulate --rows {{0.size.rows}} --variables {{0.size.variables}} --seed {SEED} -o s.csv",
            "data",
        ),
        (
            "compare",
            small,
            lambda x: sc.compare(x.study, x.fresh),
            "compare {0.study} -o {0.fresh}",
            "study",
        ),
        ("read CSV", long, lambda x: sc.load_table(x.csv), "", "csv"),
        (
            "read CSV, discrete",
            Size("discrete", 20, 10_000, 2, (("degree", 1),)),
            lambda x: sc.load_table(x.csv),
            "",
            "csv",
        ),
        ("read Parquet", long, lambda x: sc.load_table(x.parquet), "", "parquet"),
        ("read Excel", usual, lambda x: sc.load_table(x.xlsx), "", "xlsx"),
    ):
        yield Feature(name, size, call, command, needs)


GAPPY_COHORT = Size("cohort", 10, options=(("gaps", 0.08),))


def as_counts(data):
    return data.groupby(list(data), observed=True).size().reset_index(name="count")


def with_subtype(data):
    return data.assign(subtype=np.random.default_rng(SEED).choice(["a", "b"], len(data)))


def tables():
    """Tables as researchers have them."""
    series, panel = (
        Size("linear", 4, options=(("lags", 2),)),
        Size("linear", 10, options=(("subjects", 100),)),
    )
    yield method("learn", Size("cohort", 10), ", mixed", limited=True)
    yield method("learn", Size("graded", 10), ", graded", limited=True)
    yield method("learn", GAPPY_COHORT, ", mixed with missing values", limited=True)
    yield method("discover", GAPPY_COHORT._replace(variables=6), ", mixed with missing values", limited=True)
    yield method("pc", GAPPY_COHORT, ", mixed with missing values")
    yield method("learn", series, ", lags", limited=True, lags=2)
    yield method("learn", panel, ", subject", limited=True, subject="subject")
    counts = Size("discrete", 6, 10_000, 2, recast=as_counts)
    yield method("learn", counts, ", frequency", limited=True, frequency="count")
    labelled = GAPPY_COHORT._replace(variables=20, rows=5000)
    yield Feature("read Stata", labelled, lambda x: sc.load_table(x.stata), needs="stata")
    yield Feature("read SPSS", labelled, lambda x: sc.load_table(x.spss), needs="spss")


def wide():
    """Sizes at which a proof or an exact sum is out of reach."""
    confounded = Size("linear", 15, options=(("confounding", 0.5),))
    yield method("learn", Size("linear", 100), ", wide", limited=True)
    yield method("discover", confounded, ", likelihood", limited=True, evidence="likelihood")
    yield method("discover", confounded._replace(variables=8), ", districts", limited=True, max_district=2)
    for label, size, solve in (
        ("score", Size("linear", 30), sc.learn),
        ("likelihood", confounded, sc.discover),
    ):
        command = f"posterior {{0.csv}} --method {solve.__name__}"
        yield question(f"sampled posterior, {label}", size, solve, sc.ExactResult.posterior, command)


def effects():
    """What follows a search: effects, frequencies, the figure and the report."""
    asked = "effect {0.csv} --cause {0.pair[0]} --outcome {0.pair[1]} --graph "
    yield Feature(
        "effect, given graph",
        GAPPY_COHORT,
        lambda x: sc.effect(x.data, *x.pair, graph=x.truth),
        asked + "{0.graph}",
        "graph",
    )
    yield Feature(
        "effect, learned graph",
        GAPPY_COHORT,
        lambda x: sc.effect(x.data, *x.pair, graph=x.learned, time_limit=x.cap / 2),
        asked + "{0.learned}" + LIMIT,
        "learned",
    )
    for name, call, flag in (
        ("figure", lambda x: sc.load(x.learned).plot("f.png"), "--plot f.png"),
        ("report", lambda x: sc.load(x.learned).report("r.html"), "--report r.html"),
    ):
        yield Feature(
            f"{name}, mixed with missing values", GAPPY_COHORT, call, "show {0.learned} " + flag, "learned"
        )
    yield Feature(
        "edge frequencies",
        Size("linear", 10),
        lambda x: sc.edge_frequencies(x.data, "pc", replicates=20, workers=1),
        "pc {0.csv} --bootstrap 20",
    )


def models():
    events = Size("and_multi", 15, 200, options=(("noise", 0.05),), recast=with_subtype)
    yield method("sbcn", events, ", covariates", limited=True, covariates="subtype")
    yield method("pnl", Size("post-nonlinear", 4, rows=300), limited=True)
    yield method("anm", Size("discrete-additive", 4, levels=5), ", whole numbers", limited=True)


def engines():
    for engine in ("cbc", "imset"):
        yield method("learn", Size("linear", 6), f", {engine}", limited=True, engine=engine)
    confounded = Size("linear", 5, options=(("confounding", 0.5),))
    yield method("discover", confounded, ", sat", limited=True, engine="sat")


def curves():
    """The default model, on tables that make it offer its terms."""
    curved = Size("mixed-curves", 10)
    yield method("learn", curved, ", curves", limited=True)
    yield method("learn", Size("interactions", 10), ", interactions", limited=True)
    yield method("learn", Size("heteroscedastic", 10), ", changing spread", limited=True)
    yield method(
        "learn", curved._replace(options=(("gaps", 0.08),)), ", curves with missing values", limited=True
    )
    yield method("discover", curved._replace(variables=6), ", curves", limited=True)
    for name, ask, word in (
        ("all pairs", sc.ExactResult.ancestors, "query"),
        ("posterior", sc.ExactResult.posterior, "posterior"),
    ):
        yield question(f"{name}, curves", curved, sc.learn, ask, f"{word} {{0.csv}} --method learn")


def fitted():
    """A fitted model and its questions. Each command fits the model first, and the calls reuse one."""

    def query(x):
        return x.model.query(
            x.pair[0], given={x.pair[1]: x.data[x.pair[1]].quantile(0.5, interpolation="lower")}
        )

    for label, size in (
        ("linear", Size("linear", 10)),
        ("curves", Size("mixed-curves", 10)),
        ("mixed with missing values", GAPPY_COHORT),
    ):
        inputs = "{0.csv} {0.graph}"
        yield Feature(f"fit, {label}", size, lambda x: sc.fit(x.data, x.truth), f"fit {inputs}", "graph")
        for name, call, command in (
            (
                "predict",
                lambda x: x.model.predict(x.data, x.pair[0]),
                f"predict {inputs} --target {{0.pair[0]}} --rows {{0.csv}} -o p.csv",
            ),
            ("query", query, f"query-model {inputs} --target {{0.pair[0]}} --given {{0.evidence}}"),
            (
                "sample",
                lambda x: x.model.sample(x.size.rows),
                f"sample {inputs} --rows {{0.size.rows}} -o s.csv",
            ),
        ):
            yield Feature(f"{name} a model, {label}", size, call, command, "model")


def with_treatment(data):
    """Add a confounded treatment, a continuous and a censored outcome, sampling weights and a subgroup."""
    random, rows = np.random.default_rng(SEED), len(data)
    risk = ((data["X0"] - data["X0"].mean()) / data["X0"].std()).to_numpy()
    arm = (risk + random.logistic(size=rows) > 0).astype(int)
    death, dropout = random.exponential(np.exp((arm - risk) / 2)), random.exponential(3, rows)
    return data.assign(
        arm=arm,
        response=arm + risk + random.normal(size=rows),
        died=(death < dropout).astype(int),
        years=np.minimum(death, dropout),
        survey=random.uniform(0.5, 2, rows),
        urban=random.integers(2, size=rows),
    )


def estimand(label, cause, outcome, **options):
    flags = "".join(f" --{flag} {value}" for flag, value in options.items())
    return Feature(
        f"effect, {label}",
        Size("linear", 10, recast=with_treatment),
        lambda x: sc.effect(x.data, cause, outcome, graph=x.treatment_graph, **options),
        f"effect {{0.csv}} --cause {cause} --outcome {outcome} --graph {{0.treatment_graph}}{flags}",
        "treatment_graph",
    )


def estimands():
    yield estimand("average", "arm", "response")
    yield estimand("slope", "X0", "response")
    yield estimand("on the treated", "arm", "response", population="treated")
    yield estimand("in a subgroup", "arm", "response", population="urban")
    yield estimand("sampling weights", "arm", "response", weights="survey")
    yield estimand("risk", "arm", "died", event=1)
    yield estimand("censored outcome", "arm", "died", time="years", horizon=1)


def certificates():
    small = Size("linear", 6)
    yield Feature(
        "certify",
        small,
        lambda x: sc.certify(sc.learn(x.data, time_limit=x.cap / 2), "p.vipr", time_limit=x.cap / 2),
        "certify {0.csv} -o p.vipr" + LIMIT,
    )
    yield Feature("verify", small, lambda x: sc.verify(x.proof), "verify {0.proof}", "proof")


def with_trend_and_season(data):
    steps = np.arange(len(data))
    return data.add(3 * steps / len(data) + np.sin(2 * np.pi * steps / 12), axis=0)


def with_shared_shocks(data):
    """Cut one series into those of several subjects, who meet the same shock at each time."""
    subject, time = np.divmod(np.arange(len(data)), 25)
    return data.add(np.random.default_rng(SEED).normal(size=25)[time], axis=0).assign(subject=subject)


def series():
    """Series whose terms of time must be found and taken out."""
    trending = Size("linear", 4, options=(("lags", 1),), recast=with_trend_and_season)
    yield method("learn", trending, ", trend and season", limited=True, lags=1)
    yield method("pc", trending, ", trend and season", lags=1)
    panel = trending._replace(recast=with_shared_shocks)
    yield method("learn", panel, ", shared shocks", limited=True, lags=1, subject="subject")


GROUPS = {
    each.__name__: each
    for each in (
        *(methods, questions, files, tables, wide, effects, models, engines),
        *(curves, fitted, estimands, certificates, series),
    )
}
