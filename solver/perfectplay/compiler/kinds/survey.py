"""Finds the kind of some Python objects: a table of constants, sample states, or the interpreter's answers."""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import Any, TypeVar

from attrs import Factory, evolve, frozen

from perfectplay.compiler.facts import Facts
from perfectplay.compiler.kinds import register_all
from perfectplay.compiler.kinds.base import Kind, join_all

Inference = Callable[["Survey", Sequence[Any]], Kind]
"""Gives the kind of some objects of one class."""
F = TypeVar("F", bound=Inference)

_inferences: list[tuple[Callable[[type], bool], Inference]] = []


def recognises(is_mine: Callable[[type], bool]) -> Callable[[F], F]:
    """Registers the inference for some classes. No two may claim the same class."""

    def register(inference: F) -> F:
        _inferences.append((is_mine, inference))
        return inference

    return register


def inference_for(cls: Any) -> Inference | None:
    """None for a class whose objects compiled code can only tell apart."""
    return _inference_for(cls)


@functools.lru_cache(maxsize=256)
def _inference_for(cls: Any) -> Inference | None:
    register_all()
    return next((inference for is_mine, inference in _inferences if is_mine(cls)), None)


@frozen
class Survey:
    facts: Facts = Factory(Facts)
    site: Hashable = ()  # For the lists, sets and dicts among the objects.
    origin: Hashable = None  # Theirs, as in `Constant`.
    complete: bool = True  # Whether these are all the objects that will ever be there, and not a sample.
    tables: bool = True  # Whether recurring texts, and the items of sets, may be taken to come from a fixed table.
    universes: dict[type, set[Any]] | None = None  # In states: the items that their sets hold, by class.

    def kind_of(self, objects: Sequence[Any], part: Hashable = None) -> Kind:
        """`part` tells apart the places within the objects of the call before."""
        from perfectplay.compiler.kinds.symbols import infer_symbols

        self.facts.budget.require_for_table(len(objects))
        survey = evolve(self, site=(self.site, part))
        classes = sorted(set(map(type, objects)), key=lambda cls: (cls.__module__, cls.__qualname__))
        groups = [objects if len(classes) == 1 else [o for o in objects if type(o) is cls] for cls in classes]
        kinds = [(inference_for(type(group[0])) or infer_symbols)(survey, group) for group in groups]
        return join_all(self.facts, kinds)
