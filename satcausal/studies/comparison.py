"""The result of a study: its table, summaries, pictures and report."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from satcausal.data.options import as_names
from satcausal.errors import InputError, require_known
from satcausal.formats.tables.spreadsheet import write_table
from satcausal.formats.text import PathLike, atomic_writer
from satcausal.graphs.graph import Graph
from satcausal.studies import intervals
from satcausal.studies.contenders import ABSENT, RECORDED
from satcausal.studies.design import Figure, Study

if TYPE_CHECKING:
    from satcausal.report.page import Listing, Section
    from satcausal.report.picture import Picture

FORMAT_VERSION = 1
FAILED = ("error", "crash", "timeout", "memory")
SOLVED = ("optimal", "infeasible", "heuristic")
FIGURES = "figure-[0-9]*.png"
MOST_FAILURES = 30  # kinds of failure that are listed, commonest first


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` returns. `table` has a row for each run, with its setting, status and metrics."""

    study: Study
    table: pd.DataFrame
    answers: pd.DataFrame  # for each run, the position of its source, and its edges
    reused: int  # the number of runs that an earlier call had saved

    @property
    def methods(self) -> list[str]:
        return [contender.name for contender in self.study.work.contenders]

    def graph(self, row: int) -> Graph | None:
        """The answer that was judged in this row of `table`; None if the run gave none."""
        if row not in self.table.index:
            raise InputError(f"The table has the rows 0 to {len(self.table) - 1}, and no row {row!r}.")
        run, source, edges = self.table.loc[row], self.answers["source"][row], self.answers["edges"][row]
        if edges is pd.NA:
            return None
        return Graph(self.study.work.sources[source].case(int(run["seed"]), int(run["repeat"])).names, edges)

    def _title(self, metric: str) -> str:
        known = self.study.work.metrics.get(metric)
        return known.title if known else metric

    def _checked(self, metric: str, by: str | Sequence[str]) -> list[str]:
        """The options to group by. Real and simulated data are never pooled."""
        require_known("metric", metric, [*self.study.work.metrics, "seconds", "objective"])
        for name in as_names(by):
            require_known("data option", name, list(self.study.settings.columns[1:-2]))
        return list(dict.fromkeys([*["data"] * self.study.mixes_real_and_simulated, *as_names(by)]))

    def summary(self, metric: str, by: str | Sequence[str] = ()) -> pd.DataFrame:
        """Each method's mean and 95% interval, for each value of the data options in `by`."""
        groups = [*self._checked(metric, by), "method"]
        return intervals.metric_means(
            self.table, metric, groups, self.study.work.metrics.get(metric)
        ).reset_index()

    def totals(self, metric: str) -> pd.DataFrame:
        """Each method's sum over the settings of each kind of data, such as the tables of a group.

        Seeds and repeats are averaged. A sum is missing if any of its runs has no value.
        """
        self._checked(metric, ())
        runs = self.table.groupby(["method", "data"], observed=True)[metric]
        draws = len(self.table[["seed", "repeat"]].drop_duplicates())
        sums = (runs.sum() / draws).where(runs.count() == runs.size())
        return sums.unstack().rename(columns=str).rename_axis(columns=None)

    def paired(self, metric: str, by: str | Sequence[str] = (), baseline: str | None = None) -> pd.DataFrame:
        """Paired differences: `baseline`, by default the first method, minus each other on the same data.

        They are given for each value of the data options in `by`.
        """
        baseline = self.methods[0] if baseline is None else baseline
        require_known("method", baseline, self.methods)
        groups, known = self._checked(metric, by), self.study.work.metrics.get(metric)
        return intervals.paired(self.table, metric, baseline, groups, known).reset_index()

    def plot(self, metric: str, x: str = "data", panels: str | None = None, **where: Any) -> "Picture":
        """Plot means and intervals against the data option `x`, with a panel for each value of `panels`.

        Keywords such as `rows=100` select runs.
        """
        self._checked(metric, [x, *as_names(panels), *where])
        return self._curves(Figure(metric, x, panels, where, self._title(metric)))

    def _curves(self, figure: Figure) -> "Picture":
        from satcausal.report.study import curves_picture

        table = self.table
        for name, value in figure.where.items():
            table = table[table[name] == value]
        figure = figure._replace(panels=self.study.panels_for(figure))
        groups = [*as_names(figure.panels), figure.x, "method"]
        known = self.study.work.metrics.get(figure.metric)
        means = intervals.metric_means(table, figure.metric, groups, known)
        axis = self._title(figure.metric).partition(":")[0]
        return curves_picture(means.reset_index(), self.methods, figure.x, figure.panels, axis, figure.title)

    def cactus(self) -> "Picture":
        """A cactus plot of runs solved against time. An exact method's run counts only if it was proven."""
        from satcausal.report.study import cactus_picture

        solved = self.table[self.table["status"].isin(SOLVED)].groupby("method", observed=False)["seconds"]
        return cactus_picture({str(method): seconds.to_numpy() for method, seconds in solved})

    @cached_property
    def failures(self) -> pd.DataFrame:
        """How often each method failed, or a metric failed on its answer, and why."""
        failed = self.table[self.table["status"].isin(FAILED) | self.table["message"].notna()].fillna(
            {"message": ""}
        )
        counts = failed.groupby(["method", "status", "message"], observed=True).size()
        return counts.sort_values(ascending=False, kind="stable").rename("runs").reset_index()

    @property
    def every_run_failed(self) -> bool:
        """Whether no method gave an answer. Recorded peers are not run, so they do not count."""
        return bool(self.table["status"].isin([*FAILED, RECORDED, ABSENT]).all())

    def save(self, folder: PathLike) -> None:
        """Write results.csv, report.html, and each figure as PNG, into an existing folder."""
        from satcausal.report.page import page

        path = Path(folder)
        write_table(self.table, path / "results.csv")
        curves, cactus = [(each.title, self._curves(each)) for each in self.study.figures], self.cactus()
        stale = len(curves) + 1  # an earlier version of the study may have had more figures
        while (path / f"figure-{stale}.png").exists():
            (path / f"figure-{stale}.png").unlink()
            stale += 1
        for number, (_, picture) in enumerate(curves, 1):
            picture.save(path / f"figure-{number}.png")
        cactus.save(path / "cactus.png")
        status = "feasible" if len(self.failures) else "optimal"
        with atomic_writer(path / "report.html") as stream:
            stream.write(page(status, self._heading()[1:], self._sections(curves, cactus), self.study.title))

    def _sections(self, curves: list[tuple[str, "Picture"]], cactus: "Picture") -> list["Section"]:
        from satcausal.report.page import Section

        work, seeds = self.study.work, self.study.seeds
        means = [
            _listing(self._title(name), self.summary(name, "data"), folded=True) for name in work.metrics
        ]
        about_means = "Means with 95% intervals over seeds. Failed runs have no value and are left out."
        if self.study.has_known_tables_only:
            means = [_listing(*self._overview(name)) for name in work.metrics]
            about_means = "Seeds are averaged. A method that lacks one of a group's tables has no sum for it."
        pairs = [_listing(self._title(name), self.paired(name)) for name in work.metrics]
        outcomes = self.table.groupby(["method", "status"], observed=True).size().rename("runs").reset_index()
        endings = [_listing("Outcomes", outcomes), _listing("Failures", self.failures.head(MOST_FAILURES))]
        grid = self.study.settings.drop(columns=["key", "method", "versions"]).drop_duplicates()
        setup = [
            f"Seeds {seeds[0]} to {self.table['seed'].max()}; repeats: {self.table['repeat'].max() + 1}.",
            f"Each run had {work.time_limit:g} s and {work.memory_limit:g} GB.",
            *self.study.settings["versions"].unique(),
        ]
        about_pairs = (
            f"{self.methods[0]} minus each other method, on the data sets that both finished. Wins and "
            f"fewer errors are those of {self.methods[0]}; a negative share means that it makes more."
        )
        return [
            Section("Accuracy", [about_means], pictures=curves, listings=means),
            *[Section("Paired comparisons", [about_pairs], listings=pairs)] * (len(self.methods) > 1),
            Section("Time and failures", pictures=[("Runs solved against time", cactus)], listings=endings),
            Section("Design", points=setup, listings=[_listing("Data", grid, folded=True)]),
        ]

    def _overview(self, metric: str) -> tuple[str, pd.DataFrame]:
        """A metric's title and table. Known tables are summed by group, as peers cover different tables."""
        if self.study.has_known_tables_only:
            sums = self.totals(metric).reset_index()
            return f"{self._title(metric)}, summed over each group's tables", sums
        return f"{self._title(metric)}, with 95% intervals", self.summary(metric)

    def _heading(self) -> list[str]:
        reused = f" ({self.reused:,} from earlier)" if self.reused else ""
        return [
            self.study.title,
            f"{len(self.table):,} runs{reused}, of which {self.failures['runs'].sum():,} failed",
        ]

    def to_dict(self) -> dict[str, Any]:
        def records(table: pd.DataFrame) -> Any:
            return json.loads(table.to_json(orient="records"))

        return {
            "format_version": FORMAT_VERSION,
            "title": self.study.title,
            "runs": len(self.table),
            "reused": self.reused,
            "failures": records(self.failures),
            "summary": {name: records(self.summary(name)) for name in self.study.work.metrics},
            "totals": {name: records(self.totals(name).reset_index()) for name in self.study.work.metrics},
            "paired": {name: records(self.paired(name)) for name in self.study.work.metrics},
        }

    def __repr__(self) -> str:
        lines = self._heading()
        for name in self.study.work.metrics:
            title, overview = self._overview(name)
            lines += ["", title, _cells(overview).to_string(index=False)]
            if len(pairs := self.paired(name)):
                lines += ["", f"{self.methods[0]} minus each other", _cells(pairs).to_string(index=False)]
        if len(self.failures):
            lines += ["", "Failures", self.failures.head(MOST_FAILURES).to_string(index=False)]
        return "\n".join(lines)


def _cells(table: pd.DataFrame) -> pd.DataFrame:
    def text(name: str, value: Any) -> str:
        if pd.isna(value):
            return "-"
        if name in ("mean", "difference", "low", "high"):
            return f"{value:,.3f}"
        if name == "fewer_errors":
            return f"{value:.0%}"
        return f"{value:g}" if isinstance(value, float) else str(value)

    return pd.DataFrame(
        {name.replace("_", " "): [text(name, cell) for cell in table[name]] for name in table}
    )


def _listing(title: str, table: pd.DataFrame, folded: bool = False) -> "Listing":
    from satcausal.report.page import Listing

    numeric = [at for at, kind in enumerate(table.dtypes) if kind.kind in "if"]
    cells = _cells(table)
    return Listing(title, list(cells.columns), cells.to_numpy().tolist(), numeric, folded)
