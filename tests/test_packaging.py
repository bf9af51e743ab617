"""The package, installed outside the checkout. Its dependencies are borrowed from the tests' own environment."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
OFFLINE = ["-q", "--no-deps", "--no-build-isolation", "--no-index"]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed(tmp_path, source):
    project, environment, work = tmp_path / "project", tmp_path / "venv", tmp_path / "work"
    for name in ("solver", "games"):
        shutil.copytree(ROOT / name, project / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, project)
    venv.create(environment, symlinks=True)
    (packages,) = environment.glob("lib/*/site-packages")
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        if "perfectplay" not in entry.name:
            (packages / entry.name).symlink_to(entry)
    python, program = environment / "bin" / "python", environment / "bin" / "perfectplay"
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", *OFFLINE, project, cwd=tmp_path)
        (target,) = tmp_path.glob("*.whl")
    else:
        for step in ("init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -qm test"):
            run("git", *step.split(), cwd=project)
        target = f"git+{project.as_uri()}"
    run(python, "-m", "pip", "install", *OFFLINE, target, cwd=tmp_path)
    shutil.rmtree(project)

    (work / "games").mkdir(parents=True)
    for name in ("solver.py", "games/__init__.py", "plugins.py"):
        (work / name).write_text("raise SystemExit('a file of the user was imported')")
    for command in ([program], [python, "-m", "perfectplay"]):
        done = run(*command, "solve", "duel", "n=4", cwd=work)
        assert ("25853/116480" in done.stdout, done.stderr) == (True, "")

    assert "12 states" in run(program, "explore", "duel", "-o", "duel.html", cwd=work).stdout

    run(program, "new", "my-game", cwd=work)
    run(python, "-m", "pip", "install", *OFFLINE, "./my-game", cwd=work)
    assert "The first player loses" in run(program, "solve", "my-game", "n=9", cwd=work).stdout
    assert "2 passed" in run(python, "-m", "pytest", "-q", "my-game", cwd=work).stdout
