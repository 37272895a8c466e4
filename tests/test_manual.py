"""The examples of the README and the manual work as printed."""

import re
import shlex
import shutil
from pathlib import Path
from textwrap import dedent

import pytest
import typer
from examples import write_embryo

from cytoteach.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    """The fenced code of a page, each block after as many empty lines as keep its line numbers."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(rf"^ *```(?:{language})\n(.*?)^ *```", text, re.DOTALL | re.MULTILINE)
    return ["\n" * text.count("\n", 0, block.start(1)) + dedent(block[1]) for block in found]


def commands(page):
    """The arguments of each cytoteach command on a page."""
    lines = "\n".join(blocks(page, "sh|bash|console")).replace("\\\n", " ")
    found = re.findall(
        r"^(?:\$ )?(?:cytoteach|python run\.py) (?!test|setup)([^\n&|>]+)", lines, re.MULTILINE
    )
    return [shlex.split(each, comments=True) for each in found]


def pages_with(examples_of):
    return [pytest.param(page, id=page.name) for page in PAGES if examples_of(page)]


@pytest.fixture(scope="module")
def embryo(tmp_path_factory):
    path = tmp_path_factory.mktemp("manual") / "embryo.tif"
    write_embryo(path)
    return path


@pytest.mark.parametrize("page", pages_with(lambda page: blocks(page, "python")))
def test_python_examples_run(page, embryo, tmp_path, monkeypatch):
    shutil.copy(embryo, tmp_path)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, page, "exec"), names)


@pytest.mark.parametrize("page", pages_with(commands))
def test_commands_and_their_options_exist(page):
    """They name the reader's own files, so they are parsed and not run."""
    for name, *arguments in commands(page):
        if "--help" not in (name, *arguments) and name != "--version":
            arguments = [re.sub(r"^\$.*", "0", each) for each in arguments]
            typer.main.get_command(app).commands[name].make_context(name, arguments)
