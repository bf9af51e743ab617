"""The compiled successor function of a game, and the calls of its rules from which that is made.

The function takes a state's row, and writes these words to the output buffer:

    head:    mover, number of records, layer, [payoffs]
    record:  tag, next state's row, [its layer], [probability], [rewards]

There is a record for each branch. A number takes two words (see `types.ints.IS_INT`). Payoffs are present only if the
game is over, and the other bracketed parts only if the view's `Methods` provide them.
"""

from collections.abc import Callable, Iterable
from types import FunctionType

from perfectplay.compiler import calls
from perfectplay.compiler.builder import Builder
from perfectplay.compiler.effects import OUTPUT, Effect, count_unordered_loops
from perfectplay.compiler.folding import fold
from perfectplay.compiler.functions import Consumer, FusedConsumer
from perfectplay.compiler.llvm import OUT_OF_SPACE, AliasClass, Context, Word
from perfectplay.compiler.statements import skips_unsupported
from perfectplay.compiler.types.base import UNKNOWN, Body, Value
from perfectplay.compiler.types.bit_sets import BitSet
from perfectplay.compiler.types.constants import NONE, constant
from perfectplay.compiler.types.ints import INT, int_value
from perfectplay.compiler.types.layout import Layout, RowBits
from perfectplay.compiler.types.parameters import Parameter
from perfectplay.compiler.types.tuples import record
from perfectplay.rules.base import CHANCE, AnyRules, SimultaneousGame
from perfectplay.rules.calls import in_order
from perfectplay.rules.numbers import is_possible
from perfectplay.rules.views.base import View

HEAD = 3
SAME_MOVE, NEW_MOVE, EMPTY_MOVE = range(3)  # The tags of records. A move of a sum may leave no parts.

_RULES = ("turn", "moves", "play", "transitions", "payoffs", "rewards", "canonical", "layer", "parts", "options")
_LISTED = "listed"  # A flag of a rule's name: its items are put in a list before any is read.


def require_compiled(builder: Builder, game: AnyRules, *functions: object) -> None:
    """Prevent the game's rules, and these functions, from being left to the interpreter as a helper may be."""
    names = (*_RULES, "is_chance") if isinstance(game, SimultaneousGame) else _RULES
    methods = [getattr(type(game), name, None) for name in names]
    methods += [getattr(function, "__func__", function) for function in functions]
    builder.unit.rules.update(each.__code__ for each in methods if isinstance(each, FunctionType))


class RuleCalls:
    """An emitter of calls to the methods of `owner`, which is a view's `Methods` or the game itself.

    An unsupported construct in one method is recorded and skipped, so that those in the other methods are reported too.
    """

    def __init__(self, builder: Builder, owner: object) -> None:
        self._builder, self._owner = builder, owner

    def _call(self, method: str, arguments: tuple[Value, ...], consumer: Consumer | None) -> Value:
        builder = self._builder
        builder.call_stack, builder.location = (), None
        with builder.inside(method):
            result = calls.call(builder, constant(getattr(self._owner, method)), list(arguments), {}, consumer)
        builder.location = None
        return result

    def call(self, method: str, *arguments: Value) -> Value:
        """Emit a call of the named method. Its result has the type `UNKNOWN` if the method cannot be compiled."""
        results = [Value(UNKNOWN)]
        skips_unsupported(self._builder, lambda: results.append(self._call(method, arguments, None)))
        return results[-1]

    def for_each(self, method: str, *arguments: Value, body: Body) -> None:
        """Emit a loop over all that the named method returns, in the order in which the interpreter lists it.

        Items are taken as they are made, unless the making of one could change an earlier one. The interpreter reads
        none until it has them all, so those are put in a list first.
        """
        builder = self._builder

        def loop(items: Value) -> None:
            if items.type.compile_time_only and _LISTED in builder.env.read(method).flags:
                items = builder.apply(list, items)

            def take(item: Value) -> None:
                if items.type.compile_time_only and _may_change(builder, item):
                    raise builder.retranslate_with(method, _LISTED)
                builder.note_effect(OUTPUT, Effect.APPEND)
                body(item)

            for_each_listed(builder, items, take)

        self.consume(method, *arguments, consumer=FusedConsumer(loop))
        if builder.unit.unsupported:
            skips_unsupported(builder, lambda: body(Value(UNKNOWN)))

    def consume(self, method: str, *arguments: Value, consumer: Consumer) -> None:
        """Emit a call of the named method, and pass its result to the consumer."""
        skips_unsupported(self._builder, lambda: self._call(method, arguments, consumer))


