"""The MkDocs hook that gathers the site's pages, and generates its two lists of options.

The site has the layout of the repository, so that one relative link works in both.
"""

import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
SOURCES = (
    "README.md",
    "CHANGELOG.md",
    "docs/*.md",
    "docs/figures/*",
    "encodings/*.md",
    "instances/README.md",
)

COMMANDS = """\
# Commands

::: mkdocs-click
    :module: satcausal.cli.main
    :command: main
    :prog_name: satcausal
    :depth: 1
"""


def python_page() -> str:
    """The docstring of each public name, under the topics of the table in reference.md."""
    table = (ROOT / "docs" / "reference.md").read_text("utf-8")
    parts = ["# Python functions and classes"]
    for topic, page, names in re.findall(r"^\| \[(.*?)\]\((.*?)\) \|(.*`.*)\|.*\|$", table, re.M):
        parts += [f"## {topic}", f"[The manual]({page}) explains how to use these."]
        for name in re.findall(r"`(\w+)`", names):
            parts.append(f"::: satcausal.{name}\n    options:\n      heading_level: 3")
    return "\n\n".join(parts)


def on_files(files: Files, config: MkDocsConfig) -> Files:
    kept = [file for file in files if file.src_dir != config.docs_dir]  # the theme's styles and scripts
    written = [
        File(path.relative_to(ROOT).as_posix(), str(ROOT), config.site_dir, config.use_directory_urls)
        for pattern in SOURCES
        for path in sorted(ROOT.glob(pattern))
    ]
    generated = [
        File.generated(config, "docs/python.md", content=python_page()),
        File.generated(config, "docs/commands.md", content=COMMANDS),
    ]
    return Files(kept + written + generated)
