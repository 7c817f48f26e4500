"""cBioPortal's gene panels, which say which genes were sequenced in which samples."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from satcausal.data.events import Events, gene_of
from satcausal.data.options import listed
from satcausal.errors import InputError
from satcausal.formats.cohorts.part import as_texts, column_named
from satcausal.formats.cohorts.samples import matching_length, shortened
from satcausal.formats.tables.loading import BINARY_SUFFIXES, read_frame
from satcausal.formats.text import open_text

# The matrix has a column for each assay.
_MUTATIONS, _COPY_NUMBERS = ("mutations", "mutations_extended"), ("cna", "gistic")
_ALL_GENES = re.compile(r"|n/?a|w[egx]s|wxs/wgs|whole.*", re.IGNORECASE)
_BESIDE = ("data_gene_panel*", "data_gene_matrix*", "gene_panels/*")  # where cBioPortal's studies keep them
_FIELD = re.compile(r'[ "]*(stable_id|gene_list)\s*:(.*)')
PANEL_LINES = 20  # a panel's file has only a few lines, so a large table need not be read further


def _panel_in(source: Any) -> tuple[str, frozenset[str]] | None:
    """The name and the genes of a panel, or None if the source is not a panel's file."""
    if not isinstance(source, str | os.PathLike) or Path(source).suffix.lower() in BINARY_SUFFIXES:
        return None
    with open_text(source, "latin-1") as stream:  # names are ASCII, and this decodes any other text
        lines = (_FIELD.match(line.removeprefix("ï»¿")) for line in islice(stream, PANEL_LINES))
        fields = {found[1]: re.findall(r'[^\s,;"]+', found[2]) for found in lines if found}
    if fields.get("stable_id") and fields.get("gene_list"):
        return fields["stable_id"][0], frozenset(fields["gene_list"])
    return None