def _may_change(builder: Builder, item: Value) -> bool:
    """Return whether a value holds something mutable, or a generator, which reads its variables only when it runs."""
    return any(typ.compile_time_only or not typ.hashable for typ in item.type.nested(builder.env))


def for_each_listed(builder: Builder, items: Value, body: Body) -> None:
    """Emit a loop over what a rule returns, in the order in which a view lists it: a set is sorted first."""

    def of_one_class(each: Value) -> Value:
        if each.type.cls in (set, frozenset):
            each = fold(builder, _in_order, [each]) or each
        if isinstance(each.type, BitSet) and len(each.type.item.members()) == 1:
            each.type.for_each_in_storage_order(builder, each, body)
        elif each.type.cls in (set, frozenset) and list(each.type.parts(builder.env)) == [INT]:
            builder.for_each(builder.apply(sorted, each), body)
        else:
            builder.for_each(each, body)
        return NONE

    if items.type.classes.isdisjoint((set, frozenset)):
        builder.for_each(items, body)
    else:
        builder.dispatch(items, of_one_class)


def _in_order(items: Iterable[object]) -> tuple[object, ...]:
    return tuple(in_order(items))


def record_width(view: View, layout: Layout) -> int:
    """Return the number of words in one record of the output."""
    methods = view.methods
    numbers = methods.has_probabilities + view.players * methods.has_rewards
    return 1 + layout.width + methods.has_layers + 2 * numbers


def write_expansion(view: View, layout: Layout, builder: Builder, row: Word) -> None:
    """Emit the successor function for the state whose row is at the address `row`."""
    require_compiled(builder, view.game, *view.methods)
    _Writer(builder, view, layout).expansion(layout.unpack(builder, RowBits(builder, row, layout.width), 0))


