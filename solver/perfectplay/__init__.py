"""Write down a game's rules, and get perfect play.

Derive a class from `Game`, or from another base class, and pass an instance of it to `solve`. An answer is exact, or
has a proved error bound, or is a clear error. All submodules are private.
"""

import importlib
from typing import TYPE_CHECKING

from perfectplay.errors import (
    Error,
    LimitError,
    NotExactError,
    ParameterError,
    PerfectPlayWarning,
    RulesError,
    StoreError,
    UnknownStateError,
    UnsolvableError,
)
from perfectplay.rules.base import (
    CHANCE,
    Game,
    ImpartialGame,
    PartizanGame,
    Rules,
    SimultaneousGame,
    State,
    hint,
    hookimpl,
)
from perfectplay.rules.heaps import HeapGame

if TYPE_CHECKING:
    from sympy import Rational

    from perfectplay.alphabeta.proof import Proof
    from perfectplay.alphabeta.search import search
    from perfectplay.analysis.audit import Audit, Mistake, SimultaneousMistake, audit
    from perfectplay.analysis.check import check
    from perfectplay.analysis.compare import Comparison, compare
    from perfectplay.analysis.conjectures.answer import Conjecture
    from perfectplay.analysis.conjectures.finding import conjecture
    from perfectplay.analysis.distribution import Distribution, distribution
    from perfectplay.analysis.evaluate import best_response, evaluate, expected_length
    from perfectplay.analysis.formulas.answer import Formula, Piece
    from perfectplay.analysis.formulas.formula import formula
    from perfectplay.analysis.position import position
    from perfectplay.analysis.simulate import Simulation, simulate
    from perfectplay.analysis.sweep import Setting, Sweep, sweep
    from perfectplay.analysis.thumb.rule import RuleOfThumb, rule_of_thumb
    from perfectplay.cgt.form import Form
    from perfectplay.cgt.nim_sequence import nim_values, period
    from perfectplay.cgt.octal_games import Period
    from perfectplay.results.frames import Stats
    from perfectplay.rules.adjusted import discounted, starting_at
    from perfectplay.rules.registry import make, register
    from perfectplay.solution import Solution
    from perfectplay.solving import load, solve

# These load when they are first used, so that a small job pays only for what it needs.
_LAZY_NAMES = {
    "perfectplay.alphabeta.proof": ("Proof",),
    "perfectplay.alphabeta.search": ("search",),
    "perfectplay.analysis.audit": ("Audit", "Mistake", "SimultaneousMistake", "audit"),
    "perfectplay.analysis.check": ("check",),
    "perfectplay.analysis.compare": ("Comparison", "compare"),
    "perfectplay.analysis.conjectures.answer": ("Conjecture",),
    "perfectplay.analysis.conjectures.finding": ("conjecture",),
    "perfectplay.analysis.distribution": ("Distribution", "distribution"),
    "perfectplay.analysis.evaluate": ("best_response", "evaluate", "expected_length"),
    "perfectplay.analysis.formulas.answer": ("Formula", "Piece"),
    "perfectplay.analysis.formulas.formula": ("formula",),
    "perfectplay.analysis.position": ("position",),
    "perfectplay.analysis.simulate": ("Simulation", "simulate"),
    "perfectplay.analysis.sweep": ("Setting", "Sweep", "sweep"),
    "perfectplay.analysis.thumb.rule": ("RuleOfThumb", "rule_of_thumb"),
    "perfectplay.cgt.form": ("Form",),
    "perfectplay.cgt.nim_sequence": ("nim_values", "period"),
    "perfectplay.cgt.octal_games": ("Period",),
    "perfectplay.results.frames": ("Stats",),
    "perfectplay.rules.adjusted": ("discounted", "starting_at"),
    "perfectplay.rules.registry": ("make", "register"),
    "perfectplay.solution": ("Solution",),
    "perfectplay.solving": ("load", "solve"),
    "sympy": ("Rational",),
}

__version__ = "0.1.0"  # The build reads it from here.

__all__ = [
    "CHANCE",
    "Audit",
    "Comparison",
    "Conjecture",
    "Distribution",
    "Error",
    "Form",
    "Formula",
    "Game",
    "HeapGame",
    "ImpartialGame",
    "LimitError",
    "Mistake",
    "NotExactError",
    "ParameterError",
    "PartizanGame",
    "PerfectPlayWarning",
    "Period",
    "Piece",
    "Proof",
    "Rational",
    "RuleOfThumb",
    "Rules",
    "RulesError",
    "Setting",
    "Simulation",
    "SimultaneousGame",
    "SimultaneousMistake",
    "Solution",
    "State",
    "Stats",
    "StoreError",
    "Sweep",
    "UnknownStateError",
    "UnsolvableError",
    "audit",
    "best_response",
    "check",
    "compare",
    "conjecture",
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
    "rule_of_thumb",
    "search",
    "simulate",
    "solve",
    "starting_at",
    "sweep",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _LAZY_NAMES.items():
            if name in names:
                with importlib.import_module("perfectplay.runtime.resources").garbage_collection_paused():
                    found = getattr(importlib.import_module(module), name)
                if module == "sympy":
                    importlib.import_module("perfectplay.rules.numbers").wrap_sympy_comparisons()
                return globals().setdefault(name, found)
        raise AttributeError(f"module 'perfectplay' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
