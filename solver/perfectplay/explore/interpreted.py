"""Explores any game, in the interpreter."""

import math
import time
from array import array
from collections.abc import Sequence
from itertools import islice

import numpy as np

from perfectplay.errors import Error, LimitError, RulesError, brief
from perfectplay.explore.exploration import Discoveries, Exploration, assemble, layer_fault, with_path
from perfectplay.explore.limits import Limits, out_of_memory
from perfectplay.explore.state_list import StateList, is_nested
from perfectplay.graph import Edges
from perfectplay.jit import Array
from perfectplay.memory import require_memory
from perfectplay.progress import LONG_LIST, pulsing
from perfectplay.rules.base import State
from perfectplay.rules.calls import MOST_MOVES, in_order
from perfectplay.rules.views.base import View

_FULLY_CHECKED_STATES = 32
_MOST_FORECAST = 4


class Explorer:
    """An exploration that can pause and go on."""

    def __init__(self, view: View, starts: Sequence[State], limits: Limits) -> None:
        self.view, self.starts, self.limits = view, starts, limits
        self.states = StateList()
        for start in starts:
            self.states.add(view.key(start))
        self._roots, self._seconds = len(self.states), 0.0
        self._first_branch = array("i", () if view.methods.is_plain else (0,))
        self._mover, self._first_move = array("h"), array("i", (0,))
        self._payoff, self._odds, self._target, self._reward = (array("i") for _ in range(4))

    def run(self, most_work: int | None = None, most_seconds: float = math.inf) -> bool:
        """Explores until the end, or until the known states promise this many states and edges, or seconds.

        True at the end.
        """
        states, limits = self.states, self.limits
        try:
            while (done := len(self._mover)) < len(states):
                if (
                    most_work is not None and self._promised_work() >= most_work
                ) or self.promised_seconds() >= most_seconds:
                    return False
                try:
                    check_repeatable(self.view, states[done])
                    began = time.monotonic()
                    self._visit(states[done])
                    if done >= _FULLY_CHECKED_STATES:
                        self._visit_many(most_work, min(limits.monitor.due, began + most_seconds / 16))
                    self._seconds += time.monotonic() - began
                except MemoryError:
                    raise
                except (RulesError, LimitError) as error:
                    raise self._located(error, len(self._mover)) from error.__cause__
                limits.check(self.view, states, len(self._target), need=60 * len(states))
        except MemoryError:
            raise out_of_memory(states) from None
        return True

    def _promised_work(self) -> float:
        """The states that wait are taken to have as many edges as those that are done."""
        done, work = len(self._mover), len(self._mover) + len(self._target)
        return work * min(len(self.states) / max(done, 1), _MOST_FORECAST)

    def pace(self) -> float:
        """The seconds that a state or an edge has taken."""
        return self._seconds / max(len(self._mover) + len(self._target), 1)

    def promised_seconds(self) -> float:
        """For the states that are known, those that are done included."""
        return self._seconds * len(self.states) / max(len(self._mover), 1)

    def finish(self) -> Exploration:
        self.run()
        require_memory(32 * len(self.states) + 4 * len(self._target))
        self.states.seal()
        columns = (
            self._mover,
            self._payoff,
            self._first_move,
            self._first_branch,
            self._odds,
            self._target,
            self._reward,
        )
        edges = Edges(*(np.asarray(column) for column in columns))
        if self.view.methods.has_layers:
            self._check_layers(edges)
        return Exploration(assemble(self.view, edges), self.states)

    def _visit_many(self, most_work: int | None, due: float) -> None:
        """Goes on until a limit is due to be checked. Whatever is unusual is left to `_visit`."""
        view, states, target, movers = self.view, self.states, self._target, self._mover
        most_states = min(self.limits.max_states or 2**62, 2 * len(states))
        most_edges = len(target) + most_work // 32 if most_work else 2**31 - 2 * MOST_MOVES
        clock = time.monotonic
        numbers, add_edge, add_state = states.numbers, target.append, states.append
        methods = view.methods
        moves_of, payoffs, turn, play, canonical = (
            methods.moves,
            methods.payoffs,
            methods.turn,
            methods.play,
            methods.canonical,
        )
        is_plain, vector_id = methods.is_plain, view.numbers.vector_id
        number_of, shared, nested = numbers.get, states.shared, is_nested(states[-1])
        known_movers, count = range(view.mover_limit), len(states)
        while len(movers) < count <= most_states and len(target) < most_edges and clock() < due:
            state = states[len(movers)]
            if not is_plain:
                self._visit(state)
                count = len(states)
                continue
            try:
                mover = turn(state) if turn else 0
                moves = moves_of(state)
                # A longer list is left to `_visit`, which shows progress.
                for move in (
                    moves if type(moves) is list and len(moves) < LONG_LIST else islice(in_order(moves), LONG_LIST)
                ):
                    after = play(state, move) if play else move
                    if canonical:
                        after = canonical(after)
                    number = number_of(after)
                    if number is None:
                        add_state(after := shared(after) if nested else after)
                        number = numbers[after] = count
                        count += 1
                    add_edge(number)
                size = len(target) - self._first_move[-1]
                if mover not in known_movers or type(mover) is float or size >= LONG_LIST:
                    raise ValueError
                payoff = 0 if size else vector_id(payoffs(state))
                movers.append(mover)
            except MemoryError:
                raise
            except Exception:
                del target[self._first_move[-1] :]
                self._visit(state)
                count = len(states)
            else:
                self._payoff.append(payoff)
                self._first_move.append(len(target))

    def _visit(self, state: State) -> None:
        view, add, is_plain = self.view, self.states.add, self.view.methods.is_plain
        mover, options, payoff = view.expand(state)
        for option in options if len(options) < LONG_LIST else pulsing(options):
            self._target.extend(map(add, map(view.key, option.states) if view.methods.canonical else option.states))
            if not is_plain:
                self._first_branch.append(len(self._target))
                self._odds.append(option.odds)
                self._reward.extend(option.rewards)
        self._mover.append(mover)
        self._payoff.append(payoff)
        self._first_move.append(self._first_move[-1] + len(options))

    def _check_layers(self, edges: Edges) -> None:
        require_memory(48 * len(self.states) + 24 * len(edges.target))
        layers = np.array([self.view.layer(state) for state in pulsing(self.states)])
        first_edge = self._first_edges()
        sources = np.repeat(np.arange(len(layers), dtype=np.int32), np.diff(first_edge))
        for index in sources[layers[edges.target] < layers[sources]][:1].tolist():
            if fault := layer_fault(self.view, self.states[index]):
                raise self._located(fault, index)

    def _first_edges(self) -> Array:
        first_move = np.array(self._first_move)
        return first_move if self.view.methods.is_plain else np.array(self._first_branch)[first_move]

    def _located(self, error: Error, index: int) -> Error:
        path = Discoveries(self._first_edges(), np.array(self._target), self._roots).path_to(index)
        return with_path(error, self.view, self.starts, lambda: [self.states[step] for step in path])


