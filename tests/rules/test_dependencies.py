"""Rules depend on attributes that they read in any way, and a kept walk through their class finds as a new one does."""

import random
import sys
from types import ModuleType

import pytest

import perfectplay as pp
from perfectplay.rules.dependencies import Dependencies

TEMPLATE = "{0.prize}"


class Prized(pp.Game):
    __match_args__ = ("prize",)
    players, prize, unused = 1, 3, 4


class ByKeyword(Prized):
    def payoffs(self, state):
        match self:
            case Prized(prize=amount):
                return (amount,)


class ByPosition(Prized):
    def payoffs(self, state):
        match self:
            case Prized(amount):
                return (amount,)


class ByField(Prized):
    def payoffs(self, state):
        return (int("{0.prize:d}".format(self)),)  # noqa: UP030, UP032


class ByTemplate(Prized):
    def payoffs(self, state):
        return (int(TEMPLATE.format(self)),)


@pytest.mark.parametrize("cls", [ByKeyword, ByPosition, ByField, ByTemplate])
def test_the_attribute_is_a_dependency(cls):
    names = {variable.name for variable in Dependencies(cls()).variables.values()}
    assert names & {"prize", "unused"} == {"prize"}


def drawing(*_):
    return random.random()


def editable_class():
    """Return a new class of games, and the function that changes a variable in its closure."""
    helper, table = abs, [abs]

    class Base(pp.Game):
        players = 1

        def payoffs(self, state):
            import loaded_later

            return (loaded_later.prize(self.extra),)

    class Editable(Base):
        def moves(self, state, first=None, *, second=None):
            return [helper(state), table[0](state), OUTER(state), self.moves.__func__.attached]

    def set_helper(function):
        nonlocal helper
        helper = function

    Editable._table = table
    return Editable, set_helper


OUTER = abs


def module_that_draws():
    module = ModuleType("loaded_later")
    module.prize = drawing
    return module


EDITS = {
    "global": lambda game, patch, _: patch.setitem(globals(), "OUTER", drawing),
    "closure": lambda game, patch, set_helper: set_helper(drawing),
    "list": lambda game, patch, _: game._table.append(drawing),
    "new method": lambda game, patch, _: setattr(type(game), "play", drawing),
    "special method": lambda game, patch, _: setattr(type(game), "__getattr__", drawing),
    "method of a base": lambda game, patch, _: setattr(type(game).__base__, "payoffs", drawing),
    "bases": lambda game, patch, _: setattr(type(game), "__bases__", (type("Other", (pp.Game,), {"play": drawing}),)),
    "code": lambda game, patch, _: setattr(type(game).payoffs, "__code__", drawing.__code__),
    "default": lambda game, patch, _: setattr(type(game).moves, "__defaults__", (drawing,)),
    "keyword default": lambda game, patch, _: type(game).moves.__kwdefaults__.update(second=drawing),
    "function's attribute": lambda game, patch, _: setattr(type(game).moves, "attached", drawing),
    "game's attribute": lambda game, patch, _: setattr(game, "extra", drawing),
    "import": lambda game, patch, _: patch.setitem(sys.modules, "loaded_later", module_that_draws()),
}


def findings(game):
    found = Dependencies(game)
    kept = found.variables.keys(), found.containers.keys(), set(found.usages), set(found.classes), found.attributes
    return found.may_draw, found.written, found.has_library_objects, kept


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_between_two_walks_is_seen(edit, monkeypatch):
    cls, set_helper = editable_class()
    game = cls()
    assert not Dependencies(game).may_draw
    EDITS[edit](game, monkeypatch, set_helper)
    found = findings(game)
    assert found[0]
    monkeypatch.setattr(Dependencies, "_take_up", lambda *_: None)
    assert found == findings(game)


def test_the_code_of_a_class_is_walked_once_and_keeps_nothing_of_one_game(monkeypatch):
    cls, _ = editable_class()
    first, second = cls(), cls()
    first.extra = drawing
    assert Dependencies(first).may_draw
    monkeypatch.delattr(Dependencies, "_visit_function")
    assert not Dependencies(second).may_draw


def test_a_computed_name_counts_as_a_use_of_a_games_own_attribute():
    class Computed(pp.Game):
        def moves(self, state):
            return getattr(self, state)

    game = Computed()
    game.discount = 0.5
    assert "discount" in Dependencies(game).attributes
