"""The one program that is compiled for each game: it expands a state onto a tape of words.

    head:    mover, number of records, layer, [payoffs]
    record:  mark, next state's row, [its layer], [probability], [rewards]

There is a record for each branch. A number takes two words (`kinds.NUMBER`). Payoffs are there only if the game
is over and is not impartial; the other bracketed parts, only if the game defines their method.
"""

from typing import Any

from perfectplay.compiler import calls, code, kinds, operators, sequences
from perfectplay.compiler.kinds import Value, constant, record
from perfectplay.compiler.program import Program
from perfectplay.compiler.statements import Function
from perfectplay.compiler.values import Machine
from perfectplay.explore.shapes import Fixed, Shape, Word, row_width
from perfectplay.rules.base import CHANCE
from perfectplay.rules.model import Model

HEAD = 3
SAME_MOVE, NEW_MOVE, EMPTY_MOVE = range(3)  # The marks. A move of a sum may leave no parts.

_LONGEST_RECORD = 4
_MISFIT = "a state of another shape than the first ones"


def record_width(model: Model, shape: Shape) -> int:
    return 1 + row_width(shape) + model.layered + 2 * model.branching + 2 * model.players * model.rewarding


def compile_expansion(model: Model, shape: Shape) -> Program:
    """The program's argument is the address of a state's row."""
    return Program(lambda frame: _Writer(frame, model, shape).expansion())


class _Writer:
    def __init__(self, frame: Function, model: Model, shape: Shape) -> None:
        self.frame, self.machine, self.model, self.shape = frame, frame.machine, model, shape
        self.tape = self.machine.load(self.machine.context, code.TAPE)
        self.tape_end = self.machine.load(self.machine.context, code.TAPE_END)
        self.records = self.machine.variable()
        self.state = _read(self.machine, shape, self.machine.argument)

    def expansion(self) -> int:
        machine, model = self.machine, self.model
        mover = 0 if model.alternating else machine.integer(self.ask("turn", self.state))
        machine.store(self.tape, 0, mover)
        if model.layered:
            machine.store(self.tape, 2, machine.integer(self.ask("layer", self.state)))
        machine.fork(
            machine.test(mover, "==", int(CHANCE)) if model.branching else False,
            lambda: self.move(constant(None)),
            lambda: self.ask("moves", self.state, body=self.move),
        )
        records = machine.get(self.records)
        machine.store(self.tape, 1, records)
        if not model.alternating:
            valid = machine.below(mover, model.players)
            chance = machine.test(mover, "==", int(CHANCE))

            def over() -> None:
                machine.require(machine.builder.not_(chance), "a wrong turn")
                machine.store(self.tape, 0, machine.select(valid, mover, 0))
                self.vector(machine.offset(self.tape, HEAD), "payoffs", self.state)

            allowed = machine.op("or_", valid, chance) if model.branching else valid
            machine.fork(machine.test(records, "==", 0), over, lambda: machine.require(allowed, "a wrong turn"))
        return 0

    def ask(self, method: str, *arguments: Value, body: sequences.Body | None = None) -> Value:
        with self.machine.inside(hash(method)):
            callee = calls.attribute(self.frame, constant(self.model.game), method)
            return self.frame.call(callee, list(arguments), {}, body)

    def move(self, move: Value) -> None:
        machine = self.machine
        first = machine.get(self.records)

        def outcome(pair: Value) -> None:
            probability, after = sequences.unpack(machine, pair, 2)
            probability = machine.number(probability)
            machine.when(machine.truth(probability), lambda: self.branch(first, move, after, probability))

        if self.model.branching:
            self.ask("transitions", self.state, move, body=outcome)
            machine.require(machine.test(machine.get(self.records), "!=", first), "a move that leads nowhere")
            return
        after = self.ask("play", self.state, move)
        if not self.model.splitting:
            self.branch(first, move, after)
            return
        self.ask("parts", after, body=lambda part: self.branch(first, move, part))
        machine.when(machine.test(machine.get(self.records), "==", first), lambda: self.new_record(EMPTY_MOVE))

    def branch(self, first: Any, move: Value, after: Value, probability: Value | None = None) -> None:
        machine, model = self.machine, self.model
        key = self.ask("canonical", after) if model.merges else after
        mark = machine.select(machine.test(machine.get(self.records), "==", first), NEW_MOVE, SAME_MOVE)
        address = self.new_record(mark)
        machine.store(address, 1, 0)
        _write(self.frame, self.shape, machine.offset(address, 1), key)
        words = [machine.integer(self.ask("layer", key))] if model.layered else []
        words += probability.words if probability else ()
        at = 1 + row_width(self.shape)
        for index, word in enumerate(words):
            machine.store(address, at + index, word)
        if model.rewarding:
            self.vector(machine.offset(address, at + len(words)), "rewards", self.state, move, after)

    def new_record(self, mark: code.Word) -> Any:
        machine, width = self.machine, record_width(self.model, self.shape)
        count = machine.get(self.records)
        address = machine.offset(self.tape, machine.op("add", machine.op("mul", count, width), HEAD))
        machine.leave_unless(machine.test(machine.offset(address, width), "<=", self.tape_end), code.OUT_OF_SPACE)
        machine.set(self.records, machine.op("add", count, 1))
        machine.store(address, 0, mark)
        return address

    def vector(self, address: Any, method: str, *arguments: Value) -> None:
        machine, players, wrong = self.machine, self.model.players, "a wrong number of payoffs or rewards"
        count = machine.variable()
        machine.set(count, 0)

        def entry(value: Value) -> None:
            machine.require(machine.test(machine.get(count), "<", players), wrong)
            machine.write(address, machine.get(count), machine.number(value))
            machine.set(count, machine.op("add", machine.get(count), 1))

        self.ask(method, *arguments, body=entry)
        machine.require(machine.test(machine.get(count), "==", players), wrong)


