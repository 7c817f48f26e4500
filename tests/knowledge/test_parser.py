import random

import pytest

import satcausal as sc
from satcausal.knowledge.parser import as_formula, parse, parse_item
from satcausal.knowledge.statements import all_of, any_of

NAMES = [
    "a",
    "1",
    "1.50",
    "None",
    "not",
    "µ",
    "μ",
    "ﬁ",
    "p44/42",
    'a"b',
    "it's",
    "a\\d",
    "年齢",
    "#",
    " x",
    "a.b",
]


def random_formula(rng, depth):
    if depth == 0:
        a, b, c, d = rng.sample(NAMES, 4)
        atoms = [kind(a, b) for kind in (sc.edge, sc.adjacent, sc.confounded, sc.ancestor, sc.separated)]
        return rng.choice([*atoms, sc.separated(a, b, [c, d], [a]), all_of([]), any_of([])])
    parts = [random_formula(rng, rng.randrange(depth)) for _ in range(3)]
    return rng.choice([all_of(parts), any_of(parts), ~parts[0], sc.at_most(1, parts)])


def test_printed_formulas_parse_back():
    rng = random.Random(0)
    for _ in range(300):
        formula = random_formula(rng, 4)
        assert parse(str(formula)) == formula


@pytest.mark.parametrize(
    "name", ["1", "1.50", "1e3", "None", "True", "µ", "ﬁ", "年齢", "Sepal.Length", "edge"]
)
def test_bare_names_are_literal(name):
    assert parse(f"edge('é', {name})") == sc.edge("é", name)


def test_precedence_and_argument_forms():
    ab, bc = sc.edge("a", "b"), sc.edge("b", "c")
    assert parse(" not edge(a, b) or edge(b, c) and edge(a, b)\n") == ~ab | (bc & ab)
    assert (
        parse("separated(a, b, c)") == parse("separated(a,\n b, given={c})") == sc.separated("a", "b", ["c"])
    )


@pytest.mark.parametrize(
    "item",
    [
        sc.tiers(["a", "x y"], "c"),
        sc.order("a", "1"),
        sc.root("a"),
        sc.randomised("a"),
        sc.max_parents(1),
        sc.max_degree(2),
        sc.weighted(sc.max_edges(3), 0.5),
    ],
    ids=str,
)
def test_printed_items_parse_back(item):
    assert parse_item(f"{item}  # why") == (item, str(item))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ancester(a, b)", "Did you mean 'ancestor'"),
        ("edge(a, Raff)", "Did you mean 'Raf'"),
        ("separated(a, b, intervened=[z])", "Unknown variable 'z'"),
        ("edge(a, p44/42)", "quote it: 'p44/42'"),
        ("edge(a)", r"The form is edge\(a, b\)"),
        ("edge(a, b, Raf)", "The form is"),
        ("edge(a, b, a=b)", "The form is"),
        ("separated(a, b, gvien=[Raf])", "given="),
        ("edge(a, a)", "twice"),
        ("a -> b", "Cannot read"),
        ("", "Cannot read"),
        ("edge(a, b)\0", "Cannot read"),
        ("at_most(-1, [edge(a, b)])", "whole number"),
        ("not root(a)", "item of its own"),
        ("tiers([a, b])", "fewer than two"),
        ("order(a, b, a)", "more than once"),
        ("weighted(edge(a, b), 1)", "weight where none"),
        ("__import__('os').getcwd()", "not a statement"),
        (None, "not a statement"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(sc.InputError, match=message):
        as_formula(text, ["a", "b", "Raf"])


@pytest.mark.parametrize("depth", [150, 10_000])
@pytest.mark.parametrize(("before", "after"), [("not ", ""), ("not (", ")"), ("at_most(1, [", "])")])
def test_deep_nesting_is_refused(before, after, depth):
    with pytest.raises(sc.InputError, match="nested over 100 deep"):
        parse(before * depth + "edge(a, b)" + after * depth)


def test_a_long_flat_formula_is_read():
    assert len(parse(" or ".join(f"edge(a, v{i})" for i in range(10_000))).parts) == 10_000
