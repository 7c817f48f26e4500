"""Describe a table that a method takes as it was recorded. The default's `Reading` starts from this too."""

import numpy as np

from satcausal.data.table import Table
from satcausal.evidence.reading.record import Column, Reading


def as_recorded(loaded: Table, used: Table, scale: str = "recorded") -> Reading:
    """Describe the table that a method `used`, whose types and rows may differ from those `loaded`.

    A method that puts every column on another `scale` names it.
    """
    counts = dict(zip(loaded.names, _missing_counts(loaded), strict=True))
    logged = {loaded.names[at] for at in loaded.continuous if loaded.options.get("transform")}
    columns = {
        name: Column(
            kind,
            "log" if name in logged and scale == "recorded" else scale,
            counts[name],
            at in used.constant,
        )
        for at, (name, kind) in enumerate(used.types.items())
    }
    missing = None
    if any(counts.values()):
        missing = "testwise" if any(_missing_counts(used)) else "complete"
    elif loaded.options.get("missing") == "complete":
        missing = "complete"
    serial = "ignored" if used.serial else "thinned" if loaded.serial and loaded.subjects is None else None
    return Reading(
        columns=columns,
        source="covariance" if loaded.values is None else "table",
        automatic=False,
        rows=loaded.rows,
        rows_used=used.rows,
        missing=missing,
        serial=serial,
        lags=loaded.options.get("lags"),
        trends=str(loaded.time_terms) or None,
        subjects=0 if loaded.subjects is None else int(loaded.subjects.max()) + 1,
        environments=len(loaded.environments),
    )


def _missing_counts(table: Table) -> list[int]:
    if table.values is None or not np.isnan(table.values.min()):
        return [0] * len(table.names)
    return list(np.isnan(table.values).sum(axis=0).tolist())
