"""How the columns and rows of a table were taken, as plain data. Notes and reports are made from it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Self

from satcausal.data.options import MOST_NAMED, SCALES, listed

MOST_PRINTED = 60  # columns in the printed reading, so that it fits about one screen
SCALE_WORDS = {"recorded": "as recorded", "log": "as logarithms", "ranks": "by ranks"}
SCALE_NOTES = {"ranks": "by their ranks, as normal scores", "log": "on a logarithmic scale"}

# Each way to make a choice, in words that follow the choice's title.
MISSING = {
    "expectation": "all rows were used, by expectation-maximisation",
    "donors": "filled by multiple hot-deck imputation, and the evidence discounted for that",
    "testwise": "each test used the rows that are complete for it",
    "complete": "only complete rows were used",
}
ORDINAL = {
    "polychoric": "as cuts of latent normal variables, by the polychoric model",
    "recorded": "by their recorded levels",
}
CATEGORIES = {"counts": "by full tables of counts", "regression": "by regression on indicators"}
SERIAL = {
    "discounted": "neighbouring rows resemble each other, so the effective sample size was lowered",
    "thinned": "neighbouring rows resemble each other, so only rows far enough apart were used",
    "ignored": "neighbouring rows resemble each other, and nothing allows for that",
}
SOURCES = ("table", "covariance", "events")
_WAYS = {"missing": MISSING, "ordinal": ORDINAL, "categories": CATEGORIES, "serial": SERIAL}

# The kinds of term: a nonlinear effect, an interaction, heteroscedastic noise and non-normal noise.
BEND, INTERACTION, SPREAD, NOISE = "bend", "interaction", "spread", "noise"
# By kind of term, and whether its direction is known.
_TERM_TITLES = {
    (BEND, True): "Effects that bend",
    (BEND, False): "Links that bend, whose direction is open",
    (INTERACTION, True): "Causes that interact",
    (INTERACTION, False): "Interactions whose direction is open",
    (SPREAD, True): "Effects on a variable's spread",
    (SPREAD, False): "Links along which the spread changes, whose direction is open",
    (NOISE, False): "Variables whose noise is not normal",
}


class Column(NamedTuple):
    """How one column was read. A field is `None` if an earlier release saved the result without it."""

    type: str  # as in `result.types`
    scale: str | None = None  # "recorded", "log" or "ranks"
    missing: int | None = None  # the number of its missing values
    constant: bool = False
    # Set if, in the best graph, it and its continuous parents fit better on a scale other than `scale`.
    model_scale: str | None = None

    @property
    def scale_words(self) -> str:
        if self.constant:
            return "constant, left unconnected"
        words = SCALE_WORDS.get(self.scale or "", "")
        return f"{words}; in its own model {SCALE_WORDS[self.model_scale]}" if self.model_scale else words


class Term(NamedTuple):
    """A departure of the best graph's model from linear effects and normal noise of constant variance."""

    kind: str  # "bend", "interaction", "spread" or "noise"
    variables: tuple[str, ...]
    directed: bool = False  # the last variable is the effect. Otherwise the order says nothing

    def __str__(self) -> str:
        *others, last = self.variables
        if self.directed:
            return f"{' with '.join(others)} on {last}"
        return f"{', '.join(others)} and {last}" if others else last


class Choice(NamedTuple):
    title: str
    made: str
    override: str  # the option that overrides the choice; empty if there is none