def _read(machine: Machine, shape: Shape, address: Any) -> Value:
    if isinstance(shape, Word):
        return Value(kinds.BOOL if shape.cls is bool else kinds.INT, (machine.load(address),))
    if isinstance(shape, Fixed):
        if shape.cls is tuple and len(shape.fields) > _LONGEST_RECORD and set(shape.fields) == {Word(int)}:
            return Value(kinds.Run(tuple, kinds.INT), (address, code.word(len(shape.fields))))
        items = []
        for field in shape.fields:
            items.append(_read(machine, field, address))
            address = machine.offset(address, field.width)
        return record(items, shape.cls)
    length, first = machine.load(address), machine.offset(address, 1)
    if shape.item == Word(int):
        return Value(kinds.Run(tuple, kinds.INT), (first, length))

    def feed(body: sequences.Body) -> None:
        width = shape.item.width
        machine.count(
            lambda: length,
            lambda i: body(_read(machine, shape.item, machine.offset(first, machine.op("mul", i, width)))),
        )

    with machine.inside(id(shape)):
        return sequences.as_tuple(machine, constant(sequences.Stream(machine, feed)))


def _write(frame: Function, shape: Shape, address: Any, value: Value) -> None:
    machine = frame.machine
    value = machine.present(value)
    if isinstance(shape, Word):
        if not operators.is_whole(value) and value.kind is not kinds.NUMBER:
            raise machine.bail(_MISFIT)
        word = machine.integer(value)
        if shape.cls is bool:
            machine.require(machine.below(word, 2), _MISFIT)
        machine.store(address, 0, word)
    elif kinds.python_class(value.kind) is not (shape.cls if isinstance(shape, Fixed) else tuple):
        raise machine.bail(_MISFIT)
    elif isinstance(shape, Fixed):
        for field, item in zip(shape.fields, sequences.unpack(machine, value, len(shape.fields)), strict=True):
            _write(frame, field, address, item)
            address = machine.offset(address, field.width)
    else:
        run = machine.as_run(value)
        length = run.words[1]
        machine.require(machine.test(length, "<=", shape.capacity), _MISFIT)
        for index in range(1, shape.width):
            machine.store(address, index, 0)
        machine.store(address, 0, length)

        def item_at(index: Any) -> None:
            place = machine.offset(address, machine.op("add", machine.op("mul", index, shape.item.width), 1))
            _write(frame, shape.item, place, machine.read(run, index))

        machine.count(lambda: length, item_at)
