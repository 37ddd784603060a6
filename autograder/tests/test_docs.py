"""The README's example, and the links and commands of every page."""

import re
import shlex

import pytest
from conftest import ROOT, mlgrade, write_files

from mlgrade import cli

PAGES = {path: path.read_text("utf-8") for path in [ROOT / "README.md", ROOT / "CHANGELOG.md", *ROOT.glob("docs/*.md")]}
README = PAGES[ROOT / "README.md"]


def anchors(text):
    headings = re.findall(r"^#+ (.*)", re.sub(r"```.*?```", "", text, flags=re.DOTALL), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", PAGES[page]):
        target = (page.parent / file).resolve() if file else page
        assert target.exists() and (not anchor or anchor in anchors(PAGES[target])), (file, anchor)


def test_commands_have_options_that_exist():
    commands = re.findall(
        r"^mlgrade (\w.*)$",
        "\n".join(re.findall(r"```sh\n(.*?)```", "\n".join(PAGES.values()), re.DOTALL)),
        re.MULTILINE,
    )
    assert len(commands) > 20
    for command in commands:
        assert cli._parse(shlex.split(command, comments=True)).command == command.split()[0]


def test_the_readmes_example_says_what_it_shows(tmp_path):
    files = dict(re.findall(r"```(?:python|toml)\n# (\S+)\n(.*?)```", README, re.DOTALL))
    solution = files["solution/hw1/scaling.py"]
    write_files(
        tmp_path, files | {"kim/scaling.py": solution.replace("test - train.mean(axis=0)", "train.mean(axis=0) - test")}
    )
    shown = re.search(r"```text\n(.*?)```", README, re.DOTALL)[1]
    assert " ".join(shown.split()) in " ".join(mlgrade("grade", "hw1", "kim", cwd=tmp_path).stdout.split())
    assert mlgrade("verify", "hw1", cwd=tmp_path).returncode == 0
