"""Answers questions about a partizan game. A whole state's form is the sum of those of its parts."""

from collections.abc import Sequence
from contextlib import suppress
from typing import cast

from perfectplay.answers.oracle import Oracle
from perfectplay.answers.settings import Settings
from perfectplay.errors import Error, UnknownStateError, brief
from perfectplay.explore.exploration import States
from perfectplay.explore.merging import SWAPS_THE_PLAYERS
from perfectplay.rules.base import State, is_hashable
from perfectplay.rules.numbers import Vector
from perfectplay.rules.views.base import Option
from perfectplay.rules.views.partizan import OptionsView, PartizanView, Turn, as_turn, without_turn
from perfectplay.sums.forms.arithmetic import plus, total
from perfectplay.sums.forms.canonical import ZERO, Canonical, NumberUpStar, of_number_up_star
from perfectplay.sums.forms.form import Form, as_form
from perfectplay.sums.forms.order import wins_moving_first
from perfectplay.sums.forms.simplifying import of_options
from perfectplay.sums.forms.writing import cut_text_of
from perfectplay.sums.unsplit import PartsOracle

_LONGEST_FORM_IN_AN_ERROR = 200


class PartizanOracle(PartsOracle):
    """Its queries take turns. Values have Left first."""

    view: PartizanView

    def __init__(
        self, view: PartizanView, starts: list[State], settings: Settings, parts: States, forms: Sequence[Canonical]
    ) -> None:
        super().__init__(view, starts, settings)
        self.parts, self._forms = parts, forms
        self._options = OptionsView(view.game, by_parts=True)
        self.unit = "part" if self._options.methods.parts else "state"

    @property
    def states(self) -> States:
        return _BothTurns(self.parts)

    @property
    def listed_states(self) -> States:
        return self.parts

    def own_form(self, state: State) -> State:
        own, player = as_turn(state)
        number = self.parts.find(own) if isinstance(own, tuple) and is_hashable(own) else None
        return Turn(own if number is None else self.parts[number], player)

    def form(self, state: State) -> Canonical:
        """Of a state, or of a turn."""
        state = without_turn(state)
        try:
            hash(state)
            numbers = [self.parts.find(self._options.key(part)) for part in self._options.parts(state)]
        except (TypeError, Error) as error:
            raise UnknownStateError(f"{brief(state)} is not a state of this game: {error}") from error.__cause__
        if None in numbers:
            raise self.unknown(state)
        return total(self._forms[number] for number in cast("list[int]", numbers))

    def value(self, state: State) -> Vector:
        mover = self.view.turn(state)
        winner = mover if wins_moving_first(self.form(state), mover) else 1 - mover
        return (-1, 1) if winner else (1, -1)

    def worth(self, option: Option) -> Vector:
        return self.value(option.states[0])

    def grundy(self, state: State, if_quick: bool = False) -> None:
        self.require_solved(state)

    def require_follows_from_moves(self, state: State) -> None:
        """Raises RulesError unless `parts` and `canonical` give a state the same form as its moves do."""
        view, options = self.view, self._options
        turns = Turn(state, 0), Turn(state, 1)
        by_moves = of_options(*([self.form(each.states[0]) for each in view.expand(turn).options] for turn in turns))
        if (as_solved := self.form(state)) is by_moves:
            return
        solved, true = (cut_text_of(form, _LONGEST_FORM_IN_AN_ERROR) for form in (as_solved, by_moves))
        parts = options.parts(state)
        if parts != [state]:
            for part in parts:
                if options.parts(part) == [part]:  # The fault may be that of `canonical`, in this part.
                    with suppress(UnknownStateError):
                        self.require_follows_from_moves(part)
            problem = (
                f"gave {brief(parts)}, whose values add to {solved}, but the state's moves give {true}; "
                "each move must change just one part, and no part may be left out, here or after any move"
            )
            raise options.calls.breach("parts", (state,), problem)
        is_negative = plus(as_solved, by_moves) is ZERO
        fix = SWAPS_THE_PLAYERS if is_negative else "keep in the result all that affects play"
        problem = f"gave {brief(options.key(state))}, whose value is {solved}, but the state's moves give {true}; {fix}"
        raise options.calls.breach("canonical", (state,), problem)


class _BothTurns:
    """Each part twice: with Left to move, and then with Right."""

    def __init__(self, parts: States) -> None:
        self._parts = parts

    def __len__(self) -> int:
        return 2 * len(self._parts)

    def __getitem__(self, index: int, /) -> State:
        return Turn(self._parts[index // 2], index % 2)

    def find(self, key: State, /) -> int | None:
        state, player = as_turn(key)
        return None if (number := self._parts.find(state)) is None else 2 * number + player


def form_of(oracle: Oracle, state: State) -> Form | None:
    """Of a state in any kind of solution."""
    if isinstance(oracle, PartizanOracle):
        return as_form(oracle.form(state))
    nim_value = oracle.grundy(state)
    return None if nim_value is None else as_form(of_number_up_star(NumberUpStar(0, 0, nim_value)))
