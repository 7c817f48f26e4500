"""Tables of events that have genes in rows and samples in columns."""

import re

import pandas as pd

from satcausal.data.events import gene_of
from satcausal.data.options import label, listed
from satcausal.errors import InputError
from satcausal.formats.cohorts.part import plain
from satcausal.formats.cohorts.samples import SAMPLE_TITLES, is_barcode

_GENE_TITLE = re.compile(
    r"(gene|hugo|hgnc|symbol|event|alteration|mutation|feature|lesion)s?(_?(name|symbol|id)s?)?"
)
# Nearly every cancer cohort has one of these, and no sample is named after one.
_COMMON_DRIVERS = re.compile(
    r"(TP53|[KNH]RAS|BRAF|PIK3CA|PTEN|APC|EGFR|ERBB2|MYC|CDKN2A|RB1|NF1|ARID1A|KMT2[CD]|SMAD4|FBXW7|CTNNB1|IDH[12]"
    r"|VHL|BRCA[12]|NOTCH1|DNMT3A|TET2|ASXL1|FLT3|NPM1|JAK2|RUNX1|SF3B1|TTN)(?![A-Z\d])",
    re.IGNORECASE,
)
_SYMBOL = re.compile(r"[A-Z][A-Za-z\d-]+")
_EVENT_STEMS = {
    "x",
    "v",
    "e",
    "g",
    "m",
    "gene",
    "event",
    "mut",
    "mutation",
    "var",
}  # as in the columns E1, E2


def by_gene(frame: pd.DataFrame) -> pd.DataFrame | None:
    """The table indexed by gene if its rows are genes, and otherwise None. An ambiguous one is refused."""
    if isinstance(frame.index, pd.RangeIndex) or pd.api.types.is_numeric_dtype(frame.index):
        at = next((at for at, name in enumerate(frame.columns) if _names_genes(frame, name)), 0)
        if frame.shape[1] < 2 or pd.api.types.is_numeric_dtype(frame.iloc[:, at]):
            return None
        others = [other for other in range(frame.shape[1]) if other != at]
        frame = frame.iloc[:, others].set_axis(pd.Index(frame.iloc[:, at]))
    title = plain(frame.index.name or "")
    rows, columns = ([label(name).strip() for name in axis] for axis in frame.axes)
    if len(set(rows)) < len(rows) / 2 or any(map(_COMMON_DRIVERS.match, columns)):
        return None
    if _GENE_TITLE.fullmatch(title) or any(map(_COMMON_DRIVERS.match, rows)) or all(map(is_barcode, columns)):
        return frame.set_axis(rows)
    stem = _numbered_stem(columns)
    like_genes = _numbered_stem(rows) is None and all(_SYMBOL.fullmatch(gene_of(name)) for name in rows)
    if title not in SAMPLE_TITLES and stem is not None and stem not in _EVENT_STEMS and like_genes:
        raise InputError(
            f"This table seems to have genes in rows ({listed(rows, 3)}) and samples in columns "
            f"({listed(columns, 3)}). Title the column of row names 'gene' if so, and 'sample' if not."
        )
    return None


def _names_genes(frame: pd.DataFrame, title: object) -> bool:
    """Whether a column lists genes, rather than being an event that happens to be titled "mutation"."""
    return (
        bool(_GENE_TITLE.fullmatch(plain(title))) and len(frame[[title]].drop_duplicates()) == len(frame) > 2
    )


def _numbered_stem(names: list[str]) -> str | None:
    """The names' common stem, if they differ in their digits alone, as S1 and S2 do."""
    stems = {re.sub(r"[\d_]", "", plain(name)) for name in names}
    return stems.pop() if len(stems) == 1 < len(names) else None
