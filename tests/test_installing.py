"""What an installation gets on each platform, and what is said when an extra is missing."""

import importlib.util
import shlex
import shutil
import sys
import tomllib
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import perfectplay as pp
from perfectplay import errors

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]


def allows(name, release, system="linux", machine="x86_64"):
    platform = {"sys_platform": system, "platform_machine": machine}
    return all(
        release in each.specifier
        for each in map(Requirement, PROJECT["dependencies"])
        if each.name == name and (not each.marker or each.marker.evaluate(platform))
    )


def test_intel_macs_get_the_last_llvmlite_that_has_wheels_for_them():
    assert [allows("llvmlite", release, "darwin") for release in ("0.45.1", "0.46.0")] == [True, False]
    for platform in (("darwin", "arm64"), ("linux", "x86_64"), ("win32", "AMD64")):
        assert allows("llvmlite", "0.46.0", *platform)


@pytest.mark.parametrize("name", ["llvmlite", "sympy"])
def test_libraries_whose_private_parts_are_used_have_upper_bounds(name):
    major = version(name).partition(".")[0]
    assert allows(name, version(name)) and not allows(name, f"{major}.999")


def test_the_messages_know_every_extra():
    extras = PROJECT["optional-dependencies"]
    assert {name: each for name, each in extras.items() if name not in ("dev", "docs")} == errors.EXTRAS


def command_in(message):
    return shlex.split(message.splitlines()[-1])


@pytest.mark.parametrize(
    ("library", "extra", "line"),
    [
        ("matplotlib", "plot", "graph duel -o out.png"),
        ("matplotlib", "plot", "grundy kayles --plot out.png"),
        ("uvicorn", "web", "explore duel"),
        ("distributed", "cluster", "solve duel --store out --scheduler tcp://127.0.0.1:1"),
    ],
)
def test_a_missing_extra_gives_a_command(cli, tmp_path, monkeypatch, library, extra, line):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.setattr(sys, "executable", "/my venv/bin/python")
    monkeypatch.setattr(shutil, "which", lambda _: None)
    wanted = PROJECT["optional-dependencies"][extra]
    assert command_in(cli(line).err) == ["/my venv/bin/python", "-m", "pip", "install", *wanted]


def test_the_command_in_an_environment_that_uv_made(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    monkeypatch.setattr(shutil, "which", lambda name: name)
    command = command_in(str(errors.missing_extra("a frame needs pandas", "frames")))
    assert command == ["uv", "pip", "install", "--python", sys.executable, "pandas>=2.2"]


@pytest.mark.slow
def test_a_process_pool_without_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cloudpickle", None)
    with ProcessPoolExecutor(1) as pool, pytest.raises(pp.Error, match=r"needs cloudpickle.*\n.*pip install"):
        pp.solve(pp.make("connect-four", width=3, height=3), store=tmp_path, executor=pool)
