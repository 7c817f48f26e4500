"""Joins several inputs into one cohort: batches of samples are stacked, and assays are matched by sample."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from satcausal.data.events import MOST_INCOMPLETE, Events
from satcausal.data.options import listed
from satcausal.errors import InputError
from satcausal.formats.cohorts.part import Part
from satcausal.formats.cohorts.samples import LEVELS, PATIENT, TUMOUR, matching_length, shortened


def cohort_of(parts: Sequence[Part], samples: list[str] | None) -> Events:
    """Join the inputs, keeping the samples that are in `samples` and in every complete table.

    A MAF is not complete: a sample that it omits is kept, with no mutation.
    """
    whole = _joined(_batches_stacked(_matched(parts)))
    if samples is not None:
        everyone = Part(pd.DataFrame(index=pd.Index(samples), dtype=bool), assay=None)
        whole = _joined(_matched([whole, everyone]))
    notes = list(dict.fromkeys(whole.notes))
    if whole.altered_only:
        notes.append(
            "A list of alterations omits samples with none. List the cohort in samples to count them."
        )
    calls = _without_incomplete_events(whole, notes)
    left_out = sorted({*whole.left_out, *whole.calls.columns}.difference(calls.columns))
    events = replace(Events.of(calls.columns, calls.index, calls.to_numpy(), notes), left_out=tuple(left_out))
    return events if whole.mutations is None else _with_mutations(events, whole.mutations)


def _with_mutations(events: Events, mutations: pd.DataFrame) -> Events:
    """Add burden and allele fractions from a MAF.

    Burden counts only mutations, since one copy-number change spans many genes and would swamp them.
    """
    counts = mutations.index.value_counts().reindex(list(events.samples), fill_value=0).to_numpy()
    measured = mutations.dropna().rename_axis("sample")
    fractions = measured.groupby(["sample", "event"])["fraction"].max() if len(measured) else None
    return replace(events, burden=counts, fractions=fractions)


def _matched(parts: Sequence[Part]) -> list[Part]:
    """Cut TCGA barcodes to the level that the inputs share, since their endings differ between assays."""
    for part in parts:
        for name in part.calls.index[part.calls.index.duplicated()]:
            raise InputError(f"The sample {name!r} is listed twice. Keep one of the two.")
    length = matching_length([part.calls.index for part in parts])
    if length is None:
        return list(parts)
    keys = [part.calls.index.map(lambda name: shortened(name, length)) for part in parts]
    if length == PATIENT:
        _require_one_sample_each(parts, keys)
    note = f"TCGA barcodes are matched by {LEVELS[length]}."
    return [
        replace(
            part,
            calls=part.calls.groupby(own).any(),
            missing=_over(part.missing, part.calls.index).groupby(own).all(),
            notes=(*part.notes, note),
            mutations=None
            if part.mutations is None
            else part.mutations.rename(dict(zip(part.calls.index, own, strict=True))),
        )
        for part, own in zip(parts, keys, strict=True)
    ]


def _require_one_sample_each(parts: Sequence[Part], patients: Sequence[pd.Index]) -> None:
    """Aliquots of one sample may be merged, but not a primary tumour with its metastasis."""
    full = [own for part, own in zip(parts, patients, strict=True) if not part.altered_only]
    for part in parts:
        first_of: dict[str, str] = {}
        for sample in (shortened(name, TUMOUR) for name in part.calls.index):
            patient = shortened(sample, PATIENT)
            if first_of.setdefault(patient, sample) != sample and all(patient in own for own in full):
                raise InputError(
                    f"The patient {patient!r} has the samples {first_of[patient]!r} and {sample!r}, and "
                    "another input names only patients. Keep one sample of each, or name samples throughout."
                )


def _batches_stacked(parts: Sequence[Part]) -> list[Part]:
    """Stack the inputs that are batches of one assay, leaving one part for each assay."""
    assays: list[list[Part]] = []
    for part in parts:
        own = next((batches for batches in assays if all(_stacks(part, each) for each in batches)), None)
        if own is None:
            assays.append([part])
        else:
            own.append(part)
    return [_stacked(batches) if batches[1:] else batches[0] for batches in assays]


def _stacks(part: Part, other: Part) -> bool:
    """Whether two parts are batches of one assay."""
    is_list = part.altered_only or part.mutations is not None  # lists of alterations may share samples
    apart = is_list or part.calls.index.intersection(other.calls.index).empty
    return part.assay == other.assay and apart


def _stacked(batches: Sequence[Part]) -> Part:
    def stack(frames: list[pd.DataFrame]) -> pd.DataFrame:
        names = list(dict.fromkeys(name for frame in frames for name in frame.columns))
        rows = pd.concat([frame.reindex(columns=names, fill_value=False) for frame in frames])
        return rows.groupby(level=0).any() if rows.index.has_duplicates else rows

    calls, missing = stack([each.calls for each in batches]), stack([each.missing for each in batches])
    return _combined(batches, calls, missing)


def _joined(parts: Sequence[Part]) -> Part:
    """Put different assays side by side, over the samples that they share."""
    if len(parts) == 1:
        return parts[0]
    lists = [set(part.calls.index) for part in parts]
    if not set.intersection(*lists):
        examples = " and ".join(repr(min(names)) for names in lists if names)
        raise InputError(f"The inputs and the sample list share no sample. They have names like {examples}.")
    everyone = set().union(*lists)
    kept = everyone.intersection(
        *(own for own, part in zip(lists, parts, strict=True) if not part.altered_only)
    )
    samples = pd.Index(sorted(kept))
    calls = pd.concat([_over(part.calls, samples) for part in parts], axis=1)
    if calls.columns.has_duplicates:
        twice = listed(calls.columns[calls.columns.duplicated()])
        raise InputError(f"Several inputs have the events {twice}. Rename them, or merge those inputs first.")
    whole = _combined(parts, calls, pd.concat([_over(part.missing, samples) for part in parts], axis=1))
    if lost := sorted(everyone - kept):
        note = (
            f"Samples left out for being absent from a table or the list: {len(lost):,} ({listed(lost, 3)})."
        )
        return replace(whole, notes=(*whole.notes, note))
    return whole


def _over(frame: pd.DataFrame, samples: pd.Index) -> pd.DataFrame:
    return frame.reindex(samples, fill_value=False)


def _combined(parts: Sequence[Part], calls: pd.DataFrame, missing: pd.DataFrame) -> Part:
    """A part with these calls, and with the notes and mutations of all the parts."""
    mutations = [part.mutations for part in parts if part.mutations is not None]
    return Part(
        calls,
        parts[0].assay,
        altered_only=all(part.altered_only for part in parts),
        notes=[note for part in parts for note in part.notes],
        left_out=[name for part in parts for name in part.left_out],
        missing=missing,
        mutations=pd.concat(mutations) if mutations else None,
    )


def _without_incomplete_events(whole: Part, notes: list[str]) -> pd.DataFrame:
    """The calls without the events that have many missing values. This appends to `notes`.

    A rare missing call counts as no alteration. Many would create false associations between the events that
    are missing in the same samples.
    """
    missing = whole.missing.loc[:, whole.missing.columns.isin(whole.calls.columns)].sum()
    many = missing > max(1, MOST_INCOMPLETE * len(whole.calls))
    if len(few := missing.index[~many & (missing > 0)]):
        notes.append(f"A missing copy-number call counts as no alteration, in {listed(few)}.")
    if not many.any():
        return whole.calls
    found = f"over a tenth of the samples have no call for {listed(missing.index[many])}"
    remedy = "To use them, list only the samples that have calls in samples."
    if many.sum() == whole.calls.shape[1]:
        raise InputError(f"No event is left, as {found}. {remedy}")
    notes.append(f"Some events are left out, as {found}. {remedy}")
    return whole.calls.drop(columns=missing.index[many])
