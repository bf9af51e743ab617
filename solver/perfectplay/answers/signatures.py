"""Names a move by where it leads, since its place in the list may change: equal sets can list in different orders.

A signature is the sum, over the move's branches, of a hash of the next state's number, the probability and the rewards.
"""

import zlib
from collections.abc import Iterable
from typing import TypeVar

import numpy as np

from perfectplay.graph import Graph, offsets, runs
from perfectplay.jit import Array
from perfectplay.memory import require_memory
from perfectplay.rules.numbers import Numbers, Vector, to_text

Words = TypeVar("Words", int, Array)  # The arrays are of uint64.

_MULTIPLIERS = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB


def _checksum(numbers: Vector) -> int:
    return zlib.crc32(" ".join(map(to_text, numbers)).encode())


def _hashed(state: Words, probability: Words, rewards: Words) -> Words:
    word = state * 0
    for part, multiplier in zip((state, probability, rewards), _MULTIPLIERS, strict=True):
        word = ((word + part + 1) * multiplier) & (2**64 - 1)
        word = word ^ (word >> 32)
    return word


def signature(numbers: Numbers, odds: int, states: Iterable[int], rewards: Iterable[int]) -> int:
    """Of one move. `rewards` is empty if nothing is paid."""
    paid = [numbers.vectors[reward] for reward in rewards] or [numbers.vectors[0]] * len(numbers.odds[odds])
    branches = zip(states, numbers.odds[odds], paid, strict=True)
    return int(
        sum(_hashed(state, _checksum((chance,)), _checksum(vector)) for state, chance, vector in branches) % 2**64
    )


def signature_in(graph: Graph, move: int, state_numbers: Array | None = None) -> int:
    """Of one of a graph's moves. `state_numbers` gives each state's number in the whole game, if that differs."""
    return signature(graph.numbers, *branches_in(graph, move, state_numbers))


def branches_in(graph: Graph, move: int, state_numbers: Array | None) -> tuple[int, list[int], list[int]]:
    """A move's odds, next states and rewards."""
    edges = graph.edges
    branches = slice(*edges.first_branch[move : move + 2]) if len(edges.first_branch) else slice(move, move + 1)
    states = edges.target[branches] if state_numbers is None else state_numbers[edges.target[branches]]
    odds = int(edges.odds[move]) if len(edges.odds) else 0
    return odds, states.tolist(), edges.reward[branches].tolist()


def certain_signatures(numbers: Numbers, states: Array, rewards: Array) -> Array:
    """Of moves that have one branch each."""
    paid = np.array(list(map(_checksum, numbers.vectors)), np.uint64)[rewards]
    return _hashed(states.astype(np.uint64), np.full(len(states), _checksum((1,)), np.uint64), paid)


def chosen_signatures(graph: Graph, choice: Array, state_numbers: Array | None = None) -> Array:
    """`signature`, bit for bit, of the move that each state chooses; 0 where there is none."""
    require_memory(48 * len(graph))
    edges, numbers, found = graph.edges, graph.numbers, np.zeros(len(graph), np.uint64)
    states = np.flatnonzero(np.diff(edges.first_move))
    moves = edges.first_move[states] + choice[states]
    first, end = (edges.first_branch[moves + step] if len(edges.first_branch) else moves + step for step in (0, 1))
    require_memory(72 * int((end - first).sum()))
    branches, odds = runs(first, end), edges.odds[moves] if len(edges.odds) else np.zeros(len(moves), np.int32)
    chances = np.array([_checksum((chance,)) for each in numbers.odds for chance in each], np.uint64)
    starts = offsets(np.array(list(map(len, numbers.odds))))[odds]
    rewards = edges.reward[branches] if len(edges.reward) else np.zeros(len(branches), np.int32)
    targets = edges.target[branches] if state_numbers is None else state_numbers[edges.target[branches]]
    paid = np.array(list(map(_checksum, numbers.vectors)), np.uint64)[rewards]
    if len(states):
        words = _hashed(targets.astype(np.uint64), chances[runs(starts, starts + end - first)], paid)
        found[states] = np.add.reduceat(words, offsets(end - first)[:-1])
    return found
