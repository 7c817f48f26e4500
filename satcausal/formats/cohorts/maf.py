"""Mutation Annotation Format: one line for each mutation found in a sample."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from satcausal.data.options import label, listed
from satcausal.errors import InputError, require_known
from satcausal.formats.cohorts.mutation_classes import changes_protein
from satcausal.formats.cohorts.part import Part, as_texts, column_named, plain, plain_titles

GENE, SAMPLE, KIND = "Hugo_Symbol", "Tumor_Sample_Barcode", "Variant_Classification"
_NO_GENE = ("unknown", "", ".", "-")
_UNSTATED = {"", "_", "__", "___", "unknown", "na"}  # as `plain` spells them, so with "." and "---"
# For each status column: the values that reject a call, and those that let it count.
_STATUSES = {
    "Mutation_Status": (
        {"germline", "wildtype", "none", "loh", "post_transcriptional_modification", "uncalled"},
        {"somatic", *_UNSTATED},
    ),
    "Validation_Status": (
        {"invalid", "wildtype", "redacted", "germline"},
        {"valid", "validated", "somatic", "untested", "inconclusive", *_UNSTATED},
    ),
}
# GDC's and TCGA's published calls keep these flags. Any other names a filter that the call failed.
_PASSED = {"pass", "panel_of_normals", "wga", "native_wga_mix", *_UNSTATED}
# Cell fractions come first, since they allow for copy number.
_FRACTION_TITLES = (
    r"(^|_)ccf(_hat)?$|cancer_cell_frac(tion)?$",
    r"vaf|^(i_)?(tumou?r_(f|af)|t_af|af)$|allele_freq",
)
_OTHER_TISSUE = re.compile(r"normal|norm_|^n_|rna|exac|gnomad")
LARGEST_FRACTION = 2  # estimated cell fractions can exceed 1, so only a larger value shows percentages
# A reason to leave calls out, a mask of those calls, and any values for the note to name.
Omission = tuple[str, pd.Series, pd.Series | None]


def is_maf(frame: pd.DataFrame) -> bool:
    return sum(column_named(frame, title) is not None for title in (GENE, SAMPLE, KIND)) > 1


def maf_part(
    frame: pd.DataFrame,
    sequenced: Sequence[str] = (),
    *,
    silent: bool = False,
    by_type: bool = False,
    clonality: bool | str = False,
) -> Part:
    """Read a MAF as one event for each gene or, `by_type`, for each gene and class of mutation.

    Samples with no counted mutation are kept, as are the `sequenced` samples that have no line at all.
    """
    frame = _without_repeated_headers(frame)
    if frame.empty:
        raise InputError("The MAF lists no mutation. Check that the file is whole.")
    genes, samples, kinds = (_texts(frame, title) for title in (GENE, SAMPLE, KIND))
    counted, notes = pd.Series(True, genes.index), list(_unknown_statuses(frame))
    rejections = list(_rejections(frame))
    for reason, excluded, values in (*rejections, *_exclusions(genes, kinds, silent)):
        if (found := excluded & counted).any():
            named = "" if values is None else f" ({listed(values[found].value_counts().index)})"
            notes.append(f"{reason} left out: {found.sum():,}{named}.")
        counted &= ~excluded
    if not counted.any():
        raise InputError(
            " ".join(["The MAF has no mutation that counts.", *notes])
            + " To count every class, pass silent=True. To count rejected calls, remove that column."
        )
    events = genes + ":" + kinds if by_type else genes
    sample_names = pd.Index(sorted({*samples.unique(), *sequenced}))
    rows = sample_names.get_indexer(samples)
    if sequenced:
        notes.append(f"The MAF lists {len(set(sequenced)):,} samples as sequenced.")
    columns, names = pd.factorize(events[counted])
    values = np.zeros((len(sample_names), len(names)), dtype=bool)
    values[rows[counted], columns] = True
    mutations = pd.DataFrame({"event": events.where(counted), "fraction": np.nan})
    if clonality:
        mutations["fraction"], source = fractions_of(frame, clonality)
        notes.append(f"Clonality is read from {source}.")
    accepted = ~np.any([rejected for _, rejected, _ in rejections], axis=0)
    return Part(
        pd.DataFrame(values, sample_names, names),
        assay="mutations",
        altered_only=not sequenced,
        notes=notes,
        left_out=sorted(set(events[~counted]).difference(names)),
        mutations=mutations.set_index(samples)[accepted],
    )


def _texts(frame: pd.DataFrame, title: str) -> pd.Series:
    """A required column of the MAF, as text."""
    column = column_named(frame, title)
    if column is None:
        raise InputError(f"The MAF has no column {title}. It needs {listed([GENE, SAMPLE, KIND])}.")
    if title == SAMPLE and column.hasnans:
        raise InputError(f"Mutation {column.isna().argmax() + 1} of the MAF has no {title}. Fill it in.")
    if title == SAMPLE and pd.api.types.is_float_dtype(column) and (column % 1).any():
        raise InputError(
            f"The MAF's {SAMPLE} holds decimal numbers, so samples such as 1.1 and 1.10 would be merged. "
            "Put a letter before them."
        )
    return as_texts(column)


def _without_repeated_headers(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop the header lines inside MAFs that were concatenated. They must agree with the first header."""
    kinds = _texts(frame, KIND)
    odd = frame[kinds.isin([kind for kind in kinds.unique() if changes_protein(kind) is None]).to_numpy()]
    odd = odd[odd.isin([SAMPLE, SAMPLE.lower(), SAMPLE.upper()]).any(axis=1)]
    for title in (GENE, SAMPLE, KIND, *_STATUSES, "FILTER"):
        column = column_named(odd, title)
        if column is not None and any(plain(cell).lstrip("\ufeff") != plain(title) for cell in column):
            raise InputError(
                f"The MAF joins files that have {title} in different places. Give them as separate inputs."
            )
    return frame.drop(odd.index)


