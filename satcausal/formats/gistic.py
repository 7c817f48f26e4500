"""GISTIC copy-number calls: genes by samples from -2 to 2, or the `all_lesions` table of peaks."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from satcausal.data.events import Events
from satcausal.data.options import label
from satcausal.errors import InputError
from satcausal.formats.maf import column_named, plain_titles

_GENE_TITLES = ("hugo_symbol", "gene_symbol")
_ANNOTATIONS = {*_GENE_TITLES, "entrez_gene_id", "locus_id", "gene_id", "cytoband"}


def is_gistic(frame: pd.DataFrame) -> bool:
    return bool({*_GENE_TITLES, "amplitude_threshold"} & set(plain_titles(frame)))


def _calls(cells: pd.DataFrame, names: list[str]) -> NDArray[np.float64]:
    """Samples by genes or peaks."""
    calls = cells.apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
    for row, column in np.argwhere(~np.isin(calls, range(-2, 3)))[:1]:
        raise InputError(
            f"The GISTIC call of {names[row]!r} in {cells.columns[column]!r} is "
            f"{label(cells.iloc[row, column])!r}. Calls run from -2 to 2: use the thresholded file."
        )
    return calls.T


def gistic_events(frame: pd.DataFrame, *, low_level: bool = False) -> Events:
    """Events NAME:Amp and NAME:Del for calls of ±2, and with `low_level` also ±1. Unseen ones are dropped."""
    titles, least = plain_titles(frame), 1 if low_level else 2
    if "amplitude_threshold" in titles:
        names, cells, signs = _peaks(frame, titles.index("amplitude_threshold") + 1)
        calls = _calls(cells, names) * signs
    else:
        genes = frame.iloc[:, next(at for at, title in enumerate(titles) if title in _GENE_TITLES)]
        names = [label(gene).strip() for gene in genes]
        cells = frame.loc[:, [title not in _ANNOTATIONS for title in titles]]
        calls = _calls(cells, names)
        if not low_level and np.isin(calls, (0, 1)).all():
            raise InputError(
                "This table has genes in rows, like GISTIC's, but only 0 and 1. For a table of events, put "
                "the samples in rows. If the ones are copy-number gains, pass low_level=True."
            )
    events = [f"{name}:{kind}" for kind in ("Amp", "Del") for name in names]
    # A gene or a band that is listed twice is altered where either line says so.
    altered = pd.DataFrame(np.hstack([calls >= least, calls <= -least]).T, events).groupby(level=0).any()
    altered = altered[altered.any(axis=1)]
    if altered.empty:
        raise InputError("The GISTIC table has no alteration. To count calls of ±1, pass low_level=True.")
    note = f"Copy-number events are GISTIC calls of {'±1 or ' * low_level}±2."
    return Events.of(altered.index, map(label, cells.columns), altered.to_numpy().T, [note])


def _peaks(frame: pd.DataFrame, first_sample: int) -> tuple[list[str], pd.DataFrame, NDArray[np.int64]]:
    """The bands, calls and directions of the peaks. The table's second half repeats them as copy numbers."""
    peaks, bands = column_named(frame, "unique_name"), column_named(frame, "descriptor")
    if peaks is None or bands is None:
        raise InputError("A GISTIC all_lesions table needs the columns 'Unique Name' and 'Descriptor'.")
    peaks = peaks.astype(str).str.strip().str.casefold()
    called = ~peaks.str.endswith("cn values")
    signs = np.where(peaks[called].str.startswith("amp"), 1, -1)
    return [label(band).strip() for band in bands[called]], frame[called].iloc[:, first_sample:], signs
