"""Find the natural order of categories, where their words make it plain."""

import math
import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import pairwise

Span = tuple[float, float]  # the stretch of a scale that a category covers

# Steps are separated by "<", and the words for one step by "|".
_SCALES = (
    "none|zero < very low|lowest < low|lower|lo < medium low|lower middle"
    " < medium|med|mid|middle|moderate|intermediate|average|avg|normal"
    " < medium high|upper middle|elevated < high|higher|upper|hi < very high|highest",
    "never < almost never|hardly ever|very rarely < rarely|seldom < occasionally < sometimes"
    " < fairly often < often|frequently < very often|usually|most of the time < almost always < always",
    "never < yearly|annually < monthly < weekly < daily",
    "not at all < several days < more than half the days < nearly every day",
    "not at all < a little|a little bit|slightly < somewhat < moderately < quite a bit < very|a lot"
    " < very much < extremely",
    "none|no|absent|normal < minimal|trace|slight < mild|light|minor|weak < moderate"
    " < moderately severe < severe|heavy|major|strong|marked < very severe|extreme|critical|profound",
    "very poor|very bad|terrible < poor|bad < fair|average|ok < good < very good < excellent",
    "much worse < worse < same|unchanged|no change < better|improved < much better|much improved",
    "very small|tiny|xs < small < medium < large|big < very large|extra large|huge|xl",
    "underweight < normal|normal weight|healthy weight < overweight < obese < severely obese",
    "young < adult|middle|middle aged < old|elderly|senior",
    "cold < cool < mild < warm < hot",
    *(
        f"strongly {no}|very {no}|completely {no} < {no} < somewhat {no}|slightly {no}"
        f" < neutral|neither|undecided|neither {yes} nor {no}|neither {no} nor {yes}"
        f" < somewhat {yes}|slightly {yes} < {yes} < strongly {yes}|very {yes}|completely {yes}"
        for no, yes in [
            ("disagree", "agree"),
            ("dissatisfied", "satisfied"),
            ("unsatisfied", "satisfied"),
            ("unlikely", "likely"),
            ("unimportant", "important"),
            ("unhappy", "happy"),
        ]
    ),
)
_STEPS = [
    {word: step for step, words in enumerate(scale.split(" < ")) for word in words.split("|")}
    for scale in _SCALES
]
_ROMAN = {"0": 0, "i": 1, "ii": 2, "iii": 3, "iv": 4, "v": 5}
# Other numbered labels, such as site 1 or type II, only tell things apart.
_STAGE = re.compile(r"(?:(?:stage|grade|nyha) ?(\d)|(?:(?:stage|grade|nyha) ?)?(0|iv|v|i{1,3}))([a-c]?)")
_AMOUNT = r"[$€£]?(-?\d+(?:,\d{3})*(?:\.\d+)?k?)(?: ?(?:%|years?|yrs?|months?|weeks?|days?|hours?|kg|cm))?"
_BETWEEN = re.compile(rf"[(\[]?{_AMOUNT}(?: ?[-–] ?| to |, ){_AMOUNT}[)\]]?")
_BELOW = re.compile(rf"(?:<|under|below|less than) ?{_AMOUNT}")
_ABOVE = re.compile(rf"(?:>|over|above|more than) ?{_AMOUNT}")
_AROUND = re.compile(
    rf"(?:[<>]=|[≤≥]|up to)? ?{_AMOUNT}(?: ?\+(?: years)?| (?:or|and) (?:more|over|older|above|less|under))?"
)
_CODE = re.compile(r"^\(?\d+ ?[-–=.:)]? (?=[^\W\d])")  # before its label, as in "2 - Disagree"
_JUST_BEYOND = 1e-9  # puts "under 18" just before 18


def _words(text: str) -> str:
    """Very_high, very-high and VeryHigh are all "very high"."""
    return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|[_-]", " ", text).casefold().split())


def _on_scale(steps: dict[str, int], text: str) -> Span | None:
    step = steps.get(_words(_CODE.sub("", text)))
    return None if step is None else (step, step)


def _stage(text: str) -> Span | None:
    if not (match := _STAGE.fullmatch(_words(text))):
        return None
    digit, roman, letter = match.groups()
    place = (int(digit) if digit else _ROMAN[roman]) + ("", "a", "b", "c").index(letter) / 4
    return place, place


def _amount(text: str) -> float:
    return float(text.replace(",", "").removesuffix("k")) * (1000 if text.endswith("k") else 1)


def _range(text: str) -> Span | None:
    text = text.casefold()
    if match := _BETWEEN.fullmatch(text):
        low, high = map(_amount, match.groups())
        return (low, high) if low < high else None
    if match := _BELOW.fullmatch(text):
        return -math.inf, _amount(match[1]) - _JUST_BEYOND
    if match := _ABOVE.fullmatch(text):
        return _amount(match[1]) + _JUST_BEYOND, math.inf
    match = _AROUND.fullmatch(text)
    return (_amount(match[1]),) * 2 if match else None


def _sorted_by(span_of: Callable[[str], Span | None], levels: Sequence[str]) -> tuple[str, ...] | None:
    """The levels in order, if each has a span and no two spans overlap."""
    spans = {}
    for level in levels:
        if (span := span_of(level)) is None or span in spans:
            return None
        spans[span] = level
    if any(lower[1] > upper[0] for lower, upper in pairwise(sorted(spans))):
        return None
    return tuple(spans[span] for span in sorted(spans))


@lru_cache(maxsize=256)  # the columns of a table often share their categories
def natural_order(levels: tuple[str, ...]) -> tuple[str, ...] | None:
    """The levels from lowest to highest, or None unless their order is plain. Bare numbers may be codes."""
    if all(level.lstrip("-").replace(".", "").isdecimal() for level in levels):
        return None
    first = _words(_CODE.sub("", levels[0]))
    readings: list[Callable[[str], Span | None]] = [_stage, _range]
    readings += [partial(_on_scale, steps) for steps in _STEPS if first in steps]
    return next(filter(None, (_sorted_by(reading, levels) for reading in readings)), None)
