"""Turns perfect play into a rule of thumb: a small decision tree, which is a strategy that a person can follow."""

import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from attrs import evolve, frozen

from perfectplay.analysis.auditor import Auditor
from perfectplay.analysis.context import AnalysisContext, GivenStrategy
from perfectplay.analysis.profiles import ProfileSolver
from perfectplay.analysis.thumb.actions import Action, Named, plain_number
from perfectplay.analysis.thumb.decisions import Decisions
from perfectplay.analysis.thumb.features import Feature, Pair, user_features
from perfectplay.analysis.thumb.learning import Learner
from perfectplay.analysis.thumb.losses import Losses
from perfectplay.analysis.thumb.trees import Split, Tree
from perfectplay.errors import ParameterError, UnsolvableError, brief
from perfectplay.results.output import DisplayTable, Document, Request, TabularResult, number_keys, precision_text
from perfectplay.rules.base import AnyRules, Move, State
from perfectplay.rules.calls import listed
from perfectplay.rules.views.partizan import Turn
from perfectplay.rules.views.strategies import ConcreteView
from perfectplay.runtime.formatting import number_text, plural, printable
from perfectplay.runtime.kernels import Array
from perfectplay.runtime.numbers import Exactness, UserNumber
from perfectplay.runtime.progress import Progress, monitoring
from perfectplay.solution import Solution
from perfectplay.solvers.components import can_last

MOST_LEAVES, MOST_STATES = 32, 5_000_000
_LONGEST_FRACTION = 15


class _Leaf(NamedTuple):
    action: Action
    words: str
    may_be_illegal: bool
    may_tie: bool
    has_gaps: bool  # Whether some move leads to a state that lacks the action's number.

    @property
    def text(self) -> str:
        return self.words + " while it exists" * self.has_gaps + ", if you can" * self.may_be_illegal


class _Test(NamedTuple):
    feature: Feature
    threshold: float
    low: "_Test | _Leaf"
    high: "_Test | _Leaf"
    has_gaps: bool  # Whether some state that comes here lacks the number.

    def sides(self) -> list[tuple[str, "_Test | _Leaf"]]:
        """Return each side with its condition in words, in the order in which they are shown."""
        low, high = _conditions(self.feature, self.threshold)
        sides = [(high, self.high), (f"({low}, or there is none)" if self.has_gaps else low, self.low)]
        return sorted(sides, key=lambda side: len(list(_cases(side[1]))))  # The text then nests as little as it can.


def _conditions(feature: Feature, threshold: float) -> tuple[str, str]:
    """Return the words for a feature's being below a threshold, and for its reaching that."""
    name, number = feature.name, plain_number(threshold)
    if feature.is_flag and threshold == 1:
        return f"not {name}", name
    if isinstance(feature, Pair) and feature.sign < 0:
        if threshold < 0:
            name, number = Pair(feature.second, feature.first, -1).name, plain_number(-threshold)
            return f"{name} > {number}", f"{name} <= {number}"
        if threshold == 0:
            name, number = feature.first.name, feature.second.name
    return f"{name} < {number}", f"{name} >= {number}"


