"""Emits the indexing of arrays and lists, with no checks of bounds, and their allocation.

Each call of a kernel has a heap, which is a chain of blocks with the newest first. `%heap` points to its start.

    | next block | end of this block | a list's items, or null | unused | an array's items, or a list's header |

An array or a list holds only numbers, so a new one can leave a function only in its result. On returning, a function
therefore frees each block that is newer than its call and that the result does not point into. At the end of a loop's
body it does the same, keeping what its variables point into.
"""

import ast
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from perfectplay.runtime.jit import arithmetic
from perfectplay.runtime.jit.emitter import NOTHING, Emitter, Operand, Typed, lowered, number, strides_of
from perfectplay.runtime.jit.types import INT, ArrayType, ListType, TupleType, word_types

RUNTIME = """
declare ptr @PyMem_RawMalloc(i64)
declare ptr @PyMem_RawCalloc(i64, i64)
declare ptr @PyMem_RawRealloc(ptr, i64)
declare void @PyMem_RawFree(ptr)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

; Return the address of so many new bytes, or null.
define internal ptr @allocate(ptr %heap, i64 %bytes, i1 %zeroed) noinline {
  %size = add i64 %bytes, 32
  %possible = icmp sge i64 %bytes, 0
  br i1 %possible, label %request, label %refused
request:
  ; calloc pays only where it maps fresh pages. For a small block, it is slower than malloc and memset.
  %is_large = icmp sgt i64 %bytes, 4096
  %is_mapped = and i1 %zeroed, %is_large
  br i1 %is_mapped, label %zeros, label %anything
zeros:
  %cleared = call ptr @PyMem_RawCalloc(i64 %size, i64 1)
  br label %check
anything:
  %raw = call ptr @PyMem_RawMalloc(i64 %size)
  br label %check
check:
  %block = phi ptr [%cleared, %zeros], [%raw, %anything]
  %is_null = icmp eq ptr %block, null
  br i1 %is_null, label %refused, label %link
link:
  %next = load ptr, ptr %heap
  %end = getelementptr i8, ptr %block, i64 %size
  %with_next = insertvalue [3 x ptr] zeroinitializer, ptr %next, 0
  %header = insertvalue [3 x ptr] %with_next, ptr %end, 1
  store [3 x ptr] %header, ptr %block
  store ptr %block, ptr %heap
  %data = getelementptr i8, ptr %block, i64 32
  %is_dirty = xor i1 %zeroed, %is_mapped
  br i1 %is_dirty, label %clear, label %done
clear:
  call void @llvm.memset.p0.i64(ptr %data, i8 0, i64 %bytes, i1 false)
  br label %done
done:
  ret ptr %data
refused:
  ret ptr null
}

; Free the blocks that are newer than %oldest, except those that one of the %count addresses at %roots points into.
define internal void @release(ptr %heap, ptr %oldest, ptr %roots, i64 %count) noinline {
start:
  br label %visit
visit:
  %link = phi ptr [%heap, %start], [%block, %test], [%link, %free]
  %block = load ptr, ptr %link
  %is_done = icmp eq ptr %block, %oldest
  br i1 %is_done, label %done, label %open
open:
  %header = load [3 x ptr], ptr %block
  %end = extractvalue [3 x ptr] %header, 1
  br label %search
search:
  %index = phi i64 [0, %open], [%following, %test]
  %is_unused = icmp eq i64 %index, %count
  br i1 %is_unused, label %free, label %test
test:
  %place = getelementptr ptr, ptr %roots, i64 %index
  %root = load ptr, ptr %place
  %following = add i64 %index, 1
  %is_after = icmp ugt ptr %root, %block
  %is_before = icmp ule ptr %root, %end
  %is_inside = and i1 %is_after, %is_before
  br i1 %is_inside, label %visit, label %search
free:
  %next = extractvalue [3 x ptr] %header, 0
  %items = extractvalue [3 x ptr] %header, 2
  store ptr %next, ptr %link
  call void @PyMem_RawFree(ptr %items)
  call void @PyMem_RawFree(ptr %block)
  br label %visit
done:
  ret void
}
"""
_ITEMS, _LENGTH, _CAPACITY = -2, 0, 1  # Where the words of a list are, from its address.


class Span(NamedTuple):
    """A slice with no step. A bound that is left out is None."""

    start: Typed | None = None
    stop: Typed | None = None


# Allocation.


def _allocate(emitter: Emitter, size: Operand, is_zeroed: bool) -> str:
    data = emitter.emit(f"call ptr @allocate(ptr %heap, i64 {size}, i1 {int(is_zeroed)})")
    emitter.fail_unless(emitter.emit(f"icmp ne ptr {data}, null"))
    emitter.allocations += 1
    return data


