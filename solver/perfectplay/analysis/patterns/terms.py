"""The language of rules: terms, their operators, and their exact values.

A term is a tree of operators over a case's fields and constants. Its `bits` are the length of its description, which
ranks it among the rules that fit, and sets how much evidence it needs.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum
from functools import reduce
from typing import Any, NamedTuple

from perfectplay.analysis.patterns import arithmetic

Row = tuple[int, ...]


class Term(NamedTuple):
    """An operator with its operands. `data` is a field's index, a constant's value, or what is excepted."""

    op: str
    args: tuple["Term", ...]
    data: Any
    bits: float


class Level(IntEnum):
    """How tightly an expression binds. One that binds less tightly than its place needs is put in parentheses."""

    CHOICE = 0
    OR = 1
    AND = 2
    TEST = 3
    PHRASE = 4
    BITWISE = 5
    SUM = 6
    PRODUCT = 7
    ATOM = 8


class Form(NamedTuple):
    """A way to write an operator: a template, how tightly it binds, and how tightly its operands must."""

    template: str
    level: Level
    operands: Level


class Operator(NamedTuple):
    """A function, with the bits that it adds to a term, and its forms in Python and in words."""

    function: Callable[..., Any]
    bits: float
    source: Form
    words: Form


def _infix(symbol: str, function: Callable[..., Any], bits: float, level: Level) -> Operator:
    form = Form(f"{{}} {symbol} {{}}", level, Level.ATOM if level == Level.BITWISE else Level(level + 1))
    return Operator(function, bits, form, form)


def _call(function: Callable[..., Any], bits: float, words: str = "", level: Level = Level.PHRASE) -> Operator:
    source = Form(function.__name__ + "({all})", Level.ATOM, Level.CHOICE)
    operands = Level.PHRASE if level == Level.TEST else Level.ATOM
    return Operator(function, bits, source, Form(words, level, operands) if words else source)


def _test(function: Callable[..., Any], bits: float, words: str) -> Operator:
    return _call(function, bits, words, Level.TEST)


def _parity(remainder: int, bits: float, name: str) -> Operator:
    source = Form(f"{{}} % 2 == {remainder}", Level.TEST, Level.PRODUCT)
    return Operator(lambda n: n % 2 == remainder, bits, source, Form(f"{{}} is {name}", Level.TEST, Level.PHRASE))


def _method(function: Callable[..., Any], bits: float, words: str) -> Operator:
    source = Form(f"{{}}.{function.__name__}()", Level.ATOM, Level.ATOM)
    return Operator(function, bits, source, Form(words, Level.PHRASE, Level.ATOM))


def _written(function: Callable[..., Any], bits: float, source: str, words: str, level: Level) -> Operator:
    operands = Level(min(level + 1, Level.ATOM))
    return Operator(function, bits, Form(source, level, operands), Form(words, level, operands))


def _total(function: Callable[..., Any], bits: float, source: str, words: str) -> Operator:
    return Operator(function, bits, Form(source, Level.ATOM, Level.CHOICE), Form(words, Level.PHRASE, Level.CHOICE))


OPERATORS: dict[str, Operator] = {
    "+": _infix("+", operator.add, 2, Level.SUM),
    "-": _infix("-", operator.sub, 2.25, Level.SUM),
    "*": _infix("*", operator.mul, 3, Level.PRODUCT),
    "//": _infix("//", operator.floordiv, 3.5, Level.PRODUCT),
    "%": _infix("%", operator.mod, 2, Level.PRODUCT),
    "^": _infix("^", operator.xor, 2.5, Level.BITWISE),
    "&": _infix("&", operator.and_, 6, Level.BITWISE),
    "|": _infix("|", operator.or_, 6, Level.BITWISE),
    "min": _call(min, 3),
    "max": _call(max, 3),
    "gcd": _call(math.gcd, 4),
    "abs": _call(abs, 1),
    "isqrt": _call(math.isqrt, 6),
    "bit length": _method(int.bit_length, 4, "the bit length of {}"),
    "popcount": _method(int.bit_count, 5, "the number of 1 bits in {}"),
    "lowest bit": _call(arithmetic.lowest_bit, 5, "the lowest set bit of {}"),
    "twos": _call(arithmetic.twos, 4.5, "the exponent of 2 in {}"),
    "odd part": _call(arithmetic.odd_part, 6, "the odd part of {}"),
    "factors": _call(arithmetic.count_factors, 5, "the number of prime factors of {} (with repeats)"),
    "primes": _call(arithmetic.count_primes, 6, "the number of distinct prime factors of {}"),
    "zeckendorf": _call(arithmetic.least_zeckendorf_term, 7, "the least term in the Zeckendorf representation of {}"),
    "golden": _call(arithmetic.times_golden_ratio, 5, "floor({} * the golden ratio)", Level.ATOM),
    "at": _written(operator.getitem, 3, "{}[{}]", "{}[{}]", Level.ATOM),
    # Of all the heaps.
    "xor": _total(arithmetic.xor, 2, "xor({})", "the xor of {}"),
    "sum": _total(sum, 2, "sum({})", "the sum of {}"),
    "len": _total(len, 3, "len({})", "the length of {}"),
    "least": _total(lambda heaps: min(heaps, default=0), 3, "min({}, default=0)", "the minimum of {}"),
    "most": _total(lambda heaps: max(heaps, default=0), 2.25, "max({}, default=0)", "the maximum of {}"),
    "common": _total(lambda heaps: math.gcd(*heaps), 4, "gcd(*{})", "the gcd of {}"),
    "count": _written(tuple.count, 4, "{}.count({})", "{}.count({})", Level.ATOM),
    "sorted": _written(lambda heaps: tuple(sorted(heaps)), 3, "sorted({})", "sorted({})", Level.ATOM),
    "alternate": _written(lambda heaps, first: heaps[first::2], 3, "{}[{}::2]", "{}[{}::2]", Level.ATOM),
    "tuple": _written(lambda *items: items, 0, "({all})", "({all})", Level.ATOM),
    # Conditions.
    "==": _infix("==", operator.eq, 2, Level.TEST),
    "!=": _infix("!=", operator.ne, 4, Level.TEST),
    "<=": _infix("<=", operator.le, 3, Level.TEST),
    "<": _infix("<", operator.lt, 3, Level.TEST),
    ">=": _infix(">=", operator.ge, 3.5, Level.TEST),
    ">": _infix(">", operator.gt, 3.5, Level.TEST),
    "in": _written(lambda item, items: item in items, 2, "{} in {}", "{} is in {}", Level.TEST),
    "even": _parity(0, 2, "even"),
    "odd": _parity(1, 2.5, "odd"),
    "power": _test(arithmetic.is_power, 1, "{} is a power of {}"),
    "square": _test(arithmetic.is_square, 5, "{} is a square"),
    "triangular": _test(arithmetic.is_triangular, 5, "{} is a triangular number"),
    "fibonacci": _test(arithmetic.is_fibonacci, 5, "{} is a Fibonacci number"),
    "prime": _test(arithmetic.is_prime, 5, "{} is a prime"),
    "wythoff": _test(arithmetic.is_lower_wythoff, 7, "{} is a positive multiple of the golden ratio, rounded down"),
    "below golden": _call(arithmetic.is_below_golden_ratio, 5, "{} < the golden ratio * {}", Level.TEST),
    "balanced": _test(arithmetic.is_balanced, 5, "the number of 1 bits of {} in each binary place is a multiple of {}"),
    "not": _written(operator.not_, 2, "not {}", "it is not so that {}", Level.AND),
    "and": _infix("and", operator.and_, 2, Level.AND),
    "or": _infix("or", operator.or_, 3.25, Level.OR),
    "reversed": Operator(
        operator.ne,
        4,
        Form("{} != {}", Level.TEST, Level.ATOM),
        Form("{}, except that this is reversed when {}", Level.CHOICE, Level.OR),
    ),
    "if": _written(
        lambda test, then, other: then if test else other,
        5,
        "{1} if {0} else {2}",
        "{1} if {0}, and otherwise {2}",
        Level.CHOICE,
    ),
    # The root of a rule for outcomes, whose value is 1 for a win and 0 for a loss.
    "loses": _written(operator.not_, 0, '"loss" if {} else "win"', "loses exactly when {}", Level.CHOICE),
    "wins": _written(bool, 0.25, '"win" if {} else "loss"', "wins exactly when {}", Level.CHOICE),
}

_OPPOSITES = {"==": "!=", "<=": ">", "<": ">=", "even": "odd"}
_OPPOSITES |= {second: first for first, second in _OPPOSITES.items()}

HEAPS = Term("heaps", (), None, 1)
"""The whole row, where that is a tuple of heaps."""


def field(index: int, choices: int = 1) -> Term:
    """Return the term for one number of a row, which is one of so many that vary."""
    return Term("field", (), index, 1 + math.log2(choices))


def number_bits(number: int) -> float:
    """Return the length of a number's description."""
    return 1 + 1.5 * math.log2(abs(number) + 1) + (number < 0)


