"""Machine code is kept under a hash of all that a kernel inlines, and of nothing else."""

import importlib.util
import os
import py_compile
import shutil
import subprocess
import sys
import zipfile
from enum import IntEnum
from pathlib import Path

import numpy as np
import pytest

import perfectplay
from perfectplay.alphabeta.kernel import null_window, words
from perfectplay.runtime.jit import backend, cache, dispatch
from perfectplay.runtime.jit.types import type_of
from perfectplay.runtime.kernels import Kernel
from perfectplay.solvers.policy_iteration import float_run
from perfectplay.statespace import graph


def path_of(function, *arguments):
    return cache.CacheEntry(function, type_of(arguments)).path


def test_a_helper_in_another_package_is_part_of_the_key(monkeypatch):
    before = path_of(float_run._function)
    monkeypatch.setattr(graph.branch_start, "__code__", (lambda edges, move: move).__code__)
    assert path_of(float_run._function) != before


def test_a_constant_is_part_of_the_key_of_just_the_kernels_that_read_it(monkeypatch):
    reader, other = path_of(null_window.descend._function), path_of(float_run._function)
    monkeypatch.setattr(words, "GOLDEN", 3)
    assert path_of(null_window.descend._function) != reader
    assert path_of(float_run._function) == other


def test_a_member_of_a_class_is_part_of_the_key():
    def reading(value):
        word = IntEnum("Word", {"STOP": value})
        return path_of(lambda: word.STOP)

    assert reading(1) == reading(1) != reading(2)


def test_a_constant_slice_is_part_of_the_key():
    """From Python 3.14, the bounds in `array[1:]` are not in the bytecode, but in a constant of this kind."""
    assert path_of(lambda part=slice(1, None): part) != path_of(lambda part=slice(2, None): part)
    assert path_of(lambda array: array[1:]) != path_of(lambda array: array[2:])


def test_an_object_that_only_shares_a_name_with_a_field_is_not_part_of_the_key(monkeypatch):
    paths, objects = set(), [object(), object()]
    for each in objects:
        monkeypatch.setattr(graph, "first_branch", each, raising=False)
        paths.add(path_of(graph.branch_start))
    assert len(paths) == 1


def doubled(number):
    return 2 * number


def test_the_types_of_the_arguments_and_the_processor_are_part_of_the_key(monkeypatch):
    column = np.zeros((2, 2))[:, 0]
    paths = [path_of(doubled, each) for each in (1, 1.0, True, column, column.copy(), column.astype(int), (1,))]
    monkeypatch.setattr(cache, "host", lambda: "another processor")
    assert len({*paths, path_of(doubled, 1)}) == len(paths) + 1


