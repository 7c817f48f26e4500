"""The same table gives the same answer, however its rows, names, labels and units are arranged."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import satcausal as sc
from satcausal.evidence.reading.choice import read

METHODS = {"learn": sc.learn, "discover": sc.discover, "pc": sc.pc}


def mixed(rng, rows=400):
    """Its links are weak, so that a small change in the evidence shows."""
    kind, noise = rng.choice(4, rows, p=[0.4, 0.3, 0.2, 0.1]), rng.normal(size=(4, rows))
    a = 0.5 * (kind == 1) + noise[0]
    b = 0.3 * a + noise[1]
    frame = {"kind": np.array(list("pqrs"))[kind], "a": a, "b": np.exp(b)}
    frame |= {"flag": np.where(0.5 * b + noise[2] > 0, "p", "q"), "rating": (0.4 * a + noise[3]).round()}
    return pd.DataFrame(frame).assign(rating=lambda own: own.rating.clip(-2, 2) + 3)


def categories(rng, rows=400):
    columns = [rng.integers(0, 3, rows)]
    for _ in range(4):
        columns.append(np.where(rng.random(rows) < 0.3, columns[-1], rng.integers(0, 3, rows)))
    return pd.DataFrame(np.array(list("pqr"))[np.array(columns).T], columns=list("abcde"))


def curved(rng, rows=400):
    a, b, c, d = rng.normal(size=(4, rows))
    return pd.DataFrame({"a": a, "b": 0.5 * a**2 + b, "c": 0.2 * b + c, "d": 0.3 * a * c + d})


def with_missing(make, rng):
    frame = make(rng)
    return frame.mask(rng.random(frame.shape) < 0.1)


TABLES = {
    "mixed": partial(with_missing, mixed),
    "categories": partial(with_missing, categories),
    "curved": curved,
}


def relabelled(frame, _rng):
    return frame.replace({"p": "z", "q": "k", "r": "m", "s": "b"})


def in_other_units(frame, rng):
    numbers = frame.select_dtypes("number")
    return frame.assign(**(numbers * 10.0 ** rng.integers(-3, 4, numbers.shape[1])))


def renamed(frame, _rng):
    """The names sort the other way, and end in the former ones."""
    return frame.rename(columns=lambda name: f"{999 - ord(name[0])}:{name}")


CHANGES = {
    "shuffled": lambda frame, rng: frame.sample(frac=1, random_state=rng),
    "sorted": lambda frame, rng: frame.sort_values(list(rng.choice(frame.columns, 2, replace=False))),
    "columns reversed": lambda frame, _: frame[frame.columns[::-1]],
    "renamed": renamed,
    "relabelled": relabelled,
    "other units": in_other_units,
    "a constant added": lambda frame, _: frame.assign(constant=1),
}


def answer(result):
    """The summary's edges by their former names, each with its marks."""
    plain = {name: name.rpartition(":")[2] for name in result.summary.nodes}
    return {
        frozenset([(plain[a], kind[0].replace("<", ">")), (plain[b], kind[-1])])
        for a, b, kind in result.summary.edges
    }


def links(result):
    return {frozenset(edge[:2]) for edge in result.summary.edges}


@cache
def original(method, table):
    frame = TABLES[table](np.random.default_rng(1))
    return frame, METHODS[method](frame)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("method", METHODS)
def test_an_arrangement_changes_nothing(method, table, change, rng):
    frame, expected = original(method, table)
    result = METHODS[method](CHANGES[change](frame, rng))
    assert answer(expected) and answer(result) == answer(expected)
    if change not in ("other units", "a constant added") and method != "pc":
        assert result.objective == pytest.approx(expected.objective)


@pytest.mark.parametrize("method", METHODS)
def test_frequency_gives_the_answer_of_the_expanded_rows(method):
    frame, expected = original(method, "categories")
    counted = frame.value_counts(dropna=False).reset_index(name="n")
    assert answer(METHODS[method](counted, frequency="n")) == answer(expected)


@pytest.mark.parametrize("table", TABLES)
def test_noise_or_an_empty_cell_changes_no_choice(table, rng):
    frame, expected = original("learn", table)
    emptied = frame.copy()
    emptied.iloc[frame.a.first_valid_index(), frame.columns.get_loc("a")] = np.nan
    for other in frame.assign(noise=rng.normal(size=len(frame))), emptied:
        result = sc.learn(other)
        assert result.types.items() >= expected.types.items()
        assert result.reading.categories == expected.reading.categories
        assert len(links(result) ^ links(expected)) <= 1


