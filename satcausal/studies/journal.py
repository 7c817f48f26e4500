"""A study's finished runs: a file of JSON lines that only grows, and so survives a kill at any moment."""

import json
import mmap
import threading
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa
from pyarrow import json as arrow_json

from satcausal.errors import InputError

HEADER = json.dumps({"format": "satcausal runs", "format_version": 1}).encode() + b"\n"
PLACE = ["key", "seed", "repeat"]
_TYPES = {"key": pa.string(), "seed": pa.int64(), "repeat": pa.int64(), "status": pa.string()}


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

    def read(self, metrics: Sequence[str]) -> pd.DataFrame:
        numbers = dict.fromkeys(["seconds", "objective", *metrics], pa.float64())
        schema = pa.schema(_TYPES | numbers | {"message": pa.string()})
        options = arrow_json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore")
        try:
            rows = arrow_json.read_json(self.path, parse_options=options).slice(1).to_pandas()
        except pa.ArrowInvalid as error:
            raise InputError(
                f"{str(self.path)!r} is damaged ({error}). Delete that row or the file."
            ) from None
        return rows.drop_duplicates(PLACE)
