"""An effect in its graph: the cause, the outcome, what is adjusted for, and the paths that matter."""

from collections.abc import Sequence
from textwrap import wrap
from typing import Any

from satcausal.effects.record import EffectRecord
from satcausal.errors import InputError, require_known
from satcausal.graphs.graph import Edge, Graph
from satcausal.report.drawing import FEW_NODES, Drawing, KeyLine, graph_picture
from satcausal.report.effect_text import with_interval
from satcausal.report.picture import INK, Picture, plain, printable

CAUSE, OUTCOME, ADJUSTED, OTHER = "#ffe29a", "#a9d3f5", "#c9ced4", "#ffffff"
CAUSAL, OPEN, FAINT = "#1a4f8b", "#e66101", "#9aa5b1"
INSTRUMENT = "#b7e4c7"
TITLE_WIDTH = 60  # characters
MOST_ADJUSTED = 20  # in a larger set, only the direct causes of the cause or the outcome are drawn


def _causal_edges(effect: EffectRecord) -> set[Edge]:
    """The edges of the effect's listed causal paths, and of every other directed path."""
    graph = effect.graph
    below, above = {effect.cause, *graph.descendants(effect.cause)}, graph.ancestors(effect.outcome)
    directed = {
        edge
        for edge in graph.edges
        if edge.kind == "-->" and edge.source in below and edge.target in (effect.outcome, *above)
    }
    return directed | {edge for path in effect.causal_paths for edge in path.edges}


def _nodes_to_draw(effect: EffectRecord, marked: set[Edge]) -> list[str]:
    """All linked nodes of a small graph. Of a large one, the marked paths, covariates and neighbours."""
    graph, ends = effect.graph, {effect.cause, effect.outcome}
    adjusted = set(effect.adjustment)
    if len(adjusted) > MOST_ADJUSTED:
        adjusted &= {*graph.parents(effect.cause), *graph.parents(effect.outcome)}
    kept = {
        *ends,
        *adjusted,
        *filter(None, [effect.instrument, effect.witness]),
        *(effect.proposed or ()),
        *(name for edge in marked for name in edge[:2]),
    }
    linked = {name for edge in graph.edges for name in edge[:2]}
    if len(linked) <= FEW_NODES:
        kept |= linked
    for name in adjusted:
        kept |= set(graph.descendants(name)) & set(graph.ancestors(effect.cause))
    kept |= set(graph.parents(effect.cause))
    near_both = graph.adjacency[graph.index(effect.cause)] & graph.adjacency[graph.index(effect.outcome)]
    kept |= {name for name, shared in zip(graph.nodes, near_both, strict=True) if shared}
    return [name for name in graph.nodes if name in kept]


def _title(effect: EffectRecord) -> str:
    title = f"Effect of {effect.cause} on {effect.outcome}"
    if not effect.identified:
        title += ": not identified" + " by this set" * effect.is_proposed_invalid
    elif effect.estimate is not None and effect.interval is not None:
        title += f"\n{with_interval(effect.estimate, effect.interval)}"
    return "\n".join([title, *wrap(effect.estimand, TITLE_WIDTH) * bool(effect.measure)])


def effect_picture(effect: EffectRecord, tiers: Sequence[Sequence[str]] = (), kind: str = "graph") -> Picture:
    require_known("kind of plot", kind, ("graph", "curve"))
    return _paths_picture(effect, tiers) if kind == "graph" else _curve_picture(effect)


def _curve_picture(effect: EffectRecord) -> Picture:
    if not effect.doses:
        raise InputError(
            "This effect has no curve. That needs a numeric cause, rows of data, and an effect that "
            "adjustment identifies."
        )
    picture = Picture(figsize=(6.0, 3.8), layout="constrained")
    axes, (doses, means, lows, highs) = picture.add_subplot(), zip(*effect.doses, strict=True)
    axes.fill_between(doses, lows, highs, color=OUTCOME, linewidth=0, label="95% interval at each dose")
    axes.plot(doses, means, color=CAUSAL, marker="o" if len(doses) <= FEW_NODES else "")
    title = ", ".join(filter(None, [f"If {effect.cause} were set to each value", effect.population]))
    texts = [printable("\n".join(wrap(each, TITLE_WIDTH))) for each in (title, effect.cause, effect.measure)]
    style: dict[str, Any] = {"size": 10, "color": INK, **plain(texts)}
    axes.set_title(texts[0], **style)
    axes.set_xlabel(texts[1], **style)
    axes.set_ylabel(texts[2], **style)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, fontsize=9)
    return picture


def _paths_picture(effect: EffectRecord, tiers: Sequence[Sequence[str]]) -> Picture:
    opened = set(Graph(effect.graph.nodes, [edge for path in effect.open_paths for edge in path.edges]).edges)
    causal = _causal_edges(effect) - opened
    nodes = _nodes_to_draw(effect, causal | opened)
    shown = Graph(
        nodes, [edge for edge in effect.graph.edges if edge.source in nodes and edge.target in nodes]
    )
    adjusted = effect.adjustment or effect.proposed or ()
    legend = [
        *[KeyLine("causal path", "-->", CAUSAL)] * bool(causal),
        *[KeyLine("path that prevents identification", "---", OPEN)] * bool(opened),
        KeyLine("cause", color=CAUSE),
        KeyLine("outcome", color=OUTCOME),
        *[KeyLine("adjusted for", color=ADJUSTED)] * bool(adjusted),
        *[KeyLine("instrument", color=INSTRUMENT)] * bool(effect.instrument),
    ]
    left_out = len(effect.graph.nodes) - len(nodes)
    fills = dict.fromkeys(nodes, OTHER) | dict.fromkeys(set(adjusted) & set(nodes), ADJUSTED)
    fills |= {effect.instrument: INSTRUMENT} if effect.instrument else {}
    unseen = len(set(adjusted) - set(nodes))
    drawing = Drawing(
        shown,
        _title(effect),
        colors=fills | {effect.cause: CAUSE, effect.outcome: OUTCOME},
        edge_colors={edge: FAINT for edge in shown.edges if edge.kind != "<->"}
        | dict.fromkeys(causal, CAUSAL)
        | dict.fromkeys(opened, OPEN),
        edge_widths=dict.fromkeys(causal | opened, 1.8),
        tiers=tiers,
        legend=legend,
        footnotes=[
            f"Other variables, not drawn: {left_out:,}."
            + f" Adjusted for among them: {unseen:,}." * bool(unseen)
        ]
        * bool(left_out),
    )
    return graph_picture(drawing)