@frozen(repr=False)
class RuleOfThumb(TabularResult):
    """A strategy that is a small decision tree, which `rule_of_thumb` returns.

    Pass it wherever a strategy is wanted, or call it with (game, state) for its move. `print` shows the rule. It can be
    pickled, unless it uses a feature that cannot, such as a lambda.

    Attributes:
        loss: The value of perfect play, less what `evaluate` gives the rule against `"optimal"` in all the other seats.
            If the rule is for every seat, this is the mean over the seats.
        player: The player whom the rule is for, or `None` for every seat.
        mistakes: The number of mistakes that `audit` finds in the rule. There may be some though `loss` is 0, since
            play against `"optimal"` need not meet them.
        may_never_end: Whether play against perfect opponents may go on for ever. `loss` allows for that.
        exact: Whether `loss` is exact.
        error_bound: A proved bound on the error in `loss`, which is 0 if it is exact.

    Example:
        >>> game = pp.make("subtraction", n=7, takes=(1, 2))
        >>> rule = pp.rule_of_thumb(game, leaves=1, features={"n % 3": lambda heaps: sum(heaps) % 3})
        >>> rule(game, (5,)), rule.leaves, rule.loss
        ((3,), 1, 0)
    """

    _root: _Test | _Leaf
    player: int | None
    mistakes: int = 0
    _states: int = 0  # How many were audited.
    loss: UserNumber = 0
    may_never_end: bool = False
    exact: bool = True
    error_bound: float = 0

    @property
    def leaves(self) -> int:
        """The number of leaves in the tree."""
        return len(list(_cases(self._root)))

    @property
    def __name__(self) -> str:
        return f"rule of {self.leaves} {'leaf' if self.leaves == 1 else 'leaves'}"

    def __call__(self, game: AnyRules, state: State, *player: int) -> Move:
        """Return the rule's move. A partizan game also gives the player."""
        moves: tuple[Move, ...] = listed(game.moves, state, *player)
        if len(moves) == 1:
            return moves[0]
        state, node = Turn(state, *player) if player else state, self._root
        while isinstance(node, _Test):
            node = node.high if node.feature(state) >= node.threshold else node.low
        scores = [node.action.score(state, move, place) for place, move in enumerate(moves)]
        return moves[scores.index(max(scores))]

    def __str__(self) -> str:
        return printable("\n".join([*_lines(self._root), *self._fallback(), "", self._verdict()]), lines=True)

    def __repr__(self) -> str:
        loss = number_text(self.loss, _LONGEST_FRACTION)
        return f"<{self.__name__}, which loses {loss} and has {plural(self.mistakes, 'mistake')}>"

    def _fallback(self) -> list[str]:
        leaves = [leaf for _, leaf in _cases(self._root)]
        return [
            *["If several moves do that, play the first listed of them."] * any(leaf.may_tie for leaf in leaves),
            *["If you cannot, play the first listed move."] * any(leaf.may_be_illegal for leaf in leaves),
        ]

    def _verdict(self) -> str:
        verdict = f"Against perfect play, this rule loses {number_text(self.loss, _LONGEST_FRACTION)} a game"
        verdict += "." if self.player is None else f" in seat {self.player + 1}."
        verdict += " Play may never end." * self.may_never_end
        if not self.mistakes:
            return verdict
        mistakes = f"makes a mistake in {self.mistakes:,} of {plural(self._states, 'state')}"
        if self.loss:
            return f"{verdict}\nIt {mistakes}."
        return f"{verdict}\nBut it is not perfect: it {mistakes}, which other play may reach."

    def _tables(self, request: Request) -> list[DisplayTable]:
        rows = [(" and ".join(conditions) or "always", leaf.text) for conditions, leaf in _cases(self._root)]
        return [DisplayTable(" ".join([*self._verdict().splitlines(), *self._fallback()]), ["when", "play"], rows)]

    def _text(self, request: Request) -> Iterator[str]:
        yield f"{request.title()}: {precision_text(self.exact, self.error_bound)}\n"
        yield str(self)

    def _json(self, request: Request) -> Document:
        return {
            **request.heading(),
            "exact": self.exact,
            "error_bound": self.error_bound,
            **number_keys("loss", self.loss),
            "mistakes": self.mistakes,
            "may_never_end": self.may_never_end,
            "rule": "\n".join([*_lines(self._root), *self._fallback()]),
            "leaves": [{"when": conditions, "play": leaf.text} for conditions, leaf in _cases(self._root)],
        }


def _cases(node: _Test | _Leaf, conditions: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], _Leaf]]:
    """Yield each leaf, after the conditions that lead to it."""
    if isinstance(node, _Leaf):
        yield conditions, node
    else:
        for condition, side in node.sides():
            yield from _cases(side, (*conditions, condition))


def _lines(node: _Test | _Leaf) -> Iterator[str]:
    """Yield a tree as lines of `if`, `else if` and `else`."""
    keyword = "if"
    while isinstance(node, _Test):
        (condition, first), (_, node) = node.sides()
        if isinstance(first, _Leaf):
            yield f"{keyword} {condition}: {first.text}"
        else:
            yield f"{keyword} {condition}:"
            yield from (f"    {line}" for line in _lines(first))
        keyword = "else if"
    yield f"{'always' if keyword == 'if' else 'else'}: {node.text}"


