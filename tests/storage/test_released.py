"""Files that earlier releases wrote still give what they gave. Those in `version1` are our own."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import satcausal as sc

OWN = Path(__file__).with_name("version1")


@pytest.fixture(params=["own", "06f8399", "f4b0101"])
def folder(request):
    return OWN if request.param == "own" else request.getfixturevalue("shared") / "released" / request.param


def check_result(path, expected):
    result = sc.load(path)
    assert (result.status, result.objective) == (expected["status"], expected["objective"])
    assert set(map(str, result.graph.edges)) == set(expected["edges"])
    assert sc.read_graph(path) == result.summary and result.status in str(result)
    if "shown" in expected:
        assert set(map(str, result.summary.edges)) == set(expected["shown"])
    if "question" in expected:
        assert result.query(expected["question"]).margin == pytest.approx(expected["margin"], abs=1e-6)


def test_every_file_gives_its_expected_values(folder):
    listed = json.loads((folder / "expected.json").read_text("utf-8"))
    opened = {"expected.json", "study", "study.toml", *listed}
    for name, expected in listed.items():
        if "status" in expected:
            check_result(folder / name, expected)
            continue
        if "solution" in expected:
            result = sc.decode(folder / name, folder / expected["solution"])
            opened |= {expected["solution"], f"{name}.map.json"}
        else:
            result = sc.discover(folder / name)
        assert (result.status, result.objective) == ("optimal", pytest.approx(expected["objective"]))
    assert opened == {path.name for path in folder.iterdir()}


def test_a_study_keeps_its_runs(folder, tmp_path):
    output = tmp_path / "study"
    output.mkdir()
    for path in (folder / "study").iterdir():
        shutil.copyfile(path, output / path.name)
    sc.compare(folder / "study.toml", output, workers=1)
    assert (output / "runs.jsonl").read_text().startswith((folder / "study" / "runs.jsonl").read_text())
    before, after = (pd.read_csv(each / "results.csv") for each in (folder / "study", output))
    assert set(zip(before.seed, before.status, strict=True)) <= set(
        zip(after.seed, after.status, strict=True)
    )


def test_a_saved_interaction_keeps_its_bonus_through_another_save(tmp_path):
    """The values are those that the release which saved the file gives."""
    released = sc.load(OWN.with_name("version2") / "learn-interaction.json")
    released.save(tmp_path / "again.json")
    for result in released, sc.load(tmp_path / "again.json"):
        assert -result.problem.cost(result.graph) == pytest.approx(247.160699)
        assert [each.objective for each in result.alternatives(3)] == pytest.approx(
            [247.160699, 247.160699, 247.044225]
        )
        answers = result.queries(["edge(arm, y)", "adjacent(dose, y)", "ancestor(arm, z)", "adjacent(z, w)"])
        assert [each.margin for each in answers] == pytest.approx(
            [-0.116474, 0.985822, -0.937020, -2.679397], abs=1e-6
        )
        assert result.posterior().edge[:2].tolist() == pytest.approx([0.430879, 0.386963], abs=1e-6)