def test_the_cost_of_a_link_is_smooth_in_the_rows(rng):
    values = rng.normal(size=(401, 50))
    assert read(sc.load_table(values[:400])).level == pytest.approx(
        read(sc.load_table(values)).level, rel=0.3
    )


def events(rng, rows=120):
    """Three of the events are equally common, so only their names or places could rank them."""
    a = rng.permutation(np.arange(rows) < 70)
    b, c, d = (np.isin(np.arange(rows), rng.choice(np.flatnonzero(a), 35, replace=False)) for _ in "bcd")
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "e": b & (rng.random(rows) < 0.6)})
    return (frame ^ (rng.random(frame.shape) < 0.02)).astype(int)


@pytest.mark.parametrize("change", ["shuffled", "sorted", "columns reversed", "renamed"])
@pytest.mark.parametrize("seed", range(2))
def test_an_arrangement_of_events_changes_nothing(seed, change, rng):
    frame = events(np.random.default_rng(seed))
    expected, result = sc.sbcn(frame), sc.sbcn(CHANGES[change](frame, rng))
    assert answer(expected) and answer(result) == answer(expected)
    assert result.objective == pytest.approx(expected.objective)


@pytest.mark.parametrize("seed", range(5))
def test_no_sort_makes_a_series(seed):
    rng = np.random.default_rng(seed)
    for table in TABLES.values():
        frame = table(rng)
        for count in 1, 2, 3:
            by = list(rng.choice(frame.columns, count, replace=False))
            rows = frame.sort_values(by, ascending=list(rng.random(count) < 0.5))
            assert not sc.load_table(rows).serial
            assert not sc.load_table(rows, exclude=by[:1]).serial


def test_blocks_and_designs_are_no_series(rng):
    block = np.repeat(rng.normal(size=(8, 4)), 100, axis=0)
    assert not sc.load_table(block + rng.normal(size=block.shape)).serial
    dose = np.tile(np.arange(4), 100)
    design = {"dose": dose, "y": dose + rng.normal(size=400), "z": dose + rng.normal(size=400)}
    assert links(sc.learn(design)) == {frozenset(["dose", "y"]), frozenset(["dose", "z"])}


@pytest.mark.parametrize(
    "drift",
    [
        lambda rng: np.linspace(0, 3, 500)[:, None],
        lambda rng: 1.5 * np.sin(np.arange(500) * np.pi / 26)[:, None],
        lambda rng: 0.2 * rng.normal(size=(500, 5)).cumsum(axis=0),
    ],
)
def test_rows_that_could_be_either_are_refused_with_both_options(drift, rng):
    values = drift(rng) + rng.normal(size=(500, 5))
    with pytest.raises(sc.InputError, match=r"lags=1.*lags=0"):
        sc.learn(values)
    assert sc.load_table(values, lags=0).rows == sc.load_table(values, lags=1).rows + 1


def test_a_series_with_missing_values_is_still_a_series(rng):
    values = signal.lfilter([1], [1, -0.9], rng.normal(size=(500, 5)), axis=0)
    result = sc.learn(np.where(rng.random(values.shape) < 0.2, np.nan, values))
    assert result.reading.serial == "discounted" and not links(result)


@pytest.mark.parametrize("name", ["whole/rotterdam", "rotterdam", "flchain", "doctorvisits", "penguins"])
def test_public_tables_are_read_as_when_shuffled(name, shared):
    frame = sc.read_table(shared / f"data/cohorts/{name}.csv.gz")
    given, shuffled = (read(sc.load_table(rows)) for rows in (frame, frame.sample(frac=1, random_state=0)))
    assert given.reading == shuffled.reading
    np.testing.assert_allclose(given.values, shuffled.values, atol=1e-9)


def test_equally_common_events_are_ranked_by_their_values(shared):
    frame = sc.read_table(shared / "data/cancer/evam_col_mss.csv").iloc[:, 1:]
    other = frame.set_axis([f"{999 - sorted(frame).index(name)}:{name}" for name in frame], axis=1)
    assert answer(sc.sbcn(other)) == answer(sc.sbcn(frame))
