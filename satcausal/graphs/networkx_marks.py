"""Reads edge kinds and latent nodes from a networkx graph's attributes: ours, DoWhy's or pgmpy's."""

from collections.abc import Mapping
from typing import Any

from satcausal.errors import InputError, require_known

# Graphviz's `dir`: whether a mark is drawn at the source, and at the target.
DIRECTIONS = {"forward": (False, True), "back": (True, False), "both": (True, True), "none": (False, False)}
_KINDS = {"->": "-->", ">>": "<->", "--": "---", "o>": "o->", "oo": "o-o"}


def _word(attributes: Mapping[str, Any], key: str) -> str:
    return str(attributes.get(key, "")).strip('"').lower()  # pydot keeps DOT's quotation marks


def drawn_marks(attributes: Mapping[str, Any], is_directed: bool) -> str:
    """The marks that Graphviz would draw at an edge's source and target, each `-`, `>` or `o`."""
    direction = _word(attributes, "dir") or ("forward" if is_directed else "none")
    require_known("dir", direction, DIRECTIONS)
    return "".join(
        {"none": "-", "odot": "o", "dot": "o"}.get(_word(attributes, end), ">") if drawn else "-"
        for end, drawn in zip(("arrowtail", "arrowhead"), DIRECTIONS[direction], strict=True)
    )


def _marks(graph: Any, a: Any, b: Any, attributes: Mapping[str, Any]) -> str:
    if isinstance(marks := attributes.get("marks"), Mapping):  # pgmpy's MAG
        return marks[a] + marks[b]
    if attributes.get("type") == "bidirected":  # pgmpy's ADMG
        return ">>"
    if hasattr(graph, "undirected_edges") and graph.has_edge(b, a):  # pgmpy's PDAG
        return "--"
    return drawn_marks(attributes, graph.is_directed())


def stated_edge(graph: Any, a: Any, b: Any, attributes: Mapping[str, Any]) -> tuple[str, str, str]:
    """An edge as `(source, target, kind)`."""
    # A PDAG that was made from one of our graphs has copied `kind`, which it does not keep up to date.
    if "kind" in attributes and not hasattr(graph, "undirected_edges"):
        return str(a), str(b), attributes["kind"]
    marks = _marks(graph, a, b, attributes)
    if marks in _KINDS:
        return str(a), str(b), _KINDS[marks]
    if marks[::-1] in _KINDS:
        return str(b), str(a), _KINDS[marks[::-1]]
    raise selection_edge(a, b)


def selection_edge(a: object, b: object) -> InputError:
    return InputError(
        f"The edge between {a!r} and {b!r} has a tail opposite a circle. That stands for selection bias, "
        "which is not supported."
    )


def _is_set(attributes: Mapping[str, Any], key: str) -> bool:
    """dagitty writes a mark as a key with no value, and GML has only numbers for truth."""
    return key in attributes and _word(attributes, key) in ("", "true", "yes", "1")


def is_latent(attributes: Mapping[str, Any]) -> bool:
    return (
        _is_set(attributes, "latent")
        or _is_set(attributes, "unobserved")
        or _word(attributes, "observed") in ("no", "false", "0")
        or "latents" in attributes.get("roles", ())
    )


def is_selected(attributes: Mapping[str, Any]) -> bool:
    return _is_set(attributes, "selected")
