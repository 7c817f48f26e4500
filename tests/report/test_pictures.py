import base64
import os
import shlex
import subprocess
import sys
from html.parser import HTMLParser
from itertools import combinations, pairwise
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.patches import Circle, Polygon
from small_graphs import random_graph

import satcausal as sc
from satcausal.graphs.summary import Summary
from satcausal.report.drawing import Drawing

ODD = ["p44/42", 'a"b', "<b>x</b>", "=1+1", "$x$", "年齢"]


@pytest.fixture(scope="module")
def result():
    return sc.discover(sc.example().set_axis(ODD, axis=1), knowledge=[(sc.edge(ODD[2], ODD[0]), 0.1)])


def svg_texts(content):
    return {each.text for each in ElementTree.fromstring(content).iter("{http://www.w3.org/2000/svg}text")}


@pytest.mark.parametrize(("size", "cyclic"), [(1, False), (5, True), (20, False), (20, True), (60, False)])
def test_nothing_overlaps_and_causes_lie_above(size, cyclic):
    graph = random_graph(size, size, density=2.5 / size, confounding=0.4 / size, cyclic=cyclic)
    drawing = Drawing(graph)
    centres, halves = drawing.layout.centres, drawing.sizes / 2
    for a, b in combinations(range(size), 2):
        assert (np.abs(centres[a] - centres[b]) > halves[a] + halves[b]).any()
    for (source, target, kind), route in zip(graph.edges, drawing.routes, strict=True):
        a, b = graph.index(source), graph.index(target)
        assert (np.abs(route[[0, -1]] - centres[[a, b]]) <= halves[[a, b]] + 1e-9).all()
        assert kind != "-->" or graph.ancestry[b, a] or centres[a, 1] < centres[b, 1]
        for start, end in pairwise(route):
            assert (np.abs((start + end) / 2 - centres) > halves).any(axis=1).all()


@pytest.mark.parametrize(
    ("kind", "arrows", "circles"),
    [
        ("-->", "b", ""),
        ("<->", "ab", ""),
        ("---", "", ""),
        ("o->", "b", "a"),
        ("o-o", "", "ab"),
        (None, "", ""),
    ],
)
def test_each_end_has_its_own_mark(kind, arrows, circles):
    graph = Summary("ba", [("a", "b", kind)]) if kind else Summary("ba", uncertain=[("a", "b", "o-o")])
    patches = sc.plot_graph(graph, key=False).axes[0].patches
    centres = Drawing(graph).layout.centres

    def nearest(points):
        return "".join(sorted("ba"[np.linalg.norm(centres - point, axis=1).argmin()] for point in points))

    assert nearest(patch.xy[0] for patch in patches if isinstance(patch, Polygon)) == arrows
    assert nearest(patch.center for patch in patches if isinstance(patch, Circle)) == circles


def test_a_plot_draws_no_open_arrow():
    result = sc.learn(sc.example()[["Smoking", "Inflammation", "Cough"]])
    assert len(result.graph.edges) == 2
    assert not any(isinstance(patch, Polygon) for patch in result.plot().axes[0].patches)


def test_options_are_drawn():
    options = {"captions": {"a": "31%"}, "names": {"b": "OR"}, "shapes": {"a": "ellipse", "b": "diamond"}}
    picture = sc.plot_graph(sc.Graph("ab", ["ab"]), edge_labels={("a", "b"): "0.9"}, **options)
    assert {"a", "31%", "OR", "0.9"} <= svg_texts(picture.encoded("svg"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["graph", "ancestors"])
def test_names_stay_text(result, tmp_path, kind):
    result.plot(tmp_path / "a.svg", kind=kind)
    assert set(ODD) <= svg_texts((tmp_path / "a.svg").read_bytes())


@pytest.mark.parametrize(("suffix", "opening"), [("png", b"\x89PNG"), ("PDF", b"%PDF"), ("svg", b"<?xml")])
def test_file_formats(result, tmp_path, suffix, opening):
    for name in "ab":
        result.plot(tmp_path / f"{name}.{suffix}", kind="history")
    content = (tmp_path / f"a.{suffix}").read_bytes()
    assert content.startswith(opening) and content == (tmp_path / f"b.{suffix}").read_bytes()


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_report_is_whole_and_escaped(result, tmp_path):
    command = ["satcausal", "discover", "my data.csv", "--knowledge", "edge('$x$', '<b>x</b>')"]
    result.report(tmp_path / "a.html", command=command)
    page = Page((tmp_path / "a.html").read_text(encoding="utf-8"))
    assert not page.tags & {"b", "script", "link"} and set(ODD) <= set(page.texts)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert {"Graph", "Does A cause B?", "Overruled tests", "Data", "Assumptions", "Proof"} <= set(page.texts)
    assert "weight 0.1, overruled" in page.texts
    assert [shlex.split(text) for text in page.texts if text.startswith("satcausal ")] == [command]


def test_a_report_with_no_graph_shows_the_conflict(tmp_path):
    knowledge = ["edge(Smoking, Cough)", "edge(Cough, Smoking)"]
    sc.learn(sc.example(100), knowledge=knowledge).report(tmp_path / "a.html")
    page = Page((tmp_path / "a.html").read_text(encoding="utf-8"))
    assert "img" not in page.tags and "These cannot all hold:" in page.texts


def test_notebook_display(result):
    card = Page(result._repr_html_())
    assert "b" not in card.tags and set(ODD) <= svg_texts(base64.b64decode(card.links[0].partition(",")[2]))


def test_matplotlib_loads_late_and_keeps_its_settings():
    script = """
import sys, satcausal as sc, satcausal.cli.main
sc.Result, sc.load
assert "matplotlib" not in sys.modules
import matplotlib
before = dict(matplotlib.rcParams)
sc.plot_graph(sc.Graph("ab", ["ab"])).encoded("svg")
assert "matplotlib.pyplot" not in sys.modules and dict(matplotlib.rcParams) == before
"""
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | {"MPLBACKEND": "pdf"})


def test_the_labels_of_crossing_edges_do_not_overlap():
    edges = [(a, b) for a in "ab" for b in "cd"]
    drawing = Drawing(
        sc.Graph("abcd", edges),
        captions=dict.fromkeys("abcd", "a wide caption"),
        edge_labels=dict.fromkeys(edges, "100%"),
    )
    assert len(drawing.labels) == 4
    for (_, first), (_, second) in combinations(drawing.labels, 2):
        assert (np.abs(first - second) > (22, 9)).any()
