"""What a rule ranges over, whether states or parameters, and how it answers for the one that a user asks about."""

import numbers
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from attrs import frozen

from perfectplay.analysis.conjectures.fields import Fields, Row
from perfectplay.errors import ParameterError, RulesError, UnknownStateError, brief
from perfectplay.rules.adjusted import START
from perfectplay.rules.base import State
from perfectplay.rules.parameters.fields import convert
from perfectplay.rules.views.base import View
from perfectplay.rules.views.partizan import as_turn, without_turn
from perfectplay.runtime.introspection import field_names


class Scope(Protocol):
    """A rule, with the way to apply it."""

    def value(self, state: State, keywords: Mapping[str, object]) -> int:
        """Return the nim-value, or 0 for a loss and more for a win. The state is START if only keywords were given."""

    def read(self, text: str) -> State:
        """Return the state that some text on the command line stands for."""


@frozen
class OverStates:
    """A rule over the fields of whole states."""

    rule: Callable[[Row], int]
    fields: Fields
    view: View

    def value(self, state: State, keywords: Mapping[str, object]) -> int:
        if self.view.partizan and as_turn(state).player:
            raise UnknownStateError("the rule is for Left to move, but in this state Right is")
        state = state_like(self.fields.example, state, keywords)
        try:
            state = without_turn(self.view.canonical_state(as_turn(state) if self.view.partizan else state))
        except RulesError as error:
            raise UnknownStateError(f"{brief(state)} is not a state of this game: {error}") from error.__cause__
        return self.rule(self.fields.row(state))

    def read(self, text: str) -> Any:
        return as_kind_of(self.fields.example, text)


@frozen
class OverParameters:
    """A rule for the start of a game, over the parameters that were swept. The others had the values in `fixed`."""

    rule: Callable[[Row], int]
    fields: Fields
    fixed: dict[str, object]

    def value(self, state: State, keywords: Mapping[str, object]) -> int:
        example: Any = self.fields.example
        if state is not START or not example.keys() <= keywords.keys() <= example.keys() | self.fixed.keys():
            wanted = ", ".join(f"{name}=..." for name in example)
            raise ParameterError(f"this rule is over parameters, so give it just these, by name: {wanted}")
        for name, value in self.fixed.items():
            if name in keywords and as_kind_of(value, keywords[name]) != value:
                raise UnknownStateError(f"the rule was checked only where {name} is {brief(value)}; sweep {name} too")
        return self.rule(self.fields.row({name: as_kind_of(example[name], keywords[name]) for name in example}))

    def read(self, text: str) -> State:
        return text  # `value` refuses it, and says what to give.


def state_like(example: Any, state: State, keywords: Mapping[str, object]) -> Any:
    """Return the state that a user means: one that is given whole, by its fields' names, or as `n` if it is an int."""
    names = _names_in(example)
    if state is not START and not keywords:
        if names and type(state) is tuple and len(state) == len(names):
            return type(example)(*state)
        return state
    if state is START and isinstance(example, numbers.Integral) and keywords.keys() == {"n"}:
        return as_kind_of(example, keywords["n"])
    if state is START and names and keywords.keys() == set(names):
        return type(example)(*(as_kind_of(getattr(example, name), keywords[name]) for name in names))
    raise ParameterError(f"this rule is over states, so give it one state, such as {brief(example)}")


def _names_in(example: object) -> list[str]:
    return list(getattr(example, "_fields", None) or field_names(type(example)) or ())


def as_kind_of(example: Any, given: Any) -> Any:
    """Return a value as one of the example's kind, if it is text, or is one int in place of a tuple of them."""
    if isinstance(given, str):
        if hasattr(example, "_fields"):
            return state_like(example, convert(given, tuple), {})
        return convert(given, type(example))
    return (given,) if type(example) is tuple and isinstance(given, numbers.Integral) else given