@dataclass(frozen=True, repr=False, kw_only=True)
class Reading:
    """How a method took the columns and rows of its table. Print it to see what overrides each choice.

    Examples
    --------
    >>> import satcausal as sc
    >>> sc.learn(sc.example_cohort()).reading.columns["distance"].scale
    'ranks'
    """

    columns: Mapping[str, Column]
    source: str = "table"  # of `SOURCES`. The options that override a choice are for a table of rows
    # Whether the default evidence made the choices. A named score, test or model makes none. It is None for
    # the file of an earlier release, which holds only the columns and the number of rows.
    automatic: bool | None = None
    rows: int | None = None  # in the table as it was loaded
    rows_used: int | None = None
    outliers: int = 0  # rows set aside
    missing: str | None = None  # a key of `MISSING`; these four are None where there was nothing to choose
    ordinal: str | None = None  # of `ORDINAL`; it covers two-valued columns too
    categories: str | None = None  # of `CATEGORIES`
    serial: str | None = None  # of `SERIAL`
    lags: int | None = None  # as given
    trends: str | None = None  # the effects of time that were removed from the series, in words
    subjects: int = 0  # with repeated measures
    environments: int = 0
    shifts: tuple[str, ...] = ()  # the environments whose batch shifts were centred
    straight: bool | None = None  # only linear effects were tried; None unless the default score regresses
    terms: tuple[Term, ...] = ()

    def on_scale(self, scale: str) -> list[str]:
        return [name for name, column in self.columns.items() if column.scale == scale]

    def notes(self) -> Iterator[str]:
        """The choices that depart from taking the table as it is."""
        if self.outliers:
            yield f"Rows set aside as outliers in several columns at once: {self.outliers:,}."
        for scale, how in SCALE_NOTES.items():
            if names := self.on_scale(scale):
                yield f"Read {how}: {listed(names, MOST_NAMED)}."
        if self.missing == "donors":
            yield f"Missing values were {MISSING['donors']}."
        if self.ordinal == "polychoric":
            yield f"Ordinal and two-valued columns were read {ORDINAL['polychoric']}."
        if self.serial == "discounted":
            yield "The effective sample size allows for what neighbouring rows share."
        if self.shifts:
            yield f"Centred the batch shifts that no declared target explains, in {listed(self.shifts)}."

    def term_notes(self, most: int | None = MOST_NAMED) -> Iterator[str]:
        """A sentence for each kind of term, which names the first `most`."""
        for key, title in _TERM_TITLES.items():
            if found := [str(term) for term in self.terms if (term.kind, term.directed) == key]:
                shown = found[:most]
                more = [f"and {len(found) - len(shown):,} more"] * (len(found) > len(shown))
                yield f"{title}: {(', ' if key[0] == NOISE else '; ').join(shown + more)}."

    def choices(self) -> Iterator[Choice]:
        """Yield the choices about the whole table, where there was anything to choose."""
        if self.automatic is None or self.source != "table":
            return
        if self.missing:
            other = "leave out missing" if self.missing in ("complete", "testwise") else 'missing="complete"'
            yield Choice("Missing values", MISSING[self.missing], other if self.automatic else "")
        if self.automatic:
            yield from self._automatic_choices()
        if self.lags:
            yield Choice("Order of rows", f"a time series with lags up to {self.lags}", "lags")
            if self.trends:
                yield Choice("Effects of time", f"allowed for {self.trends}", 'trends="keep"')
        elif self.serial:
            yield Choice("Order of rows", SERIAL[self.serial], "lags=0, or lags=N for a time series")
        else:
            yield Choice("Order of rows", "taken to mean nothing", "lags=N for a time series")
        subjects = f"repeated measures of {self.subjects:,}" if self.subjects else "one row each"
        yield Choice("Subjects", subjects, "leave out subject" if self.subjects else 'subject="NAME"')

    def _automatic_choices(self) -> Iterator[Choice]:
        if self.outliers:
            yield Choice("Outliers", f"rows set aside: {self.outliers:,}", 'outliers="keep"')
        else:
            yield Choice("Outliers", "no row was set aside", "")
        if self.ordinal:
            made, other = _one_of(ORDINAL, "ordinal", self.ordinal)
            is_one_sample = not (self.environments or self.subjects)
            yield Choice("Ordinal and two-valued columns", made, other if is_one_sample else "")
        if self.categories:
            made, other = _one_of(CATEGORIES, "categories", self.categories)
            is_mixed = any(each.type == "continuous" and not each.constant for each in self.columns.values())
            yield Choice("Categories", made, "" if is_mixed or self.subjects or self.lags else other)
        if self.shifts:
            yield Choice("Batch shifts", f"centred in {listed(self.shifts)}", 'shifts="keep"')
        elif self.environments:
            yield Choice("Batch shifts", "none was centred", "")
        if self.straight:
            yield Choice("Effects", "straight lines", "")
        elif self.straight is not None:
            made = "curves, interactions, a changing spread and any noise, where the rows support them"
            yield Choice("Effects", made, "straight=True")

    def overview(self) -> str:
        if self.automatic is None:
            rows = "" if self.rows is None else f"The table had {self.rows:,} rows. "
            return f"{rows}An earlier release saved this result, and only its notes say more."
        if self.source == "covariance":
            return f"Used the covariance matrix of {self.rows:,} rows."
        if self.source == "events":
            return f"Used the events of {self.rows:,} samples."
        used = f"all {self.rows:,}" if self.rows_used == self.rows else f"{self.rows_used:,} of {self.rows:,}"
        named = " The score, test or model that was named takes the columns as listed, and chooses nothing."
        return f"Used {used} rows.{named * (not self.automatic)}"

    def column_overrides(self) -> str:
        types = 'To override a type, give types={"NAME": "continuous"}, "ordinal" or "categorical".'
        scales = ' To override a scale, give scales={"NAME": "recorded"}, "log" or "ranks".'
        return types + scales * bool(self.automatic) if self.source == "table" else ""

    def __str__(self) -> str:
        cells = [
            (name, column.type, column.scale_words, f"{column.missing:,}" if column.missing else "")
            for name, column in list(self.columns.items())[:MOST_PRINTED]
        ]
        lines = [self.overview(), "", *_aligned([("Column", "Type", "Scale", "Missing"), *cells])]
        if hidden := len(self.columns) - len(cells):
            lines.append(f"And {hidden:,} more, in reading.columns.")
        choices = [
            f"{title}: {made}." + f" To override: {override}." * bool(override)
            for title, made, override in self.choices()
        ]
        lines += filter(None, [self.column_overrides()])
        paragraphs = lines, choices, list(self.term_notes(None))
        return "\n\n".join("\n".join(paragraph) for paragraph in paragraphs if paragraph)

    def __repr__(self) -> str:
        return str(self)

    def to_dict(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)} | {
            "columns": {name: column._asdict() for name, column in self.columns.items()},
            "shifts": list(self.shifts),
            "terms": [term._asdict() | {"variables": list(term.variables)} for term in self.terms],
        }

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> Self:
        """Raises `KeyError`, `TypeError` or `ValueError` if the content is damaged."""
        flags = {name: _among(content[name], (True, False)) for name in ("automatic", "straight")}
        counts = {name: _count(content[name]) for name in ("rows", "rows_used", "lags")}
        if flags["automatic"] is not None and None in (counts["rows"], counts["rows_used"]):
            raise ValueError("its reading lacks the number of rows")
        parts: dict[str, Any] = {
            **flags,
            **counts,
            **{name: int(content[name]) for name in ("outliers", "subjects", "environments")},
            **{name: _among(content[name], tuple(ways)) for name, ways in _WAYS.items()},
        }
        return cls(
            columns={name: _column(each) for name, each in content["columns"].items()},
            source=_among(str(content["source"]), SOURCES),
            trends=str(content["trends"]) if content.get("trends") else None,
            shifts=tuple(map(str, content["shifts"])),
            terms=tuple(map(_term, content["terms"])),
            **parts,
        )


def _one_of(ways: Mapping[str, str], option: str, chosen: str) -> tuple[str, str]:
    """The words for one of two ways, and the option that asks for the other."""
    (other,) = ways.keys() - {chosen}
    return ways[chosen], f'{option}="{other}"'


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _among(value: Any, allowed: Sequence[Any]) -> Any:
    if value is not None and value not in allowed:
        raise ValueError(f"its reading has the unknown value {value!r}")
    return value


def _count(value: Any) -> int | None:
    return None if value is None else int(value)


def _column(content: Mapping[str, Any]) -> Column:
    return Column(
        str(content["type"]),
        _among(content["scale"], SCALES),
        _count(content["missing"]),
        content["constant"] is True,
        _among(content["model_scale"], SCALES),
    )


def _term(content: Mapping[str, Any]) -> Term:
    term = Term(str(content["kind"]), tuple(map(str, content["variables"])), content["directed"] is True)
    if (term.kind, term.directed) not in _TERM_TITLES or not term.variables:
        raise ValueError("its reading has a malformed term")
    return term
