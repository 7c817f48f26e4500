import csv
import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from outside_solvers import cbc, rc2

import satcausal as sc
from satcausal.cli.main import main
from satcausal.studies.instances import COLLECTION

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sc.example(300).iloc[:, :4].to_csv("data.csv", index=False)


def run(line, status=0):
    outcome = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    assert outcome.exit_code == status, outcome.output
    return outcome.stderr if status else outcome.stdout


def index(folder):
    return list(csv.DictReader((folder / "index.tsv").read_text().splitlines(), delimiter="\t"))


@pytest.mark.parametrize(("method", "name", "solver"), [("discover", "a.wcnf", rc2), ("learn", "a.mps", cbc)])
def test_export_then_decode(method, name, solver):
    own = json.loads(run(f"{method} data.csv --knowledge root(Cough) --json -o own.json"))
    assert json.loads(run(f"export data.csv --knowledge root(Cough) -o {name} --json"))["side_file"]
    solver(Path(name), Path("out"))
    result = json.loads(run(f"decode {name} out --json -o decoded.json"))
    assert result["objective"] == pytest.approx(own["objective"]) and result["summary"] == own["summary"]
    assert sc.load("decoded.json").status == "optimal"
    run(f"export own.json -o again-{name}")
    assert solver(Path(f"again-{name}"), Path("out")) is not None


def test_output_files():
    printed = run("learn data.csv -o result.json --plot graph.svg --report page.html")
    assert run("show result.json -o graph.dot --margins margins.svg --history history.svg") == printed
    assert sc.read_graph("graph.dot") == sc.load("result.json").summary
    run("show graph.dot --plot again.svg")
    assert len(list(Path().glob("*.svg"))) == 4 and "Assumptions" in Path("page.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("discover absent.csv --plot a.gif", "must be one of .png"),
        ("discover absent.csv --report absent/a.html", "folder does not exist"),
        ("learn absent.csv -o a.xyz", "must be one of .json"),
        ("learn data.csv -o ./data.csv", "is an input"),
        ("pc data.csv --output=~/data.csv", "is an input"),
        ("fit data.csv graph.json -o data.csv", "is an input"),
        ("marginal-changes data.csv -o data.csv", "is an input"),
        ("convert data.csv -o data.csv", "is an input"),
        ("export absent.csv -o a.xyz", "suffix"),
        ("decode a.lp data.csv", "a.lp.map.json"),
        ("instances out --kind dag", "needs --variables"),
        ("instances out -n 4 --format lp", "format for latent"),
        ("instances out -n 1000000000", "at least|at most"),
    ],
)
def test_refusals_come_before_any_work(line, message, monkeypatch):
    monkeypatch.setenv("HOME", str(Path.cwd()))
    assert re.search(message, run(line, status=2))
    assert [path.name for path in Path().iterdir()] == ["data.csv"]


def test_generated_instances_have_the_listed_optima():
    run("instances out -n 4 --count 2 --format wcnf")
    run("instances out -n 5 --kind scores --format lp")
    rows = index(Path("out"))
    assert len(rows) == 3
    for row in rows:
        solver = cbc if row["kind"] == "scores" else rc2
        assert solver(Path("out", row["file"]), Path("a")) == pytest.approx(
            float(row["solver_value"]), abs=1e-3
        )


def test_the_collection_lists_true_optima():
    rows = index(ROOT / "instances")
    assert [Path(row["file"]).stem for row in rows] == [recipe.name for recipe in COLLECTION]
    for row in rows:
        path, scored = ROOT / "instances" / row["file"], row["kind"] == "scores"
        assert row["status"] == "optimal" and path.exists()
        if int(row["variables"]) <= (20 if scored else 5):
            result = sc.learn(path) if scored else sc.discover(path, model=row["kind"])
            assert result.objective == pytest.approx(float(row["objective"]), abs=1e-6)


def test_the_worked_instance_is_current():
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (ROOT / "encodings/files.md").read_text("utf-8"), re.S))
    Path("two.jkl").write_text(blocks["jkl"])
    exported = sc.export("two.jkl", "two.lp")
    assert exported.path.read_text().partition("\n")[2] == blocks["lp"] and exported.objective(2) == -5