@dataclass
class Panels:
    """The gene panels of a study, and the matrices that say which panel each sample was sequenced on."""

    genes: dict[str, frozenset[str]] = field(default_factory=dict)  # by panel
    matrices: list[pd.DataFrame] = field(default_factory=list)  # indexed by sample

    def take_panel(self, source: Any) -> bool:
        """Keep the source if it is a panel's file."""
        if panel := _panel_in(source):
            self.genes.setdefault(*panel)
        return panel is not None

    def take_matrix(self, frame: Any) -> bool:
        """Keep the table if it names the samples' panels."""
        if not isinstance(frame, pd.DataFrame) or (samples := column_named(frame, "sample_id")) is None:
            return False
        assay = column_named(frame, *_MUTATIONS, *_COPY_NUMBERS)
        if assay is None or not (assay.isna().all() or as_texts(assay).str.contains("[A-Za-z]").any()):
            return False
        self.matrices.append(frame.set_axis(as_texts(samples)))
        return True

    def look_beside(self, paths: Sequence[Any]) -> None:
        """Load any panel files in the folders of these paths, where cBioPortal's studies keep them."""
        wants_matrix = not self.matrices
        for folder in dict.fromkeys(Path(path).expanduser().parent for path in paths):
            for file in sorted(
                file for pattern in _BESIDE for file in folder.glob(pattern) if file.is_file()
            ):
                if not self.take_panel(file) and wants_matrix and "matrix" in file.name:
                    frame = read_frame(file, header=True, text=True)
                    if not self.take_matrix(frame) and column_named(frame, "sample_id") is None:
                        raise InputError(
                            f"The panel matrix {os.fspath(file)!r} has no column SAMPLE_ID. Correct it, or "
                            "move it out of that folder."
                        )

    def _of_samples(self, samples: Sequence[str], titles: Sequence[str]) -> list[str]:
        """Each sample's panel in one assay; empty where all genes were sequenced."""
        panel_of: dict[str, str] = {}
        for matrix in self.matrices:
            if (column := column_named(matrix, *titles)) is not None:
                panel_of |= dict(zip(matrix.index, as_texts(column), strict=True))
        length = matching_length([samples, list(panel_of)])
        panel_of = {shortened(sample, length): panel for sample, panel in panel_of.items()}
        panels = [panel_of.get(shortened(sample, length), "") for sample in samples]
        return ["" if panel not in self.genes and _ALL_GENES.fullmatch(panel) else panel for panel in panels]

    def _coverage(self, events: Events) -> tuple[NDArray[np.intp], NDArray[np.bool_]]:
        """Group the samples by their panels. Return each sample's group, and the events that each covers."""
        is_copy_number = np.array([name.endswith((":Amp", ":Del")) for name in events.names], dtype=bool)
        assays = [
            (self._of_samples(events.samples, titles), own)
            for titles, own in ((_MUTATIONS, ~is_copy_number), (_COPY_NUMBERS, is_copy_number))
            if own.any()
        ]
        groups, combinations = pd.MultiIndex.from_arrays([panels for panels, _ in assays]).factorize()
        covered = np.ones((len(combinations), len(events.names)), dtype=bool)
        for at, (panels, own) in enumerate(assays):
            if len(used := set(panels)) == 1:  # with a single panel, no gene is covered in only some samples
                continue
            if unknown := sorted(used - {""} - self.genes.keys()):
                raise InputError(
                    f"The samples were sequenced on different panels, and the genes of {listed(unknown)} are "
                    "unknown. Put cBioPortal's data_gene_panel_*.txt of each beside the data, or list the "
                    "samples of one panel in samples."
                )
            for group, combination in enumerate(combinations):
                if panel := combination[at]:
                    covered[group, own] = [
                        gene_of(name) in self.genes[panel] for name in compress(events.names, own)
                    ]
        return groups, covered

    def sequenced(self, events: Events, wanted: Sequence[str] | None) -> Events:
        """Restrict the cohort so that every event was sequenced in every sample.

        If events are `wanted`, the samples that cover them are kept. Otherwise the most alterations are kept.
        """
        if not self.matrices or not events.names:
            return events
        groups, covered = self._coverage(events)
        if wanted is None:
            chosen = _richest(covered, pd.DataFrame(events.values).groupby(groups).sum().to_numpy())
        else:
            chosen = np.asarray(covered[:, np.isin(events.names, wanted)].all(axis=1))
        rows, columns = chosen[groups], np.asarray(covered[chosen].all(axis=0))
        if rows.sum() < 2 or not columns.any():
            raise InputError(
                "Fewer than two samples were sequenced for all these genes. Name those of one panel."
            )
        return _restricted(events, rows, columns)


def _richest(covered: NDArray[np.bool_], counts: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Choose the groups whose shared genes hold the most alterations, by greedy backward elimination."""

    def alterations(chosen: NDArray[np.bool_]) -> int:
        return counts[chosen].sum(axis=0)[covered[chosen].all(axis=0)].sum()

    groups, steps = np.arange(len(covered)), [np.ones(len(covered), dtype=bool)]
    while steps[-1].sum() > 1:
        steps.append(max((steps[-1] & (groups != left) for left in groups[steps[-1]]), key=alterations))
    return max(steps, key=alterations)


def _restricted(events: Events, rows: NDArray[np.bool_], columns: NDArray[np.bool_]) -> Events:
    """The cohort with only these samples and events, and notes on what was left out."""
    samples, lost = tuple(compress(events.samples, rows)), tuple(compress(events.names, ~columns))
    notes = list(events.notes)
    if not rows.all():
        notes.append(f"Samples left out, as their gene panel lacks some of the events: {(~rows).sum():,}.")
    if lost:
        notes.append(
            f"Events left out, as some samples' gene panels lack them: {listed(lost)}. "
            "Name them in columns to use the samples that were sequenced for them."
        )
    kept = Events.of(compress(events.names, columns), samples, events.values[np.ix_(rows, columns)], notes)
    fractions = events.fractions
    return replace(
        kept,
        left_out=(*events.left_out, *lost),
        burden=None if events.burden is None else events.burden[rows],
        fractions=None if fractions is None else fractions[fractions.index.isin(samples, level=0)],
    )
