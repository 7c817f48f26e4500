"""A study file, checked and expanded into its grid."""

import math
import os
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from satcausal.errors import InputError, require_count, require_known
from satcausal.formats.text import PathLike, read_text
from satcausal.studies.contenders import Contender, RecordedPeer, forget_study_modules, import_callable
from satcausal.studies.fingerprints import digest, versions
from satcausal.studies.journal import ANSWER
from satcausal.studies.known import KnownTable, table_folders
from satcausal.studies.metrics import METRICS, Metric, own_metric
from satcausal.studies.simulation import is_file, is_network_file
from satcausal.studies.sources import KINDS, Recorded, Source, checked_source

FORMAT_VERSION = 1
SHIPPED = Path(__file__).with_name("shipped")
# A grid multiplies quickly. One larger than this is refused before it is expanded in memory.
MAX_SETTINGS = 100_000
MAX_RUNS = 100_000_000
RUN_COLUMNS = (
    "seed",
    "repeat",
    "status",
    "seconds",
    "objective",
    "message",
    "data",
    "method",
    "key",
    "versions",
    *ANSWER,
)
DEFAULTS = {
    "format_version": FORMAT_VERSION,
    "title": "Comparison of methods",
    "seeds": 10,
    "first_seed": 0,
    "repeats": 1,
    "time_limit": 60,
    "memory_limit": 4,
    "metrics": ["class_shd"],
    "data": [],
    "methods": [],
    "figures": [],
}
_PATHS = ("file", "folder", "truth", "graph")  # options that are always paths
_FILE_OPTIONS = (*_PATHS, "knowledge", "prior_network", "targets")


class Figure(NamedTuple):
    metric: str
    x: str
    panels: str | None
    where: Mapping[str, Any]
    title: str


@dataclass(frozen=True)
class Work:
    """All that a worker needs."""

    sources: list[Source]
    contenders: list[Contender | RecordedPeer]
    keys: list[list[str]]  # [source][contender]: the digest that its saved rows carry
    metrics: dict[str, Metric]
    measured: str  # the digest of the metrics
    time_limit: float
    memory_limit: float  # GB
    folder: str  # where the user's modules are


@dataclass(frozen=True)
class Study:
    title: str
    work: Work
    settings: pd.DataFrame  # a row for each key: data, its options, method and versions
    seeds: range
    repeats: int
    figures: list[Figure]

    @property
    def has_known_tables_only(self) -> bool:
        return all(isinstance(source, KnownTable) for source in self.work.sources)

    @property
    def mixes_real_and_simulated(self) -> bool:
        return len({isinstance(source, Recorded | KnownTable) for source in self.work.sources}) > 1

    def panels_for(self, figure: Figure) -> str | None:
        """The option for a figure's panels. It is "data" if real and simulated data would be pooled."""
        if not self.mixes_real_and_simulated or "data" in (figure.x, figure.panels, *figure.where):
            return figure.panels
        if figure.panels:
            raise InputError("This figure would pool real and simulated data. Select one kind of data.")
        return "data"


def shipped_studies() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def load_study(study: PathLike | Mapping[str, Any], tables: PathLike | None = None) -> Study:
    """From a TOML file, the name of a shipped study, or a dict with a file's content.

    `tables` is a folder of tables with known graphs, which take the place of the study's own data.
    """
    content, folder = _read(study)
    if tables is not None:
        if not isinstance(tables, str | os.PathLike):
            raise InputError(f"folder must be a path, not {tables!r}.")
        content = {**content, "data": {"folder": Path(tables).expanduser().absolute()}}
    return _checked(content, folder)


def _read(study: PathLike | Mapping[str, Any]) -> tuple[Mapping[str, Any], Path]:
    """The study's content, and the folder that its paths are relative to."""
    if isinstance(study, Mapping):
        return study, Path.cwd()
    if not isinstance(study, str | os.PathLike):
        raise InputError(f"A study is a TOML file, a shipped study's name or a dict, not {study!r}.")
    path = Path(study).expanduser()
    if not path.suffix and not path.is_file():
        require_known("shipped study", str(study), shipped_studies())
        path = SHIPPED / f"{study}.toml"
    try:
        return tomllib.loads(read_text(path)), path.resolve().parent
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{os.fspath(study)!r} is not valid TOML: {error}.") from None


