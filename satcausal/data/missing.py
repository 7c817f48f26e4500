"""Missing values: which cells mean "no value", and which rows to keep."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from satcausal.data.environments import Design
from satcausal.data.options import listed
from satcausal.errors import InputError

MAX_SHARE_DROPPED = 0.1  # to drop a larger share of the rows could bias an answer, so the user must choose it
MISSING_MARKS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "?", "*")
_SAYS_MISSING = re.compile(
    r"#(null!|div/0!|value!|ref!|num!|name\?|n/a|na)"  # spreadsheets' errors, and SPSS's #NULL!
    r"|\[(not [a-z ]+|unknown|discrepancy|pending)\]"  # TCGA's clinical files
    r"|[(<]?(not[ _](available|recorded|reported|measured)|no[ _]data|n/a|n\.a\.|missing)[)>]?|\\N",
    re.IGNORECASE,
)
_WITHHELD = (
    r"refus(ed|al)( to (say|answer))?|(i )?do(es)?(n['’]?t| not) know|dk|no answer|not (answered|ascertained)"
    r"|(prefer(s|red)? not|declined?) to (say|answer|state)|missing|no data"
)
# These have no place on a scale, but may be nominal categories, as of a loan or a tumour.
_OFF_SCALE = (
    r"declined|no response|unknown|n\.?a\.?|iap|inapplicable|does not apply|skipped"
    r"|(can['’]?t|cannot) (say|choose)"
    r"|not (applicable|asked|available|known|measured|recorded|reported|stated)"
)
_NO_ANSWER = re.compile(f"{_WITHHELD}|{_OFF_SCALE}")
# Among text these can be real categories, so they mean "missing" only among numbers.
_AMONG_NUMBERS = {mark.casefold() for mark in MISSING_MARKS} | {"na"}
_FILLER = re.compile(r"[-–—.*#_]+")  # as statistical offices mark a withheld figure


def is_mark(text: str) -> bool:
    return text.strip() in MISSING_MARKS or bool(_SAYS_MISSING.fullmatch(text.strip()))


@lru_cache(maxsize=256)  # the columns of a table often share their categories
def marks_among(categories: tuple[str, ...]) -> frozenset[str]:
    """Return the categories that mean "no value"."""
    marks = set(filter(is_mark, categories))
    if len(categories) - len(marks) == 1:  # as of a tooth: present or missing
        marks = {mark for mark in marks if mark.casefold() != "missing"}
    return frozenset(marks)


def is_mark_among_numbers(text: str) -> bool:
    return text.casefold() in _AMONG_NUMBERS or bool(_FILLER.fullmatch(text) or _SAYS_MISSING.fullmatch(text))


def _phrases(text: str) -> list[str]:
    """The alternatives in a label such as "9. Don't know/Refused (vol.)"."""
    text = re.sub(r"^\W*\d+\W+|\(vol\w*\.?\)", "", text.casefold().replace("n/a", "na"))
    return [part.strip(" .") for part in re.split(r"[/,;()\[\]]|\bor\b", text) if part.strip(" .")] or [""]


def is_no_answer(text: str) -> bool:
    """Whether the whole text says that there is no value, unlike "No/unknown" or "No teeth missing"."""
    return all(map(_NO_ANSWER.fullmatch, _phrases(text)))


@lru_cache(maxsize=256)
def withheld_among(categories: tuple[str, ...]) -> frozenset[str]:
    """Return the categories that record a withheld answer. Beside just one other, "refused" is a value."""
    withheld = frozenset(
        text
        for text in filter(is_no_answer, categories)
        if any(re.fullmatch(_WITHHELD, phrase) for phrase in _phrases(text))
    )
    return withheld if len(categories) - len(withheld) > 1 else frozenset()


def describe_missing_values(counts: Mapping[str, int], incomplete: int, rows: int) -> str:
    """Say how many rows are incomplete, and where. `counts` has each column's number of empty cells."""
    affected = sorted(filter(counts.get, counts), key=lambda name: -counts[name])
    verb = "has" if incomplete == 1 else "have"
    return f"{incomplete:,} of {rows:,} rows {verb} missing values, in {listed(affected)}."


def usable_rows(
    names: Sequence[str],
    absent: NDArray[np.bool_],
    blank: NDArray[np.bool_],
    design: Design,
    policy: str | None,
    notes: list[str],
) -> NDArray[np.bool_]:
    """The rows to keep under the option `missing`. `absent[column, row]` marks the empty cells."""
    incomplete = np.zeros(len(blank), dtype=bool)
    counts: dict[str, int] = {}
    for name, empty in compress(zip(names, absent, strict=True), np.logical_or.reduce(absent, axis=1)):
        measured = np.array([name not in each.unmeasured for each in design.conditions])[design.of_row]
        lacking = empty & measured & ~blank
        incomplete |= lacking
        counts[name] = int(lacking.sum())
    if blank.any():
        notes.append(f"Skipped rows with no values: {blank.sum():,}.")
    kept = ~blank
    if kept.sum() < 2:
        raise InputError("The table needs at least two rows.")
    if not incomplete.any():
        return kept
    found = describe_missing_values(counts, int(incomplete.sum()), int(kept.sum()))
    if policy != "complete":
        notes.append(f"{found} Each test uses the rows that are complete for it." if policy else found)
        return kept
    kept &= ~incomplete
    if kept.sum() < 2 or absent[:, kept].all(axis=1).any():
        raise InputError(f"{found} Too few are left. Leave out missing='complete', or exclude those columns.")
    notes.append(f"{found} Used the {kept.sum():,} complete rows.")
    return kept
