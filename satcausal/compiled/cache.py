"""numba's cache on disk, made safe against full disks, damaged files and processes that share it.

Like `pipeline`, this leans on numba's internals, and serves only the versions that it was checked with.
"""

import glob
from pathlib import Path
from typing import Any
from uuid import uuid4

from numba.core.caching import FunctionCache, IndexDataCacheFile


class _Files(IndexDataCacheFile):
    """An index, and a file of code for each signature."""

    def __init__(self, folder: str, name: str, source_stamp: Any, stamp: str) -> None:
        super().__init__(folder, name, source_stamp)
        self._folder, self._name = Path(folder), name
        self._version += stamp  # compared first, before a stale index can name a class that has since moved

    def _data_name(self, number: int) -> str:
        """Name each file at random.

        With numba's numbering, a failed write leaves the index naming older code.
        """
        return f"{self._name}.{uuid4().hex[:12]}.nbc"

    def _load_index(self) -> dict[Any, str]:
        try:
            return super()._load_index()
        except Exception:  # damaged bytes can make pickle raise anything
            return {}

    def load(self, key: Any) -> Any:
        try:
            return super().load(key)
        except Exception:
            return None

    def save(self, key: Any, data: Any) -> None:
        if not self._load_index():  # whatever lies there is from another version
            for stale in self._folder.glob(f"{glob.escape(self._name)}.*.nbc"):
                stale.unlink(missing_ok=True)
        super().save(key, data)


class StampedCache(FunctionCache):
    """A cache whose code is loaded only if it was saved with the same `stamp`."""

    def __init__(self, function: Any, stamp: str) -> None:
        super().__init__(function)
        name, source_stamp = self._impl.filename_base, self._impl.locator.get_source_stamp()
        self._cache_file = _Files(self.cache_path, name, source_stamp, stamp)
