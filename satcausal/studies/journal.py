"""A study's finished runs, in an append-only file of JSON lines that survives a kill at any moment."""

import json
import mmap
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import json as arrow_json

from satcausal.errors import InputError

HEADER = json.dumps({"format": "satcausal runs", "format_version": 1}).encode() + b"\n"
PLACE = ["key", "seed", "repeat"]
_TYPES = {"key": pa.string(), "seed": pa.int64(), "repeat": pa.int64(), "status": pa.string()}
# `measured` is the digest of the metrics that the row holds.
ANSWER = {
    "measured": pa.string(),
    "edges": pa.list_(pa.list_(pa.string())),
    "ancestry": pa.list_(pa.list_(pa.float64())),
}


def _kept_packed(kind: pa.DataType) -> pd.ArrowDtype | None:
    """Keep list columns in Arrow's form. As Python objects, a large study's graphs would fill the memory."""
    return pd.ArrowDtype(kind) if pa.types.is_list(kind) else None


class Journal:
    def __init__(self, path: Path) -> None:
        self.path, self._lock = path, threading.Lock()
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("a+b") as stream:
                if not stream.tell():
                    stream.write(HEADER)
                stream.seek(0)
                if stream.readline(len(HEADER)) != HEADER:
                    raise InputError(
                        f"{str(path)!r} is not a journal of this release. Choose another folder."
                    )
                with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
                    whole = content.rfind(b"\n") + 1
                stream.truncate(whole)  # a kill may have cut the last line short
        except OSError as error:
            raise InputError(
                f"Cannot write {str(path)!r}: {error.strerror}. Choose another folder."
            ) from None

    def add(self, rows: Sequence[bytes]) -> None:
        with self._lock, self.path.open("ab") as stream:
            stream.write(b"\n".join(rows) + b"\n")

    def read(self, metrics: Iterable[str]) -> pd.DataFrame:
        """Each run's last row. A run has several if it was judged again."""
        numbers = dict.fromkeys(["seconds", "objective", *metrics], pa.float64())
        schema = pa.schema(_TYPES | numbers | {"message": pa.string()} | ANSWER)
        options = arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
        try:
            rows = arrow_json.read_json(self.path, parse_options=options).slice(1)
        except pa.ArrowInvalid as error:
            raise InputError(
                f"{str(self.path)!r} is damaged ({error}). Delete that row or the file."
            ) from None
        return rows.to_pandas(types_mapper=_kept_packed).drop_duplicates(PLACE, keep="last")
