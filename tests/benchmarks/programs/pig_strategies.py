"""Pig between two plain functions: `simulate` or `best_response`, as it is or held to the interpreter."""

import importlib
import math
import sys

import perfectplay as pp
from perfectplay.statespace import backends


def hold_at_20(game, scores):
    return "hold" if scores.points >= 20 else "roll"


def race(game, scores):
    return "hold" if scores.points >= (30 if scores.other > scores.own else 18) else "roll"


task, games, backend = sys.argv[1:]
if backend == "python":
    importlib.import_module("perfectplay.analysis.simulate").WORTH_COMPILING = math.inf
    backends.LARGE, backends.LARGE_SECONDS = 10**12, math.inf
pig, seats = pp.make("pig"), [hold_at_20, race]
if task == "simulate":
    print(pp.simulate(pig, seats, games=int(games)).means[0])
else:
    print(round(pp.best_response(pig, 0, seats, exact=False).value()[0], 10))