@pytest.fixture
def announced(monkeypatch, tmp_path):
    """The compilations that are announced, beginning with an empty cache."""
    stages = []
    monkeypatch.setenv("PERFECTPLAY_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(dispatch, "announce", stages.append)
    return stages


def test_code_is_compiled_only_once(announced, monkeypatch):
    assert Kernel(doubled).compiled(4) == 8
    monkeypatch.delattr(backend, "object_code")
    assert Kernel(doubled).compiled(5) == 10
    assert announced == ["compiling the solver, for the first time only"]


@pytest.mark.parametrize("damage", ["emptied", "cut", "changed", "swapped"])
def test_a_damaged_file_is_replaced(announced, damage):
    Kernel(doubled).compiled(4), Kernel(doubled).compiled(4.0)
    path, other = path_of(doubled, 4), path_of(doubled, 4.0).read_bytes()
    good = path.read_bytes()
    path.write_bytes({"emptied": b"", "cut": good[:-9], "changed": good[:-1] + b"?", "swapped": other}[damage])
    assert Kernel(doubled).compiled(4) == 8
    assert len(announced) == 3 and path.read_bytes() == good


def test_a_folder_that_cannot_be_written_costs_only_a_compilation(announced, tmp_path):
    (tmp_path / "kernels").write_text("")
    assert [Kernel(doubled).compiled(4) for _ in range(2)] == [8, 8]
    assert len(announced) == 2


def imported(file):
    spec = importlib.util.spec_from_file_location(file.stem, file)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_source_that_has_changed_since_it_was_loaded_is_not_compiled(announced, tmp_path):
    file = tmp_path / "edited.py"
    file.write_text("def one():\n    return 1\n")
    one = imported(file).one
    assert Kernel(one).compiled() == 1
    shutil.rmtree(tmp_path / "kernels")
    file.write_text("def one():\n    return 22\n")
    with pytest.raises(perfectplay.Error, match="has changed since it was loaded"):
        Kernel(one).compiled()
    assert Kernel(imported(file).one).compiled() == 22


def test_bytecode_from_another_bug_fix_release_of_python_is_compiled(announced, tmp_path):
    """From 3.12.1 to 3.12.15, for one, the columns that a loop's instructions point to changed."""
    file = tmp_path / "kept.py"
    file.write_text("def one():\n    return   1\n")
    py_compile.compile(file, invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH)
    file.write_text("def one():\n    return 1\n")
    assert Kernel(imported(file).one).compiled() == 1


BRANCHES = """
import sys
import numpy as np
from perfectplay.runtime.kernels import Kernel
from perfectplay.statespace import graph

{}
edges = graph.Edges(**{{name: np.array([0, len(name)]) for name in graph.Edges._fields}})
print(Kernel(graph.branch_start).compiled(edges, 1), "perfectplay.runtime.jit.statements" in sys.modules)
"""


def run_from(place, cache_folder, script):
    environment = os.environ | {"PERFECTPLAY_CACHE_DIR": str(cache_folder), "PYTHONPATH": str(place)}
    return subprocess.run([sys.executable, "-c", script], env=environment, text=True, capture_output=True, check=False)


@pytest.mark.slow
def test_the_cache_outlives_a_checkout_but_not_an_edit(tmp_path):
    def run(checkout, file, *edits):
        package = shutil.copytree(Path(perfectplay.__file__).parent, tmp_path / checkout / "perfectplay")
        text = (package / file).read_text()
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        (package / file).write_text(text)
        return run_from(package.parent, tmp_path, BRANCHES.format("")).stdout.split()

    edges = "statespace/graph.py"
    assert run("first", edges) == ["12", "True"]
    assert run("second", edges, ("@helper\n", "# A comment.\n@helper\n")) == ["12", "False"]
    assert run("edited", edges, ("edges.first_branch[move] if", "edges.first_branch[move] + 1 if")) == ["13", "True"]
    swapped = [("    first_branch: Array", "    SWAPPED"), ("    probabilities: Array", "    first_branch: Array")]
    assert run("reordered", edges, *swapped, ("    SWAPPED", "    probabilities: Array")) == ["12", "True"]
    assert run("translator", "runtime/jit/memory.py", ("noinline", "cold noinline")) == ["12", "True"]


SORTED_HEAPS = """
import perfectplay as pp

class Heaps(pp.ImpartialGame):
    def start(self):
        return 2, 5

    def moves(self, heaps):
        return [tuple(sorted((left, heaps[1 - at]))) for at in range(2) for left in range(heaps[at])]

print(pp.solve(Heaps(), backend="compiled").best_moves())
"""


@pytest.mark.slow
def test_a_package_in_a_zip_file_compiles_and_notices_a_new_translator(tmp_path):
    package = Path(perfectplay.__file__).parent
    for version in ("old", "new"):
        with zipfile.ZipFile(place := tmp_path / f"{version}.zip", "w") as archive:
            for file in package.rglob("*.py"):
                comment = f"# {version}\n" if file.parent.name == "jit" else ""
                archive.writestr(str(file.relative_to(package.parent)), file.read_bytes() + comment.encode())
        assert run_from(place, tmp_path, BRANCHES.format("")).stdout == "12 True\n"
    assert run_from(place, tmp_path, SORTED_HEAPS).stdout == "[(2, 2)]\n"


@pytest.mark.slow
def test_a_package_without_its_source_says_so(tmp_path):
    package = shutil.copytree(Path(perfectplay.__file__).parent, tmp_path / "perfectplay")
    for file in (package / "runtime").rglob("*.py"):
        py_compile.compile(file, file.with_suffix(".pyc"))
        file.unlink()
    assert "from its .py files" in run_from(tmp_path, tmp_path, BRANCHES.format("")).stderr


@pytest.mark.slow
def test_a_full_disk_leaves_no_file(tmp_path):
    script = BRANCHES.format("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))")
    environment = os.environ | {"PERFECTPLAY_CACHE_DIR": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-B", "-c", script], env=environment).split() == [b"12", b"True"]
    assert not list((tmp_path / "kernels").iterdir())
