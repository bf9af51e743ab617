import io
import json
import math
import os
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from perfectplay.runtime import progress
from perfectplay.statespace import backends, series
from perfectplay.ui.cli import main

settings.register_profile(
    "quick", max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile("full", settings.get_profile("quick"), max_examples=100)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=3000, derandomize=False)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark single cases of a parametrised test as slow, by parts of their ids."""
    for item in items:
        for name, slow_if_named in (("slow_cases", True), ("quick_cases", False)):
            marker = item.get_closest_marker(name)
            if marker and any(part in item.callspec.id for part in marker.args) == slow_if_named:
                item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def nothing_counts_as_slow(monkeypatch):
    """Warnings about slow work go by the clock, so a busy machine would add them to what a test sees.

    A test of such a warning sets its threshold to 0.
    """
    monkeypatch.setattr(backends, "SLOW_SECONDS", math.inf)
    monkeypatch.setattr(progress, "_ADVICE_AFTER", math.inf)


@pytest.fixture(autouse=True)
def no_earlier_solves():
    """Whether a game is compiled depends on the earlier solves of its class, so each test begins with none."""
    series.forget_all()


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli():
    """Runs the command line in this process. A string is split at its spaces."""

    def run(line, *more):
        out, err = io.StringIO(), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            status = main([*line.split(), *map(str, more)])
        return Run(status, out.getvalue(), err.getvalue())

    return run
