"""Writes a new plugin package."""

import keyword
import re
from pathlib import Path
from string import Template

from perfectplay.cli.output import say
from perfectplay.errors import ParameterError, brief
from perfectplay.output_files import write_text
from perfectplay.plugins.registry import installed


def create(folder: Path) -> None:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9]*([-_][A-Za-z0-9]+)*", folder.name):
        raise ParameterError(f"{brief(folder.name)} cannot name a game: use letters, digits and hyphens, as in my-game")
    words = re.split("[-_]", folder.name.lower())
    name, module, cls = ("-".join(words), "_".join(["perfectplay", *words]), "".join(map(str.capitalize, words)))
    if name in installed().games.claims:
        raise ParameterError(f"a game called {name} is installed already; choose another name")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ParameterError(f"{folder} exists and is not an empty folder; nothing was written")
    folder.mkdir(parents=True, exist_ok=True)
    for source, target in (
        ("pyproject.toml", "pyproject.toml"),
        ("game.py", f"{module}.py"),
        ("test.py", f"test_{module}.py"),
    ):
        template = Template((Path(__file__).parent / "template" / f"{source}.txt").read_text())
        text = template.substitute(name=name, module=module, cls=f"{cls}Game" if keyword.iskeyword(cls) else cls)
        write_text(folder / target, text)
    place = folder if folder.is_absolute() else f"./{folder}"
    say(f"Wrote {folder}. The rules are in {module}.py. Next:\n")
    say(
        f"  perfectplay solve {place}/{module}.py\n  pip install -e {place}\n"
        f"  perfectplay solve {name}\n  pip install pytest && pytest {place}"
    )
