"""The state that some moves lead to."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

from perfectplay.answers.wording import player_name
from perfectplay.errors import ParameterError, brief
from perfectplay.inputs.choices import fitting, items_in, wholly_fitting
from perfectplay.rules.adjusted import START, starting_at
from perfectplay.rules.base import CHANCE, AnyRules, Move, State, is_hashable
from perfectplay.rules.numbers import Exact, Numbers
from perfectplay.rules.views import view_of
from perfectplay.rules.views.base import View
from perfectplay.rules.views.partizan import Turn, without_turn
from perfectplay.rules.views.simultaneous import SimultaneousView

T = TypeVar("T")

_MOST_LISTED, _MOST_JOINED, _MOST_FORCED_TURNS = 30, 8, 100_000


class Opening(NamedTuple):
    """Where some moves lead, and what they leave behind."""

    state: State
    moves: int  # Without chance's turns.
    paid: tuple[Exact, ...]
    weight: Exact  # Of what is paid next, under a discount.


def position(game: AnyRules, moves: Iterable[object] | str) -> Any:
    """The state after these moves. Where a move or chance has several outcomes, the next item is the one that came up.

    An item is the move or the state itself, or text in the game's own words: what `describe` or `show` gives, or whole
    words of it that fit only one. `moves` may also be one text, with commas between its items.
    Simultaneous moves are one item, as a pair or as in "rock vs paper"; or an item for each player who has moves.
    In a partizan game the players alternate. Left starts, unless the moves fit better if Right does.
    """
    return without_turn(opening_of(game, moves).state)


def opening_of(
    game: AnyRules, moves: Iterable[object] | str, numbers: Callable[[int], Numbers] | None = None
) -> Opening:
    """`numbers` is as for `view_of`."""
    view = view_of(game, numbers=numbers)
    if not isinstance(moves, Iterable):
        raise ParameterError(f"moves must be a list, or text with commas between them, not {brief(moves)}")
    listed, starts = items_in(moves) if isinstance(moves, str) else list(moves), [view.start()]
    if view.partizan and view.origin is START:
        starts.append(Turn(without_turn(starts[0]), 1))
        starts.sort(key=lambda start: not _is_named_in_full(view, start, listed[:1]))
    failures = []
    for start in starts:
        items = _Items(listed, are_typed=isinstance(moves, str))
        try:
            return _played(view, start, items)
        except ParameterError as error:
            failures.append((items.taken, error))
    raise max(failures, key=lambda failure: failure[0])[1]


def _is_named_in_full(view: View, state: State, items: Sequence[object]) -> bool:
    """Whether one of them is the whole text of a move there, and not just some words of it."""
    texts = [view.describe(state, move) for move in view.moves(state)]
    return any(wholly_fitting(item, texts) for item in items if isinstance(item, str))


def _played(view: View, start: State, items: "_Items") -> Opening:
    opening, forced_turns = Opening(start, 0, view.numbers.vectors[0], 1), 0
    while items.are_left:
        is_chance = view.turn(opening.state) == CHANCE
        option = view.option(opening.state, None if is_chance else _move(view, opening.state, items))
        outcomes = list(dict.fromkeys(option.states))
        after = outcomes[0] if len(outcomes) == 1 else items.take(outcomes, view.show_in_a_line, "outcome")
        reward = view.numbers.vectors[option.rewards[option.states.index(after)] if option.rewards else 0]
        opening = Opening(
            state=after,
            moves=opening.moves + (not is_chance),
            paid=tuple(total + opening.weight * more for total, more in zip(opening.paid, reward, strict=True)),
            weight=opening.weight if is_chance else opening.weight * view.discount,
        )
        forced_turns = forced_turns + 1 if is_chance and len(outcomes) == 1 else 0
        if forced_turns > _MOST_FORCED_TURNS:
            raise items.error("comes after chance has begun to move for ever")
    return opening


def starting_after(game: AnyRules, moves: str | None, numbers: Callable[[int], Numbers] | None = None) -> AnyRules:
    return starting_at(game, opening_of(game, moves, numbers).state) if moves and moves.strip() else game


def _pair(view: SimultaneousView, state: State, pairs: list[Move], items: "_Items") -> Move:
    """One item for the pair, or one for each player who has moves."""
    if items.is_next_among(pairs):
        return items.take(pairs, str, "pair")
    sides, pair = view.sides(state), []
    parts = items.halves(" vs ", [view.describe_own(state, move) for move in sides[0]]) if all(sides) else items
    for player, side in enumerate(sides):
        if side and not parts.are_left:
            raise ParameterError(
                f"both players move at once, so add the move of player {player + 1} after the last item"
            )
        pair.append(parts.take(side, lambda move: view.describe_own(state, move), "legal move") if side else None)
    return tuple(pair)


def _move(view: View, state: State, items: "_Items") -> Move:
    if not (legal := list(dict.fromkeys(view.moves(state)))):
        raise items.error("comes after the end of the game")
    if isinstance(view, SimultaneousView):
        return _pair(view, state, legal, items)
    kind = f"{player_name(view, view.turn(state))} move" if view.partizan else "legal move"
    return items.take(legal, lambda move: view.describe(state, move), kind)


class _Items:
    """If they `are_typed`, they were split at commas, which may have been part of a move's own text."""

    def __init__(self, items: list[Any], are_typed: bool) -> None:
        self._items, self._are_typed, self._next = items, are_typed, 0
        self._number: int | None = None  # If they are all parts of one item: its place, for errors.

    @property
    def are_left(self) -> bool:
        return self._next < len(self._items)

    @property
    def taken(self) -> int:
        return self._next

    def error(self, problem: str) -> ParameterError:
        return ParameterError(
            f"item {self._number or self._next + 1} of the moves, {brief(self._items[self._next])}, {problem}"
        )

    def is_next_among(self, choices: Sequence[object]) -> bool:
        """As it is, and not as text."""
        return (
            self.are_left and not self._are_typed and is_hashable(item := self._items[self._next]) and item in choices
        )

    def halves(self, separator: str, whole_texts: list[str]) -> "_Items":
        """Takes the next item apart, if it is text with one such separator and not one of these; else gives itself."""
        item = self._items[self._next]
        if not isinstance(item, str) or item.count(separator) != 1 or wholly_fitting(item, whole_texts):
            return self
        self._next += 1
        halves = _Items(item.split(separator), are_typed=False)
        halves._number = self._next
        return halves

    def take(self, choices: Sequence[T], text_of: Callable[[T], str], kind: str) -> T:
        if self.is_next_among(choices):
            self._next += 1
            return choices[choices.index(self._items[self._next - 1])]
        texts = list(map(text_of, choices))
        if not self.are_left:
            raise ParameterError(f"the last move has several outcomes, so add the one that came up: {_listed(texts)}")
        is_text = isinstance(self._items[self._next], str)
        readings = self._readings(texts) if is_text else []
        if len(readings) == 1:
            ((place, count),) = readings
            self._next += count
            return choices[place]
        if readings:
            fits = _listed([texts[place] for place, _ in readings])
            advice = "; put double quotes round one that has a comma" if any(count > 1 for _, count in readings) else ""
            raise self.error(f"is ambiguous: it fits {fits}{advice}. The {kind}s are {_listed(texts)}")
        raise self.error(f"is no {kind} there. The {kind}s are {_listed(texts if is_text else list(choices))}")

    def _readings(self, texts: list[str]) -> list[tuple[int, int]]:
        """The choices that the next text may mean, each with how many items that takes."""
        ahead = self._items[self._next : self._next + (_MOST_JOINED if self._are_typed else 1)]
        whole = [
            (place, count)
            for count in range(1, len(ahead) + 1)
            for place in wholly_fitting(",".join(ahead[:count]), texts)
        ]
        return whole or [(place, 1) for place in fitting(ahead[0], texts)]


def _listed(choices: Sequence[object]) -> str:
    more = f" and {len(choices) - _MOST_LISTED:,} more" if len(choices) > _MOST_LISTED else ""
    return ", ".join(map(brief, choices[:_MOST_LISTED])) + more
