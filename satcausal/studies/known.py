"""Folders of tables whose true graph is known, with the graphs that other programs found for them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from satcausal.errors import InputError
from satcausal.formats.tables.loading import read_frame
from satcausal.formats.text import read_text
from satcausal.graphs.graph import Graph
from satcausal.storage.graph_files import load_graph, over_variables
from satcausal.studies.cases import Case

DATA, TRUTH, PEERS = "data.csv.gz", "truth.csv", "peers.json"
LEVELS = ("*/*/", "*/", "")  # a folder of groups, a group of tables, or one table


def table_folders(folder: Path) -> list[Path]:
    """The tables at the deepest level that has any. Data that lie beside the groups are skipped."""
    if not folder.is_dir():
        raise InputError(f"{str(folder)!r} is not a folder.")
    for level in LEVELS:
        if found := sorted(folder.resolve().glob(level + DATA)):
            return [path.parent for path in found]
    raise InputError(f"{str(folder)!r} holds no table. Each table is a folder with {DATA} and {TRUTH}.")


@dataclass
class KnownTable:
    """A source of data: one table with its true graph, and the graphs that other programs found."""

    whole: Case

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            data = read_frame(folder / DATA, header=True)
            names = tuple(data.columns)
            truth = over_variables(load_graph(folder / TRUTH), names)
            peers = _read_peers(folder / PEERS, names) if (folder / PEERS).exists() else {}
        except InputError as error:
            raise InputError(f"In the folder {str(folder)!r}: {error}") from None
        return cls(Case(data, names, truth, {}, peers))

    @property
    def content(self) -> list[object]:
        return [self.whole.data, self.whole.truth, dict(self.whole.peers)]

    def case(self, seed: int, repeat: int) -> Case:
        return self.whole


def _read_peers(path: Path, names: tuple[str, ...]) -> dict[str, Graph]:
    text = read_text(path)
    try:
        return {peer: Graph(names, edges) for peer, edges in json.loads(text).items()}
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        layout = '{"name": [["source", "target", "-->"]]}'
        raise InputError(f"{PEERS} must list each program's edges, as in {layout}. {error}") from None
