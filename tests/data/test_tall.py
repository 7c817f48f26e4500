"""A table that is worked through in pieces gives the answers of the whole, without copies of it."""

import tracemalloc

import numpy as np
import pytest

import satcausal as sc
from satcausal.evidence.reading.choice import read
from satcausal.evidence.reading.sample import Sample
from satcausal.regression import pieces


@pytest.mark.parametrize("model", ["cohort", "graded", "non-gaussian"])
@pytest.mark.parametrize("missing", [0, 0.1])
def test_pieces_give_the_reading_and_correlations_of_the_whole(model, missing, monkeypatch):
    data = sc.simulate(model, variables=8, rows=1500, gaps=missing, seed=1).data
    whole = read(sc.load_table(data))
    expected = Sample.of(whole)
    monkeypatch.setattr(pieces, "PIECE_CELLS", 2000)
    parted = read(sc.load_table(data))
    assert (parted.reading, parted.levels) == (whole.reading, whole.levels)
    np.testing.assert_array_equal(parted.values, whole.values)
    found = Sample.of(parted)
    assert found.moments.matrix == pytest.approx(expected.moments.matrix, abs=1e-9)
    assert found.typical_rows == pytest.approx(expected.typical_rows)


def test_reading_makes_one_copy_and_leaves_the_table_alone(monkeypatch):
    monkeypatch.setattr(pieces, "PIECE_CELLS", 20_000)
    table = sc.load_table(sc.simulate("cohort", variables=20, rows=40_000, seed=3).data)
    before = table.values.copy()
    read(table.with_rows(np.arange(500)))  # compiling allocates too
    tracemalloc.start()
    try:
        Sample.of(read(table))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 1.7 * before.nbytes
    np.testing.assert_array_equal(table.values, before)