def check_repeatable(view: View, state: State) -> None:
    """States that are hashed by identity would never be recognised, and the search would not end."""

    def successors() -> list[State]:
        moves = view.moves_of(view.turn(state), state)[:LONG_LIST]
        return [after for move in moves for after in view.option(state, move).states]

    first, second = successors(), successors()
    if first == second:
        return
    method = "transitions" if view.methods.has_odds else "play" if view.methods.play else "moves"
    culprit = next(filter(None, map(identity_hashed, first)), None)
    problem = f"gave {brief(first)} at first, and then {brief(second)}; "
    if culprit:
        problem += f"{culprit} is hashed by identity, so make it a NamedTuple or a @frozen attrs class"
    else:
        problem += "rules must give the same result every time, and chance belongs in transitions()"
    raise view.calls.breach(method, (state,), problem)


def identity_hashed(state: object) -> str | None:
    """The name of a class, in or of this state, whose instances equal only themselves."""
    cls = type(state)
    if isinstance(state, tuple | frozenset):
        return next(filter(None, map(identity_hashed, state)), None)
    if cls.__eq__ is object.__eq__:
        return cls.__name__ if cls.__hash__ is object.__hash__ and cls not in (object, type(None)) else None
    members = getattr(cls, "__slots__", None) or getattr(state, "__dict__", ())
    return identity_hashed(tuple(getattr(state, name, None) for name in members if not name.startswith("__")))