def _rejections(frame: pd.DataFrame) -> Iterator[Omission]:
    """The calls that are not somatic mutations at all."""
    for title, (rejecting, _) in _STATUSES.items():
        values = _optional(frame, title)
        yield f"Calls rejected by {title}", _among(values, rejecting), values
    flags = _optional(frame, "FILTER")
    failing = [cell for cell in flags.unique() if not {*map(plain, re.split("[;,]", cell))} <= _PASSED]
    validated = _among(_optional(frame, "Validation_Status"), {"valid", "validated"})
    yield "Calls that failed a FILTER", flags.isin(failing) & ~validated, flags


def _exclusions(genes: pd.Series, kinds: pd.Series, silent: bool) -> Iterator[Omission]:
    """The mutations that do not count as events. They still count towards a sample's burden."""
    if not silent:
        coding = {kind: changes_protein(kind) for kind in kinds.unique()}
        quiet, unknown = (kinds.isin([k for k in coding if coding[k] is sort]) for sort in (False, None))
        yield "Silent and non-coding mutations", quiet, None
        yield f"Mutations of an unknown {KIND}", unknown, kinds
    yield "Mutations outside any gene", genes.str.casefold().isin(_NO_GENE), None


def _unknown_statuses(frame: pd.DataFrame) -> Iterator[str]:
    """Notes on the status values that are not recognised."""
    for title, (rejecting, accepting) in _STATUSES.items():
        values = _optional(frame, title)
        if len(unknown := values[~_among(values, rejecting | accepting)].unique()):
            yield f"Calls count although their {title} is unknown: {listed(unknown)}."


def _optional(frame: pd.DataFrame, title: str) -> pd.Series:
    """A column as text, which is all empty if the MAF lacks it."""
    column = column_named(frame, title)
    return pd.Series("", range(len(frame)), dtype=object) if column is None else as_texts(column)


def _among(values: pd.Series, wanted: set[str]) -> pd.Series:
    return values.isin([value for value in values.unique() if plain(value) in wanted])


def _numbers(column: pd.Series) -> NDArray[np.float64]:
    return pd.to_numeric(as_texts(column).str.removesuffix("%"), errors="coerce").to_numpy(dtype=float)


def _shares(column: pd.Series) -> tuple[NDArray[np.float64], str]:
    """A column of fractions or percentages as fractions, and its title."""
    numbers = _numbers(column)
    return numbers / (100 if (numbers > LARGEST_FRACTION).any() else 1), repr(label(column.name))


def fractions_of(maf: pd.DataFrame, wanted: bool | str) -> tuple[NDArray[np.float64], str]:
    """Each call's allele or cell fraction, or NaN, and the titles of the columns that were used."""
    if isinstance(wanted, str):
        titles = [label(name) for name in maf.columns]
        require_known("column of the MAF", wanted, titles)
        return _shares(maf.iloc[:, titles.index(wanted)])
    for pattern in _FRACTION_TITLES:
        for at, title in enumerate(plain_titles(maf)):
            if re.search(pattern, title) and not _OTHER_TISSUE.search(title):
                found = _shares(maf.iloc[:, at])
                if not np.isnan(found[0]).all():
                    return found
    altered, reference, depth = (
        column_named(maf, f"t_{part}") for part in ("alt_count", "ref_count", "depth")
    )
    rest = depth if reference is None else reference
    if altered is None or rest is None:
        raise InputError(
            "The MAF has no cell fractions, allele frequencies or read counts (t_alt_count with t_ref_count "
            "or t_depth). Name their column, as in clonality='VAF', or leave clonality out."
        )
    reads = _numbers(rest) + (0 if reference is None else _numbers(altered))
    return _numbers(altered) / np.where(reads > 0, reads, np.nan), f"{altered.name!r} and {rest.name!r}"