def _checked(content: Mapping[str, Any], folder: Path) -> Study:
    """Validate a study, and expand its blocks into a setting for each source and method."""
    spec = _with_defaults(content)
    forget_study_modules()
    data = [each for block in _blocks(spec, "data") for each in _data(block, folder, spec["first_seed"])]
    methods: list[tuple[Contender | RecordedPeer, str]] = [
        each for block in _blocks(spec, "methods") for each in _methods(block, folder)
    ]
    if not data:
        raise InputError(
            "This study has no data. Give a folder of tables with --folder, or add a [[data]] block."
        )
    if not methods:
        raise InputError("A study needs at least one [[methods]] block.")
    peers = {name for _, source, _ in data if isinstance(source, KnownTable) for name in source.whole.peers}
    methods += [(RecordedPeer(name), digest(name)) for name in sorted(peers)]
    if len(data) * len(methods) * spec["seeds"] * spec["repeats"] > MAX_RUNS:
        raise InputError(f"The study has over {MAX_RUNS:,} runs. Lower seeds, or split it.")
    _require_distinct("data", [str(labels) for labels, _, _ in data])
    _require_distinct("methods", [contender.name for contender, _ in methods])
    shared = [float(spec["time_limit"]), float(spec["memory_limit"])]
    used = [versions(*contender.packages) for contender, _ in methods]
    keys = [[digest(shared, a, b, v) for (_, b), v in zip(methods, used, strict=True)] for _, _, a in data]
    rows = [
        {"key": key, **labels, "method": contender.name, "versions": text}
        for (labels, _, _), row in zip(data, keys, strict=True)
        for (contender, _), text, key in zip(methods, used, row, strict=True)
    ]
    columns = dict.fromkeys(name for labels, _, _ in data for name in labels)
    metrics, measured = _metrics(_values(spec["metrics"]), folder, [*RUN_COLUMNS, *columns])
    settings = pd.DataFrame(rows, columns=["key", *columns, "method", "versions"])
    sources, contenders = [source for _, source, _ in data], [contender for contender, _ in methods]
    work = Work(
        sources,
        contenders,
        keys,
        metrics,
        measured,
        spec["time_limit"],
        spec["memory_limit"],
        str(folder),
    )
    seeds = range(spec["first_seed"], spec["first_seed"] + spec["seeds"])
    figures = _figures(_blocks(spec, "figures"), settings[list(columns)], work.metrics)
    study = Study(str(spec["title"]), work, settings, seeds, spec["repeats"], figures)
    for figure in figures:
        study.panels_for(figure)  # refuses before any run
    return study


def _with_defaults(content: Mapping[str, Any]) -> dict[str, Any]:
    for name in content:
        require_known("study setting", name, DEFAULTS)
    spec: dict[str, Any] = DEFAULTS | dict(content)
    if spec["format_version"] != FORMAT_VERSION:
        raise InputError(f"This release reads studies of format_version {FORMAT_VERSION} only.")
    for name, minimum in ("seeds", 1), ("repeats", 1), ("first_seed", 0):
        require_count(name, spec[name], minimum)
    for name, unit in ("time_limit", "seconds"), ("memory_limit", "GB"):
        if not (isinstance(spec[name], Real) and spec[name] > 0):
            raise InputError(f"{name} must be a positive number of {unit}, not {spec[name]!r}.")
    return spec


def _metrics(given: list[Any], folder: Path, taken: list[str]) -> tuple[dict[str, Metric], str]:
    """The metrics by column name, and a digest that changes when the user's code does."""
    metrics, resolved = {}, [_resolved({"metric": each}, folder, "metric")["metric"] for each in given]
    for each in resolved:
        if not callable(each):
            require_known("metric", each, METRICS)
            metrics[each] = METRICS[each]
        elif (name := _label(each)) in (*metrics, *METRICS, *taken):
            raise InputError(f"The results already have a column {name!r}. Give that metric another name.")
        else:
            metrics[name] = own_metric(name, each)
    return metrics, digest(list(metrics), resolved)


def _values(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | range) else [value]


def _blocks(spec: Mapping[str, Any], name: str) -> list[Mapping[str, Any]]:
    blocks = _values(spec[name])
    if name == "methods":
        blocks = [block if isinstance(block, Mapping) else {"method": block} for block in blocks]
    if not all(isinstance(block, Mapping) for block in blocks):
        raise InputError(f"Write each entry of {name} as a [[{name}]] block.")
    return blocks


