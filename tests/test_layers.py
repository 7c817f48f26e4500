"""The layers of docs/architecture.md. Imports count wherever they stand, in functions too."""

import ast
import re
from collections import defaultdict
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import satcausal

PACKAGE = Path(satcausal.__file__).parent
ARCHITECTURE = Path(__file__).parent.parent / "docs" / "architecture.md"


def layers():
    """The packages in each row of the manual's table of layers, lowest first."""
    section = ARCHITECTURE.read_text("utf-8").partition("## Layers")[2].partition("\n#")[0]
    return [re.findall(r"`(\w+)`", row.split("|")[1]) for row in re.findall(r"(?m)^\| `.*", section)]


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            yield from (node.module, *(f"{node.module}.{each.name}" for each in node.names))
        elif isinstance(node, ast.Import):
            yield from (each.name for each in node.names)


@cache
def imports():
    """What each file imports. A name is a tuple of parts, such as ("satcausal", "formats", "jkl")."""
    return {
        path.relative_to(PACKAGE.parent).with_suffix("").parts: {
            tuple(name.split(".")) for name in imported_by(path)
        }
        for path in PACKAGE.rglob("*.py")
        if path.stem != "__main__"
    }


def inner_imports():
    """Pairs of the package's files, of which the first imports the second."""
    return [(file, other) for file, names in imports().items() for other in names & imports().keys()]


def test_the_manual_lists_every_package_once():
    listed = [name for layer in layers() for name in layer]
    assert sorted(listed) == sorted({file[1] for file in imports()} - {"__init__"})


def test_no_package_imports_from_a_later_layer():
    rank = {name: at for at, layer in enumerate(layers()) for name in layer}
    assert [(file, other) for file, other in inner_imports() if rank[other[1]] > rank[file[1]]] == []


def test_the_parts_of_each_package_import_one_way():
    """Within each folder, no chain of imports leads from a file or subfolder back to it."""
    needs = defaultdict(set)
    for file, other in inner_imports():
        depth = next(at for at, (own, its) in enumerate(zip(file, other, strict=False), 1) if own != its)
        needs[".".join(file[:depth])].add(".".join(other[:depth]))
    assert "satcausal.storage" in needs["satcausal.results"]  # imported only inside a function
    assert "satcausal.formats.tables" in needs["satcausal.formats.cohorts"]
    TopologicalSorter(needs).prepare()  # its CycleError names the parts


def test_evidence_is_asked_and_its_type_never_tested():
    tests_type = re.compile(r"isinstance\([^()]*\b(Facts|EqualVariance)\b")
    assert [path.name for path in PACKAGE.rglob("*.py") if tests_type.search(path.read_text("utf-8"))] == []


def test_only_engines_import_solvers():
    solvers = {("pysat",), ("pulp",), ("pyscipopt",)}
    assert {file[1] for file, names in imports().items() if solvers & {n[:1] for n in names}} == {"engines"}


def test_every_public_name_loads():
    assert all(getattr(satcausal, name) for name in satcausal.__all__)
