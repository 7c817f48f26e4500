import ast
import re
from graphlib import TopologicalSorter
from pathlib import Path

import satcausal

PACKAGE = Path(satcausal.__file__).parent
LAYERS = [
    {"arrays"},
    {"errors", "compiled", "compiler", "progress", "budget", "threads", "parallel", "memory", "seeds"},
    {"graphs"},
    {"data", "knowledge", "progression.events"},
    {"evidence"},
    {"problem"},
    {"encodings"},
    {"engines"},
    {"reasoning"},
    {"results.record", "results.check", "results.profile"},
    {"effects"},
    {"formats", "storage", "report"},
    {"results"},
    {"progression"},
    {"baselines"},
    {"methods"},
    {"studies"},
    {"cli", "__main__", "__init__"},
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names}


def layer(parts):
    """The entry of LAYERS for a module inside the package: its own if it has one, or else its package's."""
    module = ".".join(parts[:2])
    return module if module in RANK else parts[0]


def imports():
    """The package that imports, the file, and the parts of the imported module's name."""
    for path in PACKAGE.rglob("*.py"):
        package = layer(path.relative_to(PACKAGE).with_suffix("").parts)
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for module in (
                    [node.module] if isinstance(node, ast.ImportFrom) else [a.name for a in node.names]
                ):
                    yield package, path.name, module.split(".")


def test_imports_run_one_way():
    inner = [
        (package, file, parts) for package, file, parts in imports() if parts[0] == "satcausal" and parts[1:]
    ]
    assert [each for each in inner if RANK[layer(each[2][1:])] > RANK[each[0]]] == []


def file_imports():
    """Per file, the package's files that it imports: at the top, in a function, or only for type checkers."""
    files = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path
        for path in PACKAGE.rglob("*.py")
    }
    imported = {name: set() for name in files}
    for name, path in files.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                assert node.level == 0, f"{name} has a relative import"
                imported[name] |= {node.module, *(f"{node.module}.{each.name}" for each in node.names)}
            elif isinstance(node, ast.Import):
                imported[name] |= {each.name for each in node.names}
    return {name: others & files.keys() for name, others in imported.items()}


def test_no_files_import_each_other_in_a_cycle():
    imported = file_imports()
    assert "satcausal.storage.saving" in imported["satcausal.results.result"]  # a late import
    TopologicalSorter(imported).prepare()  # its CycleError names the files


def test_evidence_is_asked_and_its_type_never_tested():
    tests_type = re.compile(r"isinstance\([^()]*\b(Facts|EqualVariance)\b")
    assert [path.name for path in PACKAGE.rglob("*.py") if tests_type.search(path.read_text("utf-8"))] == []


def test_only_engines_import_solvers():
    assert {package for package, _, parts in imports() if parts[0] in ("pysat", "pulp", "pyscipopt")} == {
        "engines"
    }


def test_every_public_name_loads():
    assert all(getattr(satcausal, name) for name in satcausal.__all__)
