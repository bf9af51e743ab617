"""Write down a game's rules, and get perfect play."""

import importlib
from typing import TYPE_CHECKING

from perfectplay.errors import (
    Error,
    LimitError,
    ParameterError,
    RulesError,
    StoreError,
    UnknownStateError,
    UnsolvableError,
)
from perfectplay.plugins.hooks import hookimpl
from perfectplay.rules.base import CHANCE, Game, ImpartialGame, PartizanGame, Rules, SimultaneousGame, State
from perfectplay.rules.heaps import HeapGame
from perfectplay.rules.hints import hint

if TYPE_CHECKING:
    from sympy import Rational

    from perfectplay.analysis.audit import audit
    from perfectplay.analysis.best_response import best_response
    from perfectplay.analysis.check import check
    from perfectplay.analysis.compare import compare
    from perfectplay.analysis.distribution import distribution
    from perfectplay.analysis.evaluate import evaluate
    from perfectplay.analysis.expected_length import expected_length
    from perfectplay.analysis.formula import formula
    from perfectplay.analysis.position import position
    from perfectplay.analysis.simulate import simulate
    from perfectplay.analysis.sweep import sweep
    from perfectplay.plugins.registry import make, register
    from perfectplay.proving.searching import search
    from perfectplay.rules.adjusted import discounted
    from perfectplay.solution import Solution
    from perfectplay.solving import load, solve
    from perfectplay.sums.forms.form import Form
    from perfectplay.sums.nim_sequence import nim_values, period

# These load when they are first used, so that a small job pays only for what it needs.
_QUESTIONS = (
    "audit",
    "best_response",
    "check",
    "compare",
    "distribution",
    "evaluate",
    "expected_length",
    "formula",
    "position",
    "simulate",
    "sweep",
)
_HOMES = {
    **{f"perfectplay.analysis.{name}": (name,) for name in _QUESTIONS},
    "sympy": ("Rational",),
    "perfectplay.sums.forms.form": ("Form",),
    "perfectplay.sums.nim_sequence": ("nim_values", "period"),
    "perfectplay.plugins.registry": ("make", "register"),
    "perfectplay.proving.searching": ("search",),
    "perfectplay.rules.adjusted": ("discounted",),
    "perfectplay.solution": ("Solution",),
    "perfectplay.solving": ("load", "solve"),
}

__all__ = [
    "CHANCE",
    "Error",
    "Form",
    "Game",
    "HeapGame",
    "ImpartialGame",
    "LimitError",
    "ParameterError",
    "PartizanGame",
    "Rational",
    "Rules",
    "RulesError",
    "SimultaneousGame",
    "Solution",
    "State",
    "StoreError",
    "UnknownStateError",
    "UnsolvableError",
    "audit",
    "best_response",
    "check",
    "compare",
    "discounted",
    "distribution",
    "evaluate",
    "expected_length",
    "formula",
    "hint",
    "hookimpl",
    "load",
    "make",
    "nim_values",
    "period",
    "position",
    "register",
    "search",
    "simulate",
    "solve",
    "sweep",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                found = getattr(importlib.import_module(module), name)
                if module == "sympy":
                    importlib.import_module("perfectplay.rules.float_comparisons").wrap_sympy_comparisons()
                return globals().setdefault(name, found)
        raise AttributeError(f"module 'perfectplay' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