def new_array(emitter: Emitter, shape: Typed, dtype: Any, is_zeroed: bool) -> Typed:
    """Emit `np.zeros` or `np.empty`."""
    shape = lowered(shape)
    lengths = [emitter.integer(each) for each in (shape.items if isinstance(shape.type, TupleType) else [shape])]
    size: Operand = np.dtype(dtype).itemsize
    for each in lengths:
        size = emitter.emit(f"mul i64 {size}, {each}")
    return Typed(ArrayType(np.dtype(dtype).name, len(lengths)), (_allocate(emitter, size, is_zeroed), *lengths))


def addresses_in(values: Iterable[Typed]) -> list[str]:
    """Return the operands that point to the arrays and lists in these values."""
    return list(dict.fromkeys(each for value in values for each in value.operands if each.startswith("ptr")))


def release(emitter: Emitter, kept: Iterable[Typed]) -> None:
    """Free what the current function has allocated, except for the arrays and lists in these values."""
    addresses = addresses_in(kept)
    oldest, roots = emitter.at_start("load ptr, ptr %heap"), emitter.at_start(f"alloca [{len(addresses)} x ptr]")
    for index, address in enumerate(addresses):
        emitter.do(f"store {address}, ptr {emitter.emit(f'getelementptr ptr, ptr {roots}, i64 {index}')}")
    emitter.do(f"call void @release(ptr %heap, ptr {oldest}, ptr {roots}, i64 {len(addresses)})")


# Indexing.


def length(emitter: Emitter, sequence: Typed) -> Typed:
    """Emit `len(sequence)`."""
    sequence = lowered(sequence)
    if isinstance(sequence.type, ListType):
        return number(INT, emitter.emit(f"load i64, ptr {_field(emitter, sequence, _LENGTH)}"))
    return number(INT, sequence.words[1] if isinstance(sequence.type, ArrayType) else len(sequence.items))


def _position(emitter: Emitter, index: Typed, count: Operand) -> Operand:
    """Emit an index into so many items. Only a constant one may count from the end."""
    word = emitter.integer(index)
    return emitter.emit(f"add i64 {count}, {word}") if isinstance(word, int) and word < 0 else word


def _bound(emitter: Emitter, bound: Typed, count: Operand) -> Operand:
    """Emit a bound of a slice of so many items, by Python's rules."""
    word, emit = emitter.integer(bound), emitter.emit
    from_end = emit(f"call i64 @llvm.smax.i64(i64 {emit(f'add i64 {word}, {count}')}, i64 0)")
    from_start = emit(f"call i64 @llvm.smin.i64(i64 {word}, i64 {count})")
    return emit(f"select i1 {emit(f'icmp slt i64 {word}, 0')}, i64 {from_end}, i64 {from_start}")


def view(emitter: Emitter, array: Typed, indices: Sequence[Typed | Span]) -> Typed:
    """Emit the part of an array that some indices and slices select. One item is an array of no dimensions."""
    typ, emit = array.type, emitter.emit
    if not isinstance(typ, ArrayType) or len(indices) > typ.dimensions:
        raise TypeError(f"{typ!r} does not take these {len(indices)} indices")
    spans = [axis for axis, index in enumerate(indices) if isinstance(index, Span)]
    is_contiguous = typ.is_contiguous and spans in ([], [len(indices) - 1])
    address, shape, strides = array.word, [], []
    for axis, stride in enumerate(strides_of(emitter, array)):
        index, count = indices[axis] if axis < len(indices) else Span(), array.words[1 + axis]
        if isinstance(index, Span):
            start = 0 if index.start is None else _bound(emitter, index.start, count)
            stop = count if index.stop is None else _bound(emitter, index.stop, count)
            shape.append(emit(f"call i64 @llvm.smax.i64(i64 {emit(f'sub i64 {stop}, {start}')}, i64 0)"))
            strides.append(stride)
        else:
            start = _position(emitter, index, count)
        if isinstance(stride, int):
            address = emit(f"getelementptr inbounds [{stride} x i8], ptr {address}, i64 {start}")
        else:
            address = emit(f"getelementptr i8, ptr {address}, i64 {emit(f'mul i64 {start}, {stride}')}")
    words = (address, *shape, *(() if is_contiguous else strides))
    return Typed(ArrayType(typ.dtype, len(shape), is_contiguous), words)


