"""Strings, with a word for each character. A string that is one of a few known ones is a symbol (`OneOf`) instead."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from attrs import frozen

from perfectplay.compiler.inference import TypeEnv, TypeInference, recognises
from perfectplay.compiler.llvm import Word
from perfectplay.compiler.overloads import Intrinsic, not_inlined, overloads
from perfectplay.compiler.types.base import Body, NotRepresentableError, Type, Value
from perfectplay.compiler.types.composites import hash_combine
from perfectplay.compiler.types.ints import int_value
from perfectplay.compiler.types.layout import Layout, RowBits
from perfectplay.compiler.types.lists import stored
from perfectplay.compiler.types.sequences import LONGEST, Indexed, Span, item_at, spans_at, spilled
from perfectplay.compiler.types.tuples import RunLayout
from perfectplay.compiler.types.unions import OneOf

if TYPE_CHECKING:
    from perfectplay.compiler.builder import Builder
    from perfectplay.compiler.types.constants import Columns, ConstantPool

_MOST_WORDS = 128  # The most distinct strings that are held as symbols.
_RECURRING = 8  # How often, on average, each must occur among the samples.


class _Textual(Indexed):
    __slots__ = ()
    cls = str

    def merged(self, env: TypeEnv, other: Type) -> Type | None:
        if isinstance(other, OneOf) and other.classes == {str}:
            return self if set(map(len, other.symbols)) == {1} else TEXT
        return TEXT if isinstance(other, _Textual) else None

    def from_span(self, builder: Builder, span: Value) -> Value:
        return Value(TEXT, span.words)

    def layout(self, samples: Sequence[Any]) -> Layout:
        letters = OneOf(tuple(sorted(set("".join(samples)))) or (" ",))
        return TextLayout.fitted(letters, samples)


@frozen(cache_hash=True)
class _Char(_Textual):
    """The type of a string of one character. Its word is the code point."""

    is_flat = True

    def coerce(self, builder: Builder, value: Value) -> Value:
        return builder.lowered(value)

    def admits(self, obj: Any) -> bool:
        return type(obj) is str and len(obj) == 1

    def encode(self, memory: ConstantPool, objects: Sequence[Any]) -> Columns:
        if set(map(len, objects)) != {1}:
            raise NotRepresentableError
        return [list(map(ord, objects))]

    def unflatten(self, env: TypeEnv, words: Iterator[int]) -> Any:
        return chr(next(words))

    def hash(self, builder: Builder, value: Value) -> Word:
        return value.words[0]

    def length(self, builder: Builder, value: Value) -> Word:
        return 1

    def at(self, builder: Builder, value: Value, index: Word) -> Value:
        return value

    def for_each(self, builder: Builder, value: Value, body: Body) -> None:
        body(value)

    def span(self, builder: Builder, value: Value) -> Value:
        return Value(TEXT, spilled(builder, [value]).words)

    def compare(self, builder: Builder, relation: str, a: Value, b: Value) -> Value | None:
        if a.type != b.type:
            return Indexed.compare(self, builder, relation, a, b)
        return builder.bool_value(builder.icmp(a.words[0], relation, b.words[0]))


@frozen(cache_hash=True)
class _Text(_Textual, Span):
    """The type of a string of any length."""

    @property
    def item(self) -> Type:
        return CHAR

    def coerce(self, builder: Builder, value: Value) -> Value:
        value = builder.lowered(value)
        return value.type.span(builder, value)  # type: ignore[no-any-return]

    def encode(self, memory: ConstantPool, objects: Sequence[Any]) -> Columns:
        letters = np.frombuffer("".join(objects).encode("utf-32-le", "surrogatepass"), "<u4")
        return spans_at(memory.place(letters.astype(np.int64).tobytes()), CHAR, objects)

    def unflatten(self, env: TypeEnv, words: Iterator[int]) -> Any:
        return "".join(Span.unflatten(self, env, words))

    def hash(self, builder: Builder, value: Value) -> Word:
        """Emit a hash under which a string of one character agrees with the same `_Char`."""
        total = builder.slot(0)

        def add(letter: Value) -> None:
            so_far = builder.load_slot(total)
            scattered = builder.select(builder.icmp(so_far, "==", 0), 0, hash_combine(builder, so_far, 0))
            builder.store_slot(total, builder.op("add", scattered, letter.words[0]))

        self.for_each(builder, value, add)
        return builder.load_slot(total)


CHAR, TEXT = _Char(), _Text()


@recognises(lambda cls: cls is str)
def _infer(inference: TypeInference, objects: Sequence[Any]) -> Type:
    words = set(objects)
    recur = inference.tables and _RECURRING * len(words) <= len(objects)
    if len(words) <= _MOST_WORDS and (inference.complete or recur):
        return OneOf(tuple(sorted(words)))
    return CHAR if inference.complete and set(map(len, words)) == {1} else TEXT


@frozen
class TextLayout(RunLayout):
    """The layout of a string, as a sequence whose items have a `SymbolLayout` of the possible characters."""

    cls = str

    def object_of(self, code: int) -> Any:
        return "".join(RunLayout.object_of(self, code))

    def unpack(self, builder: Builder, row: RowBits, at: Word) -> Value:
        letters = RunLayout.unpack(self, builder, row, at)
        return Span.coerce(TEXT, builder, letters)


@Intrinsic
def _text_of(builder: Builder, letters: Value) -> Value:
    """Return the string of the characters in a tuple."""
    return Span.coerce(TEXT, builder, builder.lowered(letters))


@Intrinsic
def _letters(builder: Builder, text: Value) -> Value:
    """Return the argument of a string method as a string, and bail out if it is not one."""

    def lowered(each: Value) -> Value:
        builder.guard(issubclass(each.type.cls, str), f"a {each.type} in place of text")
        return builder.lowered(each)

    return builder.dispatch(text, lowered)


@overloads(ord)
def _ord(text: Any, /) -> Any:
    (letter,) = _letters(text)
    return _code_point(letter)


_code_point = Intrinsic(lambda builder, letter: int_value(builder.lowered(letter).words[0]))


@overloads(chr)
@Intrinsic
def _chr(builder: Builder, number: Value, /) -> Value:
    word = builder.integer(number)
    builder.guard(builder.in_range(word, 0x110000), "chr() of a number out of range")
    return Value(CHAR, (word,))


def _matches(text: Any, part: Any, index: Any) -> Any:
    for i in range(len(part)):
        if item_at(text, index + i) != item_at(part, i):
            return False
    return True


@not_inlined
def _search(text: Any, part: Any, first: Any, end: Any) -> Any:
    """Return the first index, from `first` on, at which `part` lies wholly before `end`, or -1."""
    for index in range(first, end - len(part) + 1):
        if _matches(text, part, index):
            return index
    return -1


def _bounds(text: Any, start: Any, end: Any) -> Any:
    first = 0 if start is None else max(start + len(text), 0) if start < 0 else start
    return first, len(text[:end])


@overloads(str.find)
def _find(text: Any, part: Any, start: Any = None, end: Any = None, /) -> Any:
    first, last = _bounds(text, start, end)
    return _search(_letters(text), _letters(part), first, last)


@overloads(str.rfind)
def _find_last(text: Any, part: Any, /) -> Any:
    index = _find(text[::-1], _letters(part)[::-1])
    return index if index < 0 else len(text) - len(part) - index


def _found(index: Any) -> Any:
    if index < 0:
        raise ValueError("index() of text that is not there")
    return index


@overloads(str.index)
def _index(text: Any, part: Any, start: Any = None, end: Any = None, /) -> Any:
    return _found(_find(text, part, start, end))


@overloads(str.rindex)
def _last_index(text: Any, part: Any, /) -> Any:
    return _found(_find_last(text, part))


@overloads(str.__contains__)
def _contains(text: Any, part: Any, /) -> Any:
    return _search(_letters(text), _letters(part), 0, len(text)) >= 0


@overloads(str.count)
def _count(text: Any, part: Any, start: Any = None, end: Any = None, /) -> Any:
    (index, last), text, part, total = _bounds(text, start, end), _letters(text), _letters(part), 0
    if len(part) == 1:
        for i in range(index, last):
            total += item_at(text, i) == item_at(part, 0)
        return total
    while (found := _search(text, part, index, last)) >= 0:
        index, total = found + max(len(part), 1), total + 1
    return total


def _affixes(given: Any) -> Any:
    return given if isinstance(given, tuple) else (given,)


@overloads(str.startswith)
def _starts_with(text: Any, prefixes: Any, start: Any = None, /) -> Any:
    first, _ = _bounds(text, start, None)
    return any(first + len(_letters(p)) <= len(text) and _matches(text, p, first) for p in _affixes(prefixes))


@overloads(str.endswith)
def _ends_with(text: Any, suffixes: Any, /) -> Any:
    return any(len(_letters(s)) <= len(text) and _matches(text, s, len(text) - len(s)) for s in _affixes(suffixes))


@overloads(str.join)
def _join(separator: Any, parts: Any, /) -> Any:
    listed = parts if isinstance(parts, list | tuple) else list(parts)
    if not separator and _are_letters(listed):
        return _text_of(tuple(listed))
    letters: Any = []
    for index, part in enumerate(listed):
        if index:
            letters.extend(separator)
        letters.extend(_letters(part))
    return _text_of(stored(letters))


@Intrinsic
def _are_letters(builder: Builder, items: Value) -> Value:
    """Return whether the type of a sequence shows that all its items are single characters."""
    types = list(items.type.parts(builder.env))
    return builder.bool_value(
        isinstance(items.type, Indexed) and all(typ == CHAR or CHAR.merged(builder.env, typ) == CHAR for typ in types)
    )


@not_inlined
def _pieces(text: Any, separator: Any, most: Any) -> Any:
    if not separator:
        raise ValueError("an empty separator")
    pieces: Any = []
    index = 0
    while len(pieces) != most and (found := _search(text, separator, index, len(text))) >= 0:
        pieces.append(text[index:found])
        index = found + len(separator)
    pieces.append(text[index:])
    return pieces


@overloads(str.split)
def _split(text: Any, /, sep: Any = None, maxsplit: Any = -1) -> Any:
    return NotImplemented if sep is None else list(_pieces(_letters(text), _letters(sep), maxsplit + 0))


@overloads(str.replace)
def _replace(text: Any, old: Any, new: Any, count: Any = -1, /) -> Any:
    return _letters(new).join(_pieces(_letters(text), _letters(old), count + 0))


@overloads(str.partition)
def _partition(text: Any, separator: Any, /) -> Any:
    pieces = _pieces(_letters(text), _letters(separator), 1)
    return (pieces[0], separator, pieces[1]) if len(pieces) > 1 else (pieces[0], "", "")


def _is_trimmed(letter: Any, letters: Any) -> Any:
    return letter.isspace() if letters is None else letter in _letters(letters)


@overloads(str.lstrip)
def _strip_left(text: Any, letters: Any = None, /) -> Any:
    first = 0
    while first < len(text) and _is_trimmed(text[first], letters):
        first += 1
    return text[first:]


@overloads(str.rstrip)
def _strip_right(text: Any, letters: Any = None, /) -> Any:
    end = len(text)
    while end and _is_trimmed(text[end - 1], letters):
        end -= 1
    return text[:end]


@overloads(str.strip)
def _strip(text: Any, letters: Any = None, /) -> Any:
    return _strip_right(_strip_left(text, letters), letters)


@overloads(str.ljust)
def _pad_right(text: Any, width: Any, fill: Any = " ", /) -> Any:
    return text + chr(ord(fill)) * (width - len(text))


@overloads(str.rjust)
def _pad_left(text: Any, width: Any, fill: Any = " ", /) -> Any:
    return chr(ord(fill)) * (width - len(text)) + text


def _recased(text: Any, lower: Any, upper: Any) -> Any:
    letters = []
    for letter in _letters(text):
        if letter > "\x7f":
            raise ValueError("a change of case beyond ASCII")
        shift = 32 * (lower and "A" <= letter <= "Z") - 32 * (upper and "a" <= letter <= "z")
        letters.append(chr(ord(letter) + shift))
    return letters[0] if _is_letter(text) else _text_of(stored(letters))


_is_letter = Intrinsic(lambda builder, text: builder.bool_value(text.type == CHAR))
overloads(str.lower)(lambda text: _recased(text, True, False))
overloads(str.upper)(lambda text: _recased(text, False, True))
overloads(str.swapcase)(lambda text: _recased(text, True, True))


@overloads(str.translate)
def _translate(text: Any, table: Any, /) -> Any:
    if type(table) is not dict:
        return NotImplemented
    images = (table.get(ord(letter), letter) for letter in text)
    return "".join([chr(image) if isinstance(image, int) else image for image in images if image is not None])


@not_inlined
def digits_of(number: Any, base: Any) -> Any:
    """Return the digits of a number that is not negative, in a base of up to 16."""
    letters = ["0123456789abcdef"[number % base]]
    while number := number // base:
        letters.append("0123456789abcdef"[number % base])
    return _text_of(stored(letters)[::-1])


@overloads(str)
def _str(obj: Any = "", /) -> Any:
    if _has_class(obj, str):
        return obj
    if _has_class(obj, int):
        return ("-" if obj < 0 else "") + digits_of(abs(obj), 10)
    return NotImplemented


@overloads(format)
def _format(obj: Any, spec: Any = "", /) -> Any:
    return _str(obj) if _is_empty(spec) else NotImplemented


_has_class = Intrinsic(lambda builder, obj, cls: builder.bool_value(obj.type.classes == {cls.type.value}))
_is_empty = Intrinsic(lambda builder, text: builder.bool_value(text.type.possible_values() == ("",)))


@overloads(bin)
def _bin(number: Any, /) -> Any:
    return ("-0b" if number < 0 else "0b") + digits_of(abs(number >> 0), 2)


def int_of_digits(text: Any) -> Any:
    """Return the number that a short string of ASCII digits spells, or -1 for any other string."""
    number = 0
    for letter in text:
        if not "0" <= letter <= "9" or number > LONGEST:
            return -1
        number = 10 * number + ord(letter) - ord("0")
    return number if text else -1