def rule_of_thumb(
    game: AnyRules,
    *,
    leaves: int = 4,
    features: Mapping[str, Callable[[Any], object]] | None = None,
    player: int | None = None,
    exact: Exactness = "auto",
    solution: Solution | None = None,
    max_states: int | None = None,
    progress: Progress | bool | None = None,
) -> RuleOfThumb:
    """Find a small decision tree that loses little against perfect play.

    The search minimises what is lost in play, so a mistake counts by its size and by how often play meets it. It is a
    local search, so a better tree may exist; but the loss of the tree that it returns is exactly as `evaluate` has it.

    Args:
        game: The rules of a game of turns.
        leaves: The most leaves that the tree may have, from 1 to 32. Each says what to play.
        features: A dict `{name: function of the state}` of numbers or bools that the tree may test. It may always test
            the numbers in the state, and their sums and differences.
        player: The player whom the rule is for, counted from 0. By default, one rule serves every seat, and its loss is
            the mean over the seats.
        exact: `True` for a loss in fractions, `False` for floats, or `"auto"`, as for `solve`.
        solution: The game's solution, if you have it, which saves solving the game again.
        max_states: The number of states beyond which to raise `LimitError`. The default is 5 million.
        progress: `True` for a display on a terminal, or a function of (stage, done, total).

    Returns:
        A `RuleOfThumb`, which is a strategy.

    Raises:
        RulesError: The rules break their contract.
        ParameterError: The game has simultaneous moves or no choices, its states hold no numbers and there are no
            features, a feature raises or gives no number, or an argument is out of range.
        LimitError: The states do not fit in `max_states`, or in memory.
        UnsolvableError: A total is not finite, under perfect play or under every rule that was tried.

    Example:
        >>> game = pp.make("subtraction", n=7, takes=(1, 2))
        >>> print(pp.rule_of_thumb(game, leaves=1, features={"n % 3": lambda heaps: sum(heaps) % 3}))
        always: make n % 3 as small as you can
        <BLANKLINE>
        Against perfect play, this rule loses 0 a game.
    """
    if not isinstance(leaves, numbers.Integral) or not 1 <= leaves <= MOST_LEAVES:
        raise ParameterError(f"leaves must be a whole number from 1 to {MOST_LEAVES}, not {brief(leaves)}")
    given = user_features(features)
    with monitoring(progress) as monitor:
        most = MOST_STATES if max_states is None else max_states
        context = AnalysisContext(game, exact, monitor, solution, max_states=most)
        if context.view.simultaneous:
            raise ParameterError(
                f"{type(context.view.game).__name__} has simultaneous moves, where good play is mixed, and a rule of "
                "thumb is not; use `solve` for the mixed strategies, or `compare` to try rules of your own"
            )
        player = None if player is None else context.checked_player(player)
        seats = range(context.view.players) if player is None else [player]
        if not context.optimum.exact:  # The loss is then in floats, so to try fractions for the rule would be wasted.
            context.settings = evolve(context.settings, exact=False)
        solver = ProfileSolver(context)
        solver.value(None)  # It raises if the total is not finite.
        explored = solver.explore_every_move()
        decisions = Decisions(ConcreteView(context.view), explored, seats, given, monitor)
        learner = Learner(decisions, Losses(context, explored, seats), int(leaves), monitor)
        rule = RuleOfThumb(_in_words(learner.best(), decisions.rows, decisions, learner.actions), player)
        rule = _evaluated(rule, context, solver, seats)
        audit = Auditor(context, context.strategy(rule), player, by_cost=False)
        return evolve(rule, mistakes=len(audit), states=audit.states_checked)


def _in_words(tree: Tree, rows: Array, decisions: Decisions, actions: Sequence[Action]) -> _Test | _Leaf:
    """Return a tree that stands alone, with round thresholds, and plays as this one does in these rows."""
    if not isinstance(tree, Split):
        action = actions[tree]
        return _Leaf(
            action,
            decisions.words_for(action.move, rows) if isinstance(action, Named) else action.text,
            decisions.may_be_illegal(action, rows),
            decisions.may_tie(action, rows),
            decisions.has_gaps(action, rows),
        )
    values = decisions.column(tree.feature, rows)
    is_high, has_gaps = values >= tree.threshold, bool(np.isnan(values).any())
    threshold = _roundest(values[values < tree.threshold].max(initial=-math.inf), values[is_high].min())
    low = _in_words(tree.low, rows[~is_high], decisions, actions)
    high = _in_words(tree.high, rows[is_high], decisions, actions)
    return _Test(decisions.features[tree.feature], threshold, low, high, has_gaps)


def _roundest(below: float, least: float) -> float:
    """Return a number with few decimals that is above the first, and at most the second."""
    rounded = (float(np.floor(least * 10**digits)) / 10**digits for digits in range(10))
    return next((each for each in rounded if below < each <= least), float(least))


def _evaluated(rule: RuleOfThumb, context: AnalysisContext, solver: ProfileSolver, seats: Sequence[int]) -> RuleOfThumb:
    """Return the rule with what it comes to in these seats against "optimal", which may break ties in its own way."""
    perfect, found = solver.value(None), []
    for seat in seats:
        profile: list[GivenStrategy] = [rule if each == seat else "optimal" for each in range(context.view.players)]
        view = context.following(profile)
        try:
            found.append(solver.value(view))
        except UnsolvableError as error:
            raise UnsolvableError(
                "the best rule that was found may never end the game, and then has no finite total; "
                "allow more leaves, or give features that measure progress, such as the distance to the goal"
            ) from error
        graph = evolve(solver.explore(view).graph, discount=1)
        if len(graph.edges.target) and can_last(graph):
            rule = evolve(rule, may_never_end=True)
    losses = [perfect.value[seat] - each.value[seat] for seat, each in zip(seats, found, strict=True)]
    loss = sum(losses) / len(losses)
    if perfect.exact and all(each.exact for each in found):
        return evolve(rule, loss=loss)
    bound = perfect.error_bound + max(each.error_bound for each in found) + 2**-50 * float(sum(map(abs, losses)))
    return evolve(
        rule, loss=float(loss) if abs(loss) > bound or math.isinf(loss) else 0.0, exact=False, error_bound=bound
    )