def read(emitter: Emitter, sequence: Typed, indices: Sequence[Typed | Span]) -> Typed:
    """Emit `sequence[indices]`."""
    sequence = lowered(sequence)
    if isinstance(sequence.type, TupleType):
        return _item_of_tuple(emitter, sequence.items, _only(indices))
    if isinstance(sequence.type, ListType):
        places = _places(emitter, sequence, _only(indices))
        return Typed(sequence.type.item, tuple(emitter.emit(f"load {kind}, ptr {place}") for kind, place in places))
    part = view(emitter, sequence, indices)
    assert isinstance(part.type, ArrayType)
    if part.type.dimensions:
        return part
    item = emitter.emit(f"load {arithmetic.item_type(part.type.dtype)}, ptr {part.word}")
    return arithmetic.widened(emitter, part.type.dtype, item)


def write(emitter: Emitter, sequence: Typed, indices: Sequence[Typed | Span], value: Typed) -> None:
    """Emit `sequence[indices] = value`, for a single item."""
    if isinstance(sequence.type, ListType):
        operands = emitter.converted(value, sequence.type.item).operands
        for operand, (_, place) in zip(operands, _places(emitter, sequence, _only(indices)), strict=True):
            emitter.do(f"store {operand}, ptr {place}")
        return
    part = view(emitter, sequence, indices)
    assert isinstance(part.type, ArrayType)
    if part.type.dimensions:
        raise TypeError("only one item of an array can be assigned at a time")
    item = arithmetic.narrowed(emitter, part.type.dtype, value)
    emitter.do(f"store {arithmetic.item_type(part.type.dtype)} {item}, ptr {part.word}")


def _only(indices: Sequence[Typed | Span]) -> Typed:
    if len(indices) != 1 or isinstance(indices[0], Span):
        raise TypeError("a tuple or a list takes one index, and no slice")
    return indices[0]


def _item_of_tuple(emitter: Emitter, items: list[Typed], index: Typed) -> Typed:
    if isinstance(word := emitter.integer(index), int):
        return items[word]
    chosen = items[0]
    for position, item in enumerate(items[1:], 1):
        is_this = arithmetic.compare(emitter, ast.Eq, index, number(INT, position))
        chosen = arithmetic.select(emitter, is_this, item, chosen)
    return chosen


# Lists.


def _field(emitter: Emitter, items: Typed, offset: int) -> str:
    return emitter.emit(f"getelementptr i64, ptr {items.word}, i64 {offset}")


def _places(emitter: Emitter, items: Typed, index: Typed) -> list[tuple[str, str]]:
    """Emit the addresses of the words of one item of a list, and return each after its type."""
    assert isinstance(items.type, ListType)
    kinds, position = word_types(items.type.item), _position(emitter, index, length(emitter, items).word)
    data = emitter.emit(f"load ptr, ptr {_field(emitter, items, _ITEMS)}")
    item = f"getelementptr inbounds [{len(kinds)} x i64], ptr {data}, i64 {position}"
    return [(kind, emitter.emit(f"{item}, i64 {word}")) for word, kind in enumerate(kinds)]


def new_list(emitter: Emitter, example: Typed) -> Typed:
    """Emit an empty list for items like this one."""
    if addresses_in([example]):
        raise TypeError("a list cannot hold arrays or lists")
    return Typed(ListType(lowered(example).type), (_allocate(emitter, 16, True),))


def append(emitter: Emitter, items: Typed, item: Typed) -> Typed:
    """Emit `items.append(item)`."""
    assert isinstance(items.type, ListType)
    emit, count = emitter.emit, length(emitter, items)
    data, capacity = _field(emitter, items, _ITEMS), _field(emitter, items, _CAPACITY)
    item_size = 8 * len(word_types(items.type.item))

    def grow() -> Typed:
        more = emit(f"add i64 {emit(f'shl i64 {count.word}, 1')}, 16")
        old, size = emit(f"load ptr, ptr {data}"), emit(f"mul i64 {more}, {item_size}")
        new = emit(f"call ptr @PyMem_RawRealloc(ptr {old}, i64 {size})")
        emitter.fail_unless(emit(f"icmp ne ptr {new}, null"))
        emitter.do(f"store ptr {new}, ptr {data}")
        emitter.do(f"store i64 {more}, ptr {capacity}")
        return NOTHING

    emitter.choose(emit(f"icmp eq i64 {count.word}, {emit(f'load i64, ptr {capacity}')}"), grow, lambda: NOTHING)
    emitter.do(f"store i64 {emit(f'add i64 {count.word}, 1')}, ptr {_field(emitter, items, _LENGTH)}")
    write(emitter, items, [count], item)
    return NOTHING


def pop(emitter: Emitter, items: Typed) -> Typed:
    """Emit `items.pop()`."""
    last = number(INT, emitter.emit(f"sub i64 {length(emitter, items).word}, 1"))
    item = read(emitter, items, [last])
    emitter.do(f"store i64 {last.word}, ptr {_field(emitter, items, _LENGTH)}")
    return item
