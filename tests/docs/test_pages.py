"""Runs every example in the README and the manual, a page at a time, in an empty folder.

A fenced block's language says what it is:
  python   is run. If its first line is a comment with a file's name, it is also saved under that name.
  text     is saved, if it begins with such a comment.
  pycon    is a doctest, which sees the names from the blocks above it.
  console  holds `$ perfectplay` commands, each with its output. Three dots stand for anything.
  sh       installs something or waits for a person, and is not run.
  {name}   is a directive for Sphinx.
"""

import doctest
import re
import shlex
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("plugins/*/README.md")])
BLOCK = re.compile(r"^```(.*?)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.slow_cases(
    "ur.md",
    "search.md",
    "eight-puzzle.md",
    "walks-and-pig.md",
    "skill-in-pig.md",
    "explore.md",
    "snakes-and-ladders.md",
    "king-and-rook.md",
    "strategies.md",
    "parity-rule.md",
)
@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_examples(page, tmp_path, monkeypatch, cli):
    module = types.ModuleType("page")
    monkeypatch.setitem(sys.modules, "page", module)
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.chdir(tmp_path)
    for number, (language, text) in enumerate(BLOCK.findall(page.read_text())):
        assert language in ("python", "text", "pycon", "console", "sh", "toml") or language.startswith("{")
        named = re.match(r"# ([\w-]+\.\w+)\n", text)
        file = tmp_path / (named[1] if named else f"block_{number}.py")
        file.write_text(text)
        if language == "python":
            exec(compile(text, str(file), "exec"), vars(module))
        elif language == "pycon":
            test, report = doctest.DocTestParser().get_doctest(text, {}, page.name, None, 0), []
            test.globs = vars(module)
            result = doctest.DocTestRunner(optionflags=FLAGS).run(test, out=report.append, clear_globs=False)
            assert result.attempted and not result.failed, "".join(report)
        elif language == "console":
            for example in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                command, _, expected = example.partition("\n")
                program, *arguments = shlex.split(command)
                run = cli("", *arguments)
                assert (program, run.status != 0) == ("perfectplay", "error:" in expected), run.err
                assert doctest.OutputChecker().check_output(expected, run.err + run.out, FLAGS), run.err + run.out


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links(page):
    for target, _, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(#([^)]*))?\)", BLOCK.sub("", page.read_text())):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
