"""Pins the public surface. Programs depend on every line of surface.txt: add lines, but never change or remove one."""

import inspect
import re
from pathlib import Path

import attrs
import sympy

import perfectplay as pp
import perfectplay_games
from perfectplay.ui.cli.commands import app

JSON_CALLS = [
    "list",
    "solve duel",
    "search divisor --moves --after 1",
    "table divisor",
    "sweep divisor n=2..3",
    "grundy kayles",
    "conjecture nim --at 1,2",
    "compare divisor",
    "audit divisor random",
    "audit divisor random --by cost",
    "rule-of-thumb divisor",
    "length duel",
    "distribution duel",
    "distribution duel --of length",
    "distribution duel --of total",
    "line duel",
    "stats divisor",
    "chart duel -x alive -y shooter",
    "solve matrix",
    "table matrix",
    "sweep blotto units=1..2",
    "audit matrix random",
    "formula duel accuracies=p,1",
    "solve hackenbush",
    "table hackenbush",
    "sweep domineering columns=1..2",
]


def signature(function):
    plain = inspect.signature(function)
    parameters = [each.replace(annotation=each.empty) for each in plain.parameters.values()]
    return str(plain.replace(parameters=parameters, return_annotation=plain.empty))


def members(name, cls):
    for member in dir(cls):
        inherited = any(hasattr(base, member) for base in (dict if issubclass(cls, dict) else list, Exception))
        if not member.startswith("_") and not inherited:
            thing = getattr(cls, member)
            yield f"{name}.{member}{signature(thing) if inspect.isfunction(thing) else ''}"


def public_bases(cls):
    return [
        base.__name__ for base in cls.__bases__ if base.__name__ in pp.__all__ or "perfectplay" not in base.__module__
    ]


def python_surface():
    for name in pp.__all__:
        thing = getattr(pp, name)
        if isinstance(thing, type) and thing.__module__.startswith("perfectplay"):
            yield f"class {name}({', '.join(public_bases(thing))})"
            yield from members(name, thing)
        else:
            yield name + (signature(thing) if inspect.isfunction(thing) else "")
    game = pp.make("divisor")
    results = {
        "audit()[0]": pp.audit(game, "random")[0],
        "compare()": pp.compare(game, ["first"]),
        "simulate()": pp.simulate(game, games=2),
        "sweep()[0]": pp.sweep("divisor", n=[2])[0],
        "search()": pp.search(game),
        "stats()": pp.solve(game).stats(),
        "period()": pp.period(pp.make("subtraction")),
        "audit(simultaneous)[0]": pp.audit(pp.make("matrix"), "random")[0],
        "formula()": (formula := pp.formula(pp.make("duel", accuracies=(sympy.Symbol("p"), 1)))),
        "formula().pieces[0]": formula.pieces[0],
    }
    yield from (f"formula().{key}" for key in vars(formula) if not key.startswith("_"))
    for name, result in results.items():
        yield from members(name, type(result))
    yield from (f"distribution(of=...).{key}" for key in vars(pp.distribution(game, of="length")))
    yield from (f"conjecture().{key}" for key in vars(pp.conjecture("nim")) if not key.startswith("_"))
    yield from (f"audit().{key}" for key in vars(pp.audit(game, "first")) if not key.startswith("_"))
    for name in ("divisor", "duel", "matrix", "hackenbush"):
        for moves in (False, True):
            yield from (f"frame({moves=}) of {name}: {key}" for key in pp.solve(pp.make(name)).frame(moves))
    graph = pp.solve(game).graph()
    yield from (f"graph() node {key}" for key in graph.nodes[9])
    yield from (f"graph() edge {key}" for key in graph.edges[9, 8])


def keys(document, path):
    for each in document if isinstance(document, list) else [document]:
        for key, value in each.items() if isinstance(each, dict) else ():
            yield f"{path}.{key}"
            yield from keys(value if key != "parameters" or isinstance(value, list) else None, f"{path}.{key}")


def command_surface(cli, folder):
    for command in (name for name in app if not name.startswith("-")):
        yield f"perfectplay {command}"
        for argument in app[command].assemble_argument_collection(default_parameter=app.default_parameter):
            yield from (f"perfectplay {command} {flag}" for flag in argument.names if re.match("--?[a-z]", flag))
    with_files = f"solve duel --store {folder}", f"verify duel --store {folder}", f"explore duel -o {folder}/duel.html"
    for call in (*JSON_CALLS, *with_files):
        yield from keys(cli(f"{call} --json").json, f"json {call.split()[0]}")


def games_surface():
    for name, cls in perfectplay_games.perfectplay_games().items():
        yield f"game {name}: {cls.__module__}.{cls.__name__}"
        for field in attrs.fields(cls):
            yield f"game {name} {field.name}={field.default!r}"
        if name != "graph":
            game = cls()
            moves = game.moves(game.start(), *[0] * isinstance(game, pp.SimultaneousGame | pp.PartizanGame))
            yield f"game {name} starts at {game.start()!r}, first with {next(iter(moves), None)!r}"
    yield from (f"strategy {name}" for name in perfectplay_games.perfectplay_strategies())


def surface(cli, folder):
    return list(dict.fromkeys([*python_surface(), *command_surface(cli, folder), *games_surface()]))


def test_the_public_surface(cli, tmp_path):
    assert surface(cli, tmp_path) == Path(__file__).with_name("surface.txt").read_text().splitlines()
