"""A progression model as a drawing: events with their frequencies, logic nodes, and arcs with confidences."""

from matplotlib.colors import LinearSegmentedColormap, to_hex

from satcausal.graphs.summary import Summary
from satcausal.progression.model.gates import GATES
from satcausal.progression.model.patterns import Pattern
from satcausal.progression.views.panel import Panel
from satcausal.report.drawing import TENTATIVE_ARROW, Drawing, Stroke
from satcausal.report.picture import MUTED, RED

SHADES = LinearSegmentedColormap.from_list("frequency", ["#f4f8fc", "#9cc3e6"])
LOGIC = "#fdf0d5"  # the fill of a gate's node
OPEN_ARC = TENTATIVE_ARROW._replace(meaning="tentative: the link is weak, or either may come first")
OTHER_LINK = Stroke("may well be linked, but not clearly in the order of frequency", MUTED, (1, 2))
EXCLUSION = Stroke("mutually exclusive, wholly or in part", RED, end="bars")
MOST_EXCLUSIONS = 12  # more would bury the arcs
WIRE_WIDTH = 0.5  # points; the edges into a gate are thinner than any arc
THINNEST_ARC, WIDTH_PER_CONFIDENCE = 0.6, 1.8  # points


def percent(share: float) -> str:
    """Format a share, without rounding it to 0% or 100% unless it is exactly that."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def progression_drawing(panel: Panel) -> Drawing:
    """Describe how to draw a panel. Patterns that cause nothing are left out."""
    summary, frequencies, patterns = panel.summary, panel.frequencies, panel.patterns
    linked = {
        name
        for edge in (*summary.edges, *summary.uncertain)
        if edge.target not in patterns
        for name in edge[:2]
    }
    nodes = [name for name in summary.nodes if name not in patterns or name in linked]
    edges = [edge for edge in summary.edges if edge.target not in patterns]
    shown = list(nodes)
    logic: dict[str, str] = {}

    def add_gate(node: str, pattern: Pattern) -> None:
        logic[node] = pattern.gate.upper()
        for at, part in enumerate(pattern.inputs):
            source = part if isinstance(part, str) else f"{node}\0{at}"
            if not isinstance(part, str):
                shown.append(source)
                add_gate(source, part)
            wires.append((source, node, "-->"))

    wires: list[tuple[str, str, str]] = []
    for name in nodes:
        if name in patterns:
            add_gate(name, patterns[name])
    probable = set(map(frozenset, panel.other_links))  # these are drawn as OTHER_LINK, to match the text
    uncertain = [
        edge for edge in summary.uncertain if {*edge[:2]} <= {*nodes} and {*edge[:2]} not in probable
    ]
    labels = {edge[:2]: panel.confidence[edge[:2]] for edge in edges if edge[:2] in panel.confidence}
    captions = {name: percent(frequencies[name]) for name in nodes}
    captions |= {
        name: f"{captions[name]}, by {gate.upper()}" for name, gate in panel.gates.items() if gate in GATES
    }
    top = max(frequencies.values()) or 1.0
    strokes = dict.fromkeys(panel.open_arcs, OPEN_ARC)
    taken = {frozenset(edge[:2]) for edge in (*edges, *uncertain)}
    for pairs, stroke in ((panel.other_links, OTHER_LINK), (panel.exclusions[:MOST_EXCLUSIONS], EXCLUSION)):
        for pair in pairs:
            if frozenset(pair) not in taken and set(pair) <= set(nodes):
                taken.add(frozenset(pair))
                strokes[pair] = stroke
    beside = [(*pair, "---") for pair, stroke in strokes.items() if stroke != OPEN_ARC]
    cut = f"\nThe {MOST_EXCLUSIONS} clearest of {len(panel.exclusions)} exclusions are drawn"
    return Drawing(
        Summary(shown, [*edges, *wires, *beside], uncertain, summary.complete),
        panel.title + cut * (len(panel.exclusions) > MOST_EXCLUSIONS),
        strokes=strokes,
        names=logic,
        captions=captions,
        shapes=dict.fromkeys(logic, "ellipse"),
        colors={name: to_hex(SHADES(frequencies[name] / top)) for name in nodes}
        | dict.fromkeys(logic, LOGIC),
        edge_labels={pair: percent(share) for pair, share in labels.items()},
        edge_widths={pair: THINNEST_ARC + WIDTH_PER_CONFIDENCE * share for pair, share in labels.items()}
        | {wire[:2]: WIRE_WIDTH for wire in wires},
        key=bool(uncertain or strokes) or any(edge.kind != "-->" for edge in edges),
    )
