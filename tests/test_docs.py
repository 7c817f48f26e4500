import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import satcausal
from satcausal.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    *sorted((ROOT / "docs").glob("*.md")),
    *sorted((ROOT / "encodings").glob("*.md")),
]
page_by_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@page_by_page
def test_examples_run(page, tmp_path, monkeypatch):
    """Python blocks run in order, as do the commands of `console` blocks, whose output must appear."""
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        if language == "python":
            exec(compile(block, str(page), "exec"), names)
        elif language == "console":
            for command, shown in re.findall(r"^\$ satcausal (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
                run = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
                assert run.exit_code == 0, run.output
                for line in shown.splitlines():
                    assert line.removesuffix("...").strip() in run.stdout


@page_by_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_lists_every_name_and_command():
    text = (ROOT / "docs" / "reference.md").read_text("utf-8")
    rows = re.findall(r"^\| \[.*?\|(.*?)\|(.*?)\|$", text, re.M)
    names, commands = (set(re.findall(r"`(.+?)`", "".join(column))) for column in zip(*rows, strict=True))
    assert names == set(satcausal.__all__)
    assert commands == set(main.commands)
