"""Reads and sets the variables of a call or a comprehension, and finds the constants that it sees."""

from __future__ import annotations

import ast
import builtins
from contextlib import suppress
from typing import TYPE_CHECKING

from perfectplay.compiler.effects import Effect
from perfectplay.compiler.kinds.base import Value
from perfectplay.compiler.kinds.constants import UNBOUND, Constant, constant
from perfectplay.compiler.kinds.symbols import OneOf
from perfectplay.compiler.kinds.unions import Union
from perfectplay.compiler.obstacles import Place, UnsupportedError
from perfectplay.compiler.scopes import Scope
from perfectplay.compiler.standins import is_stand_in, order_blind

if TYPE_CHECKING:
    from perfectplay.compiler.machine import Machine

_UNBOUND = "a variable that has no value yet"


class Frame:
    """One scope that is being translated."""

    def __init__(self, machine: Machine, scope: Scope) -> None:
        self.machine, self.scope = machine, scope
        self.is_users = not is_stand_in(scope.home)
        self.chain, self.callers_place = machine.chain, machine.place

    def locate(self, node: ast.stmt | ast.expr) -> None:
        """Notes what is being translated. Control may have come back here from a generator's reader."""
        machine = self.machine
        machine.chain, machine.origin = self.chain, node
        machine.place = Place(self.scope.home.__code__, node.lineno) if self.is_users else self.callers_place

    def load(self, name: str, is_recorded: bool = True) -> Value:
        machine, owner = self.machine, self.scope.owner_of(name)
        if owner is None:
            return self._load_outer(name)
        if is_recorded and owner.home not in order_blind:
            machine.note_effect((owner.path, name), Effect.READ, is_variable=True)
        value = machine.names.get((owner.path, name))
        if value is None:  # Some way here has not assigned it, so from now on it starts as `UNBOUND`.
            raise machine.retranslate_with(owner.node, name)
        if isinstance(value.kind, Union | OneOf | Constant) and UNBOUND.kind.cls in value.kind.classes:
            return machine.dispatch(value, self._unless_unbound)
        return machine.usable(value)

    def _unless_unbound(self, value: Value) -> Value:
        self.machine.require(value.kind.cls is not UNBOUND.kind.cls, _UNBOUND)
        return value

    def _load_outer(self, name: str) -> Value:
        home = self.scope.home
        if name in home.__code__.co_freevars:
            with suppress(ValueError):
                return constant((home.__closure__ or ())[home.__code__.co_freevars.index(name)].cell_contents)
        elif name in home.__globals__ or hasattr(builtins, name):
            return constant(home.__globals__[name] if name in home.__globals__ else getattr(builtins, name))
        raise self.machine.bail(f"the undefined name {name}")

    def store(self, name: str, value: Value, effect: object = Effect.CHANGE, scope: Scope | None = None) -> None:
        machine, owner = self.machine, (scope or self.scope).owner_of(name)
        if owner is None:
            raise UnsupportedError(f"an assignment to `{name}`, which outlives the call", "keep it in the state")
        if effect is Effect.CHANGE and isinstance(value.kind, Constant):
            effect = value.kind  # Setting it to one constant commutes.
        if owner.home not in order_blind:
            machine.note_effect((owner.path, name), effect, is_variable=True)
        machine.names[owner.path, name] = value
