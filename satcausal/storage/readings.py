"""Load how a saved result's table was read. Files of earlier releases hold only part of this."""

from collections.abc import Mapping
from typing import Any

from satcausal.evidence.reading.record import Column, Reading


def saved_reading(content: Mapping[str, Any]) -> Reading:
    """The reading of a result that had a table. Call this within `json_content`."""
    if "reading" in content:
        return Reading.from_dict(content["reading"])
    columns = {name: Column(str(kind)) for name, kind in content["types"].items()}
    profile = content.get("profile", {"columns": (), "rows": 0})  # version 1 has only the types
    for name, words, _, missing in profile["columns"]:
        scale = "ranks" if "ranks" in words else "log" if "logarithm" in words else "recorded"
        columns[name] = Column(columns[name].type, scale, int(missing), name in profile["constant"])
    return Reading(columns=columns, rows=int(profile["rows"]) or None)
