import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference results, which is not part of the project."""
    folder = Path(os.environ.get("SATCAUSAL_SHARED", Path(__file__).parents[2] / "shared"))
    if not (folder / "reference").is_dir():
        pytest.skip("the public data folder is absent; set SATCAUSAL_SHARED to its path")
    return folder