def constant(number: int) -> Term:
    """Return the term for a number."""
    return Term("constant", (), int(number), number_bits(int(number)))


def literal(items: tuple[Any, ...] | frozenset[Any], bits: float) -> Term:
    """Return the term for a table or a set of constants."""
    return Term("constant", (), items, bits)


def make(op: str, *operands: Term | int) -> Term:
    """Return an operator applied to terms and numbers."""
    args = tuple(each if isinstance(each, Term) else constant(each) for each in operands)
    return Term(op, args, None, OPERATORS[op].bits + sum(arg.bits for arg in args))


def fold(op: str, terms: Sequence[Term]) -> Term:
    """Join one or more terms with a binary operator."""
    return reduce(lambda left, right: make(op, left, right), terms)


def shifted(term: Term, amount: int) -> Term:
    """Return a term plus a constant."""
    return make("+" if amount > 0 else "-", term, abs(amount)) if amount else term


def linear(parts: Sequence[tuple[int, Term]], offset: int) -> Term:
    """Return the sum of multiples of terms, and a constant."""
    total = None
    for factor, term in sorted(parts, key=lambda part: part[0] < 0):
        if factor:
            multiple = term if abs(factor) == 1 else make("*", abs(factor), term)
            if total is None and factor < 0:
                total, offset = constant(offset), 0
            total = multiple if total is None else make("+" if factor > 0 else "-", total, multiple)
    return constant(offset) if total is None else shifted(total, offset)


