"""Run a grid of data sets, methods and seeds, and keep every row."""

import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from satcausal.errors import InputError
from satcausal.formats.tables.spreadsheet import write_table
from satcausal.formats.text import PathLike
from satcausal.graphs.graph import Graph
from satcausal.parallel import worker_count
from satcausal.studies.comparison import FIGURES, Comparison
from satcausal.studies.design import Study, load_study
from satcausal.studies.dispatch import Batches, run_locally, run_on_dask
from satcausal.studies.estimates import Estimate
from satcausal.studies.journal import ANSWER, Journal
from satcausal.studies.worker import RunKey, judged_row

JOURNAL = "runs.jsonl"


def compare(
    study: PathLike | Mapping[str, Any],
    output: PathLike | None = None,
    *,
    folder: PathLike | None = None,
    sample: float = 1.0,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Run every method of a study on every data set.

    Parameters
    ----------
    study
        A TOML file, a dict with the same content, or a shipped study:
        "ancestors", "curves", "known", "structure", "suppes" or "tables".
        A study that names Python functions runs their code.
    output
        A folder for the rows, the table, the figures and the report. Runs that it already holds are reused,
        even for new metrics. Without it, nothing is kept on disk.
    folder
        A folder of tables with known graphs, in place of the study's own data. The study "known" needs one.
    sample
        The share of each setting's data sets to run. A larger share later adds to the same rows.
    workers, scheduler
        The number of local processes, by default one per core; or the address of a Dask scheduler.
    progress
        Whether to show a progress bar. By default it is shown in a terminal.

    Returns
    -------
    Comparison
        A row for each run, with `summary`, `paired` and `plot` to compare the methods, and its `graph`.

    Examples
    --------
    >>> import satcausal as sc
    >>> study = {"seeds": 2, "data": [{"model": "linear", "variables": 4}], "methods": ["pc"]}
    >>> len(sc.compare(study, workers=1).summary("class_shd"))
    1
    """
    if not (isinstance(sample, Real) and 0 < sample <= 1):
        raise InputError(f"sample must be a share above 0 and at most 1, not {sample!r}.")
    workers, design = worker_count(workers), load_study(study, folder)
    wanted = _wanted(design, sample)
    with ExitStack() as stack:
        results = Path(stack.enter_context(TemporaryDirectory()) if output is None else output).expanduser()
        _require_own(results)
        journal = Journal(results / JOURNAL)
        write_table(design.settings, results / "settings.csv")
        missing = wanted.copy()
        saved, places = _places(design, journal.read(()), wanted)
        missing[places] = False
        _judge_again(design, saved, places, journal)
        if missing.any():
            _run(design, missing, journal, workers, scheduler, progress)
        rows, places = _places(design, journal.read(design.work.metrics), wanted)
    result = Comparison(design, *_tidy(design, rows, places), reused=int(wanted.sum() - missing.sum()))
    if output is not None:
        result.save(results)
    return result


def _require_own(folder: Path) -> None:
    """Refuse to overwrite files, unless an earlier study wrote them."""
    if not (folder / JOURNAL).exists():
        for pattern in ("results.csv", "settings.csv", "report.html", "cactus.png", FIGURES):
            for path in folder.glob(pattern):
                raise InputError(f"{str(path)!r} would be overwritten. Choose another folder.")


def _wanted(study: Study, sample: float) -> NDArray[np.bool_]:
    """A mask `[seed, source, repeat, contender]` of the runs. A sample takes every seed before any repeat."""
    seeds, work = len(study.seeds), study.work
    turn = np.arange(seeds)[:, None] + seeds * np.arange(study.repeats)
    chosen = turn < math.ceil(round(sample * turn.size, 9))
    return np.broadcast_to(
        chosen[:, None, :, None], (seeds, len(work.sources), study.repeats, len(work.contenders))
    )


def _places(
    study: Study, rows: pd.DataFrame, wanted: NDArray[np.bool_]
) -> tuple[pd.DataFrame, tuple[NDArray, ...]]:
    """The saved rows that this study wants, and their positions in `wanted`."""
    setting = pd.Index(study.settings["key"]).get_indexer(rows["key"])
    source, contender = np.divmod(setting, wanted.shape[3])
    places = np.array([rows["seed"] - study.seeds.start, source, rows["repeat"], contender], dtype=np.int64)
    kept: NDArray[np.bool_] = np.logical_and.reduce((places >= 0) & (wanted.shape > places.T).T)
    kept[kept] = wanted[tuple(places[:, kept])]
    return rows[kept], tuple(places[:, kept])


def _judge_again(study: Study, rows: pd.DataFrame, places: tuple[NDArray, ...], journal: Journal) -> None:
    """Compute the study's current metrics for saved answers that lack them. No method is run."""
    work, (_, source, _, contender) = study.work, places
    runs = rows.assign(source=source, contender=contender)
    stale = runs[runs["edges"].notna() & (runs["measured"] != work.measured)]
    for (at, seed, repeat), own in stale.groupby(["source", "seed", "repeat"]):
        case, judged = work.sources[at].case(int(seed), int(repeat)), []
        for row in own.to_dict("records"):
            ancestry = None if row["ancestry"] is None else np.array(list(row["ancestry"]))
            estimate = Estimate(Graph(case.names, row["edges"]), ancestry, row["status"], row["objective"])
            run = RunKey(at, row["seed"], row["repeat"], row["contender"])
            judged.append(judged_row(work, run, case, estimate, row["seconds"]))
        journal.add(judged)


def _pending(study: Study, missing: NDArray[np.bool_]) -> Iterator[RunKey]:
    """Seed by seed, so that an unfinished study covers its settings evenly."""
    for seed, runs in zip(study.seeds, missing, strict=True):
        for source, repeat, contender in np.argwhere(runs).tolist():
            yield RunKey(source, seed, repeat, contender)


def _run(
    study: Study,
    missing: NDArray[np.bool_],
    journal: Journal,
    workers: int,
    scheduler: str | None,
    progress: bool | None,
) -> None:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    batches = Batches(_pending(study, missing), int(missing.sum()))
    shown = sys.stderr.isatty() if progress is None else progress
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, disable=not shown) as bar:
        task = bar.add_task("Runs", total=batches.left)

        def save(rows: list[bytes]) -> None:
            journal.add(rows)
            bar.advance(task, len(rows))

        if scheduler is None:
            run_locally(study.work, batches, save, workers)
        else:
            run_on_dask(study.work, batches, save, scheduler)


def _tidy(study: Study, rows: pd.DataFrame, places: tuple[NDArray, ...]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table, and each run's source and edges. Both are in the order of the grid."""
    seed, source, repeat, contender = places
    order = np.lexsort((contender, repeat, seed, source))
    settings = study.settings.drop(columns="key")
    for name in settings.columns.difference(settings.select_dtypes("number").columns):
        settings[name] = pd.Categorical(settings[name], settings[name].dropna().unique())
    labels = settings.take((source * len(study.work.contenders) + contender)[order]).reset_index(drop=True)
    rows = rows.take(order).reset_index(drop=True)
    parts = [labels.drop(columns="versions"), rows.drop(columns=["key", *ANSWER]), labels["versions"]]
    return pd.concat(parts, axis=1), rows[["edges"]].assign(source=source[order])