def _grid(block: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Every combination of a block's settings. Each list is an axis of the grid."""
    for name in block.keys() & {"seeds", "first_seed", "repeats", "metrics", "memory_limit"}:
        raise InputError(f"{name} applies to the whole study. Move it above the first block.")
    axes = {name: _values(value) for name, value in block.items() if name != "name"}
    for name in (name for name, values in axes.items() if not values):
        raise InputError(f"{name} lists no values to try. For the empty list as a value, write [[]].")
    if math.prod(map(len, axes.values())) > MAX_SETTINGS:
        raise InputError(f"A block expands to over {MAX_SETTINGS:,} settings. List fewer values.")
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def _resolved(setting: Mapping[str, Any], folder: Path, function: str) -> dict[str, Any]:
    """The setting with paths resolved against the folder, and with its key `function` imported if need be."""
    resolved = dict(setting)
    for name, value in setting.items():
        if name == function and not callable(value) and (":" in str(value) or name == "generator"):
            resolved[name] = import_callable(str(value), folder)
        elif name in _PATHS and isinstance(value, Real | Mapping | list):
            raise InputError(f"{name} must be the path of a file or folder, not {value!r}.")
        elif isinstance(value, str | os.PathLike):
            path = folder / Path(value).expanduser() if name in (*_FILE_OPTIONS, "model") else None
            needed = name in _PATHS or is_network_file(value) or (name == "model" and is_file(value))
            if path and (needed or (name != "model" and os.path.isfile(path))):
                resolved[name] = path
    return resolved


def _label(value: Any) -> Any:
    """A value as the results table shows it."""
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple | dict | os.PathLike):
        return str(value)
    return getattr(value, "__name__", type(value).__name__)


def _data(block: Mapping[str, Any], folder: Path, seed: int) -> Iterator[tuple[dict[str, Any], Source, str]]:
    """Each setting's columns in the table, its source, and its digest."""
    kinds = [kind for kind in KINDS if kind in block]
    if len(kinds) != 1:
        raise InputError(f"Each [[data]] block needs exactly one of {', '.join(KINDS)}.")
    for name in block.keys() & {*RUN_COLUMNS, *METRICS}:
        raise InputError(f"A [[data]] block cannot set {name!r}, which is a column of the results.")
    if "folder" in block:
        yield from _known_tables(block, folder)
        return
    for setting in _grid(block):
        source = checked_source(_resolved(setting, folder, "generator"), seed)
        labels = {name: _label(value) for name, value in setting.items()}
        title = labels.pop(kinds[0])
        if "name" in block:
            title = f"{block['name']} ({title})" if len(_values(block[kinds[0]])) > 1 else str(block["name"])
        yield {"data": title, **labels}, source, digest(title, source.content)


def _known_tables(block: Mapping[str, Any], folder: Path) -> Iterator[tuple[dict[str, Any], Source, str]]:
    """A setting for each table. Its group names the kind of data, unless the block has a name."""
    for name in block:
        require_known("option of a folder", name, ("folder", "name"))
    for setting in _grid(block):
        for path in table_folders(_resolved(setting, folder, "generator")["folder"]):
            labels = {"data": str(block.get("name", path.parent.name)), "table": path.name}
            source = KnownTable.read(path)
            yield labels, source, digest(labels, source.content)


def _methods(block: Mapping[str, Any], folder: Path) -> Iterator[tuple[Contender, str]]:
    if "method" not in block:
        raise InputError('Each [[methods]] block needs a method, such as method = "learn".')
    for setting in _grid(block):
        shown = [key for key in setting if len(_values(block[key])) > 1 or "name" not in block]
        details = ", ".join(f"{k}={_label(setting[k])}" for k in shown if k != "method" or "name" in block)
        name = f"{block.get('name', _label(setting['method']))}" + (f" ({details})" if details else "")
        options = _resolved(setting, folder, "method")
        method = options.pop("method")
        yield Contender.checked(name, method, options), digest(name, method, options)


def _require_distinct(what: str, names: list[str]) -> None:
    for name in pd.Index(names)[pd.Index(names).duplicated()]:
        raise InputError(f"Two entries of {what} are both {name}. Remove one, or give each its own name.")


def _figures(blocks: list[Mapping[str, Any]], data: pd.DataFrame, metrics: dict[str, Metric]) -> list[Figure]:
    """By default, each metric against the option with the most values, in a panel for each kind of data.

    The option must be one that all the data have, or the others would not be drawn.
    """
    counts = data.drop(columns="data").dropna(axis=1).nunique()
    widest = counts[::-1].idxmax() if len(counts) and counts.max() > 1 else "data"
    figures = []
    for block in blocks or [{"metric": metric} for metric in metrics]:
        for name in block:
            require_known("figure setting", name, Figure._fields)
        metric, x, where = block.get("metric"), block.get("x", widest), block.get("where", {})
        panels = block.get("panels", None if x == "data" else "data")
        require_known("metric of this study", metric, metrics)
        if not isinstance(where, Mapping) or x == panels:
            raise InputError("A figure needs different x and panels, and where as in { rows = 100 }.")
        for column in (x, *[panels] * (panels is not None), *where):
            require_known("data option", column, list(data.columns))
        for column, value in where.items():
            if _label(value) not in data[column].tolist():
                raise InputError(f"A figure asks for {column} = {value!r}, which no [[data]] block has.")
        where = {column: _label(value) for column, value in where.items()}
        figures.append(
            Figure(str(metric), x, panels, where, str(block.get("title", metrics[str(metric)].title)))
        )
    return figures