def each(body: Term, heaps: Term) -> Term:
    """Return the term for the values of `body`, a term of one field, at each of the heaps."""
    return heaps if body.op == "field" else Term("each", (heaps,), body, heaps.bits + body.bits)


def negated(condition: Term) -> Term:
    """Return the condition that holds where this one does not."""
    if condition.op == "not":
        return condition.args[0]
    if condition.op not in _OPPOSITES:
        return make("not", condition)
    op = _OPPOSITES[condition.op]
    return condition._replace(op=op, bits=condition.bits + OPERATORS[op].bits - OPERATORS[condition.op].bits)


def subterms(term: Term) -> Iterator[Term]:
    """Yield a term and all of its operands, at any depth."""
    yield term
    for arg in term.args:
        yield from subterms(arg)


def fields_in(term: Term) -> set[Term]:
    """Return the fields that a term reads."""
    return {part for part in subterms(term) if part.op == "field"}


def evaluate(term: Term, row: Row) -> Any:
    """Return the exact value of a term in one case."""
    match term.op:
        case "field":
            return row[term.data]
        case "constant":
            return term.data
        case "heaps":
            return row
        case "each":
            return tuple(evaluate(term.data, (heap,)) for heap in evaluate(term.args[0], row))
        case "except":
            key, exceptions = evaluate(term.args[1], row), dict(term.data)
            return exceptions[key] if key in exceptions else evaluate(term.args[0], row)
        case "halving":
            return _halve(evaluate(term.args[0], row), *term.data)
        case "if":
            return evaluate(term.args[1 if evaluate(term.args[0], row) else 2], row)
        case "and":
            return all(evaluate(arg, row) for arg in term.args)
        case "or":
            return any(evaluate(arg, row) for arg in term.args)
    return OPERATORS[term.op].function(*(evaluate(arg, row) for arg in term.args))


def _halve(n: int, first: int, value: int, even: Term, odd: Term) -> int:
    """Return g(n), given that g(first) is `value`, and the terms for g(2k) and g(2k+1), whose fields are k and g(k)."""
    for shift in reversed(range(n.bit_length() - first)):
        value = evaluate(odd if n >> shift & 1 else even, (n >> (shift + 1), value))
    return value
