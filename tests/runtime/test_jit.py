"""A kernel's machine code gives what the interpreter gives, frees what it allocates, and refuses what it cannot do."""

import gc
import heapq
import math
import threading
import tracemalloc
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from perfectplay.runtime import kernels
from perfectplay.runtime.jit.primitives import empty_list, is_compiled, read_shared, swap_if, write_shared
from perfectplay.runtime.kernels import Kernel, helper

ints = st.integers(-(2**31), 2**31)
DTYPES = ["bool", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64", "float64"]


def agree(kernel, *arguments):
    """Compare by text, which tells True from 1, and 0.0 from -0.0."""
    assert repr(kernel.compiled(*arguments)) == repr(kernel.interpreted(*arguments))


class Pair(NamedTuple):
    array: object
    count: int = 7


# Numbers.


@Kernel
def int_operations(a, b, shift):
    arithmetic = a + b, a - b, a * b, a / b, a // b, a % b, a // 8, a % 8, a // -3, divmod(a, b), -a, abs(a)
    bits = a & b, a | b, a ^ b, ~a, a << shift, a >> shift, a.bit_count(), a.bit_length()
    truths = a < b, a <= b, a == b, a != b, 0 <= a < b, not a, a and b, a or b, (a > 0) + (b > 0), (a > 0) & (b > 0)
    return arithmetic, bits, truths, min(a, b, 3), max(a, b), bool(a), float(a)


@given(ints, ints.filter(bool), st.integers(0, 30))
def test_ints_behave_as_in_python(a, b, shift):
    agree(int_operations, a, b, shift)


@Kernel
def float_operations(a, b):
    comparisons = a < b, a >= b, a == b, a != b, bool(a), bool(np.isnan(a))
    return a + b, a - b, a * b + 0.1, a / 3, -a, abs(a), min(a, b), max(a, b), 2.0**-40 * a, comparisons


@given(st.floats(), st.floats())
@example(math.nan, 1.0)
@example(1.0, math.nan)
@example(-0.0, 0.0)
@example(0.1, -1.0000000000000002)  # A fused multiplication and addition would round this differently.
def test_floats_are_the_same_bit_for_bit(a, b):
    agree(float_operations, a, b)


@Kernel
def at_the_edges(a, zero):
    return a + 1, np.uint64(-a) >> 62, np.uint64(-1) > a, np.int8(a), np.uint32(a), int(-2.5 + zero), 1 / zero


def test_ints_wrap_round_and_floats_divide_by_zero():
    assert at_the_edges.compiled(2**63 - 1, 0.0) == (-(2**63), 2, True, -1, 2**32 - 1, -2, math.inf)
    with pytest.raises(OverflowError):
        at_the_edges.compiled(2**63, 0.0)


# Control flow.


@helper
def scaled(number, factor=2):
    return number * factor


@Kernel
def loops(start, stop, step):
    total, last = 0, False
    for number in range(start, stop, step):
        if number % 5 == 0:
            continue
        for first, second in ((1, 2), (3, 4), (5, 6)):
            if number == second:
                break
            if number != first:
                total += scaled(first) + scaled(second, factor=number)
        while True:
            last, number = number, number // 2
            if number < 3:
                break
        if total > 900:
            return total + 0.5, int(last)
    return total + 0.25, int(last)


@given(st.integers(-20, 20), st.integers(-20, 20), st.integers(-3, 3).filter(bool))
def test_loops_and_branches_behave_as_in_python(start, stop, step):
    agree(loops, start, stop, step)


@Kernel
def widening(count):
    a = b = 1
    for _ in range(count):
        a, b = b, b / 2
    return a + 0.0


def test_a_variable_has_the_widest_type_that_reaches_it():
    agree(widening, 3)


# Arrays and lists.


@Kernel
def rotated(array):
    first = array[0]
    for index in range(1, len(array)):
        array[index - 1] = array[index]
    array[-1] = first
    return first


@pytest.mark.parametrize("dtype", DTYPES)
def test_items_keep_their_values(dtype):
    array = np.array([-1, 0, 1]).astype(dtype)
    wanted = np.roll(array, -1)
    assert repr(rotated.compiled(array)) == repr(wanted[-1].item())
    assert array.tolist() == wanted.tolist()


def test_a_call_never_takes_the_code_for_the_last_arguments():
    table = np.arange(12).reshape(4, 3)
    for array in (table[0], table[:, 1], table[::-1, 2], table[1].astype(np.int32), table[1].astype(float), table[1]):
        wanted = np.roll(array, -1)
        rotated.compiled(array)
        assert array.tolist() == wanted.tolist()
    with pytest.raises(TypeError, match="only one item"):
        rotated.compiled(table)
    with pytest.raises(TypeError, match="takes 1 arguments"):
        rotated.compiled(table[1], 1)


@Kernel
def parts(table, start, stop):
    return table[start:stop], table[1, start:], table[:stop, 2], table[:, start:stop].shape, table[-1].copy()


@given(st.integers(-6, 6), st.integers(-6, 6), st.sampled_from("CF"))
def test_slices_are_those_of_numpy(start, stop, order):
    table = np.arange(20).reshape(4, 5).copy(order)
    assert repr(parts.compiled(table, start, stop)) == repr(parts._function(table, start, stop))


@Kernel
def new_arrays(count):
    filled = np.full((2, count), 1.5), np.full(count, -1, np.int8), np.ones(count, np.bool_), np.full(1, 2)
    return Pair(np.zeros((count, 2), np.int32))._replace(count=count), Pair(np.arange(count, dtype=np.uint8)), filled


@pytest.mark.parametrize("count", [0, 3])
def test_new_arrays_and_named_tuples_are_returned(count):
    agree(new_arrays, count)


@Kernel
def heap_sort(keys, order):
    heap, count = empty_list((0.0, 0, False)), 0
    for index in range(len(keys)):
        heapq.heappush(heap, (keys[index], -index, index > 2))
    while heap:
        order[count] = -heapq.heappop(heap)[1]
        count += 1


@given(st.lists(st.integers(0, 9), max_size=70))
def test_a_heap_sorts_tuples(keys):
    order = np.empty(len(keys), int)
    assert heap_sort.compiled(np.array(keys, float), order) is None
    assert order.tolist() == sorted(range(len(keys)), key=lambda index: (keys[index], -index))


# Memory.

MEGABYTE = 1 << 20


@helper
def successor(previous):
    scratch, stack = np.zeros(MEGABYTE, np.uint8), empty_list(0)
    for number in range(MEGABYTE // 16):
        stack.append(number)
    following = np.zeros(MEGABYTE, np.uint8)
    following[-1] = previous[-1] + 1 + scratch[stack.pop()]
    return following


@Kernel
def churn(rounds, last_size):
    current = np.zeros(1, np.uint8)
    for _ in np.zeros(rounds):
        current = successor(current)
    if last_size == 1:
        raise MemoryError
    np.empty(last_size, np.uint8)
    return current[MEGABYTE - 1 :]


@pytest.fixture
def megabytes():
    """A function that gives the megabytes in use, and the most so far."""
    churn.compiled(1, 0)
    tracemalloc.start()
    yield lambda: tuple(size // MEGABYTE for size in tracemalloc.get_traced_memory())
    tracemalloc.stop()


def test_memory_is_freed_as_a_loop_goes_and_with_the_result(megabytes):
    result = churn.compiled(20, 0)
    now, most = megabytes()
    assert (result.tolist(), now) == ([20], 1) and most <= 4
    del result
    assert megabytes()[0] == 0


@pytest.mark.parametrize("last_size", [1, 1 << 60, -8])
def test_running_out_of_memory_is_an_error_that_frees_everything(megabytes, last_size):
    with pytest.raises(MemoryError):
        churn.compiled(3, last_size)
    assert megabytes()[0] == 0


@Kernel
def tail(pair, _):
    return pair.array[1:]


def test_a_part_of_an_argument_keeps_just_that_argument_alive(megabytes):
    result = tail.compiled(Pair(np.full(MEGABYTE + 9, 5, np.uint8)), np.zeros(MEGABYTE))
    gc.collect()
    assert (result[-1], megabytes()[0]) == (5, 1)


# Threads.


@Kernel
def handshake(words):
    write_shared(words, 0, 1)
    while not read_shared(words, 1):
        pass
    return swap_if(words, 0, 5, 6), swap_if(words, 0, 1, 7), is_compiled()


def test_a_kernel_releases_the_gil():
    words, results = np.zeros(2, np.int64), []
    thread = threading.Thread(target=lambda: results.append(handshake.compiled(words)), daemon=True)
    thread.start()
    while thread.is_alive():
        words[1] = words[0]
        thread.join(0.001)
    assert (results, words[0]) == ([(False, True, True)], 7)


# What is refused.


def unassigned(number):
    if number:
        late = 1
    return late


def unmarked(number):
    return unassigned(number)


def comprehension(number):
    return [each for each in (number,) if each]


def whole_array(number):
    return np.zeros(number) + 1


def float_into_ints(number):
    np.zeros(1, np.int32)[0] = number / 2


@pytest.mark.parametrize(
    ("function", "problem"),
    [
        (unassigned, "late is not assigned on every path"),
        (unmarked, "not marked as a helper"),
        (comprehension, "cannot have the expression"),
        (whole_array, "numbers are needed"),
        (float_into_ints, "does not convert"),
    ],
)
def test_code_outside_the_subset_is_refused_with_its_line(function, problem):
    with pytest.raises(TypeError, match=f"(?s){problem}.*while compiling line .* of .*test_jit.py"):
        Kernel(function).compiled(1)


@pytest.mark.parametrize("array", [np.zeros(2, object), np.zeros(2, np.float32), np.zeros(2, ">i4"), [0, 0]])
def test_other_kinds_of_array_are_refused(array):
    with pytest.raises(TypeError, match="cannot be compiled for numbers of type"):
        rotated.compiled(array)


def test_many_small_calls_add_up_to_compiling():
    kernel, work = Kernel(widening._function), kernels.WORTH_LOADING // 160
    widening.compiled(1)  # This loads LLVM.
    assert [kernel.sized(work) == kernel.interpreted for _ in range(11)] == [True] * 9 + [False] * 2
    assert kernel.sized(0) == kernel.interpreted