class _Writer:
    """The emitter of the successor function.

    The count of records is kept in the output buffer, so that each move and each branch can be a routine of its own.
    """

    def __init__(self, builder: Builder, view: View, layout: Layout) -> None:
        self.builder, self.view, self.layout = builder, view, layout
        self.rules, self.output = RuleCalls(builder, view.methods), builder.context(Context.OUTPUT)

    def _put(self, address: Word, index: Word, word: Word) -> None:
        self.builder.store(address, index, word, AliasClass.OUTPUT)

    def _records(self) -> Word:
        return self.builder.load(self.output, 1, AliasClass.COUNT)

    def _integer(self, value: Value) -> Word:
        """Emit the value as an integer. After an unsupported construct, emit a word that is not a constant."""
        return self._records() if value.type is UNKNOWN else self.builder.integer(value)

    def _in_routine(self, write: Callable[..., None], *arguments: Value) -> None:
        def body(inner: Builder, *parameters: Value) -> Value:
            skips_unsupported(inner, lambda: write(_Writer(inner, self.view, self.layout), *parameters))
            return NONE

        builder = self.builder
        builder.unit.has_unordered_moves |= write is _Writer.move and count_unordered_loops(builder) > 0
        for argument in arguments:
            builder.storable(argument.type)
        builder.call_routine(write, body, arguments)

    def expansion(self, state: Value) -> None:
        builder, view = self.builder, self.view
        builder.store(self.output, 1, 0, AliasClass.COUNT)
        mover = self._integer(self.rules.call("turn", state)) if view.methods.turn else 0
        self._put(self.output, 0, mover)
        if view.methods.has_layers:
            self._put(self.output, 2, self._integer(self.rules.call("layer", state)))
        is_chance = builder.icmp(mover, "==", int(CHANCE))
        builder.if_else(
            view.methods.has_probabilities and is_chance,
            lambda: self._in_routine(_Writer.move, state, NONE),
            lambda: self.rules.for_each("moves", state, body=lambda move: self._in_routine(_Writer.move, state, move)),
            noted=True,
        )
        is_player = builder.in_range(mover, view.mover_limit)

        def over() -> None:
            builder.guard(builder.not_(is_chance), "a wrong turn")
            self._put(self.output, 0, builder.select(is_player, mover, 0))
            self.vector(builder.offset(self.output, HEAD), "payoffs", state)

        allowed = builder.or_(is_player, view.methods.has_probabilities and is_chance)
        is_over = builder.icmp(self._records(), "==", 0)
        builder.if_else(is_over, over, lambda: builder.guard(allowed, "a wrong turn"), noted=True)

    def move(self, state: Value, move: Value) -> None:
        builder, first = self.builder, self._records()
        builder.require_hashable(move)

        def branch(after: Value, probability: Value = NONE) -> None:
            tag = builder.select(builder.icmp(self._records(), "==", first), NEW_MOVE, SAME_MOVE)
            self._in_routine(_Writer.branch, state, move, after, int_value(tag), probability)

        def outcome(pair: Value) -> None:
            if pair.type is UNKNOWN:
                branch(pair, pair)
                return
            probability, after = builder.unpack(pair, 2)
            words = self._number(probability)
            is_kept = builder.truth(builder.for_each_member(probability, lambda each: builder.apply(is_possible, each)))
            builder.if_then(is_kept, lambda: branch(after, record(list(map(int_value, words)))), noted=True)

        if self.view.methods.has_probabilities:
            self.rules.for_each("transitions", state, move, body=outcome)
            builder.guard(builder.icmp(self._records(), "!=", first), "a move that leads nowhere")
        elif self.view.methods.parts:
            after = self._played(state, move)
            builder.require_hashable(after)
            self.rules.for_each("parts", after, body=branch)
            builder.if_then(builder.icmp(self._records(), "==", first), lambda: self.new_record(EMPTY_MOVE), noted=True)
        else:
            branch(self._played(state, move))

    def _played(self, state: Value, move: Value) -> Value:
        return self.rules.call("play", state, move) if self.view.methods.play else move

    def branch(self, state: Value, move: Value, after: Value, tag: Value, probability: Value) -> None:
        builder, view, width = self.builder, self.view, self.layout.width
        builder.require_hashable(after)
        key = self.rules.call("canonical", after) if view.methods.canonical else after
        address = self.new_record(tag.words[0])
        row = RowBits(builder, builder.offset(address, 1), width)
        row.clear()
        skips_unsupported(builder, lambda: self.layout.pack_any(builder, row, 0, key))
        words = [self._integer(self.rules.call("layer", key))] if view.methods.has_layers else []
        for index, word in enumerate([*words, *probability.words], 1 + width):
            self._put(address, index, word)
        if view.methods.has_rewards:
            first = 1 + width + len(words) + 2 * view.methods.has_probabilities
            self.vector(builder.offset(address, first), "rewards", state, move, after)

    def new_record(self, tag: Word) -> Word:
        """Emit the start of a record with this tag, and return its address."""
        builder, width, count = self.builder, record_width(self.view, self.layout), self._records()
        address = builder.offset(self.output, builder.op("add", builder.op("mul", count, width), HEAD))
        fits = builder.icmp(builder.offset(address, width), "<=", builder.context(Context.OUTPUT_END))
        builder.exit_unless(fits, OUT_OF_SPACE)
        builder.store(self.output, 1, builder.op("add", count, 1), AliasClass.COUNT)
        self._put(address, 0, tag)
        return address

    def _number(self, value: Value) -> tuple[Word, ...]:
        builder = self.builder

        def words(each: Value) -> Value:
            return record(list(map(int_value, each.type.number(builder, each))))

        def of_member(member: Value) -> Value:
            if isinstance(member.type, Parameter) and member.type.is_deferred:
                return words(member)
            return builder.dispatch(member, lambda each: words(builder.lowered(each)))

        return builder.for_each_member(value, of_member).words

    def vector(self, address: Word, method: str, *arguments: Value) -> None:
        """Emit a call of a method that returns a payoff vector, and store the vector at this address."""
        builder, players, wrong = self.builder, self.view.players, "a wrong number of payoffs or rewards"
        count = builder.slot(0)

        def entry(value: Value) -> None:
            builder.note_effect(OUTPUT, Effect.CHANGE)
            position = builder.load_slot(count)
            builder.guard(builder.icmp(position, "<", players), wrong)
            for index, word in enumerate(self._number(value)):
                self._put(address, builder.op("add", builder.op("mul", position, 2), index), word)
            builder.store_slot(count, builder.op("add", position, 1))

        def entries(vector: Value) -> None:
            is_listed = not any(issubclass(cls, set | frozenset | dict | bytes) for cls in vector.type.classes)
            builder.guard(is_listed, "payoffs or rewards that are not a sequence")
            builder.for_each(vector, entry)

        with builder.recording(apart=True) as events:
            self.rules.consume(method, *arguments, consumer=entries)
        # The order of the entries matters to loops in this method, and not to one over the moves.
        builder.events.update(event for event in events if event.target != OUTPUT)
        builder.guard(builder.icmp(builder.load_slot(count), "==", players), wrong)
