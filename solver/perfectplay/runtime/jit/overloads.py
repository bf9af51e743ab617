"""The library functions that kernels may call and that are compiled from Python, as helpers are."""

import heapq
from typing import Any

import numpy as np


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    array = np.empty(shape, type(fill_value) if dtype is None else dtype)
    for index in range(array.size):
        array.flat[index] = fill_value
    return array


def _ones(shape: Any, dtype: Any = float) -> Any:
    return np.full(shape, 1, dtype)


def _arange(stop: int, *, dtype: Any = int) -> Any:
    array = np.empty(max(stop, 0), dtype)
    for index in range(stop):
        array[index] = index
    return array


def _empty_like(array: Any) -> Any:
    return np.empty(array.shape, array.dtype)


def _copy(array: Any) -> Any:
    copy = np.empty_like(array)
    for index in range(array.size):
        copy.flat[index] = array.flat[index]
    return copy


def _isnan(number: float) -> bool:
    return number != number


def _divmod(dividend: int, divisor: int) -> tuple[int, int]:
    return dividend // divisor, dividend % divisor


def _heappush(heap: list[Any], item: Any) -> None:
    place = len(heap)
    heap.append(item)
    while place and item < heap[(place - 1) // 2]:
        heap[place] = heap[(place - 1) // 2]
        place = (place - 1) // 2
    heap[place] = item


def _heappop(heap: list[Any]) -> Any:
    least, last = heap[0], heap.pop()
    count, place, child = len(heap), 0, 1
    while child < count:
        child += child + 1 < count and heap[child + 1] < heap[child]
        if not heap[child] < last:
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    if count:
        heap[place] = last
    return least


OVERLOADS: dict[Any, Any] = {
    np.full: _full,
    np.ones: _ones,
    np.arange: _arange,
    np.empty_like: _empty_like,
    np.ndarray.copy: _copy,
    np.isnan: _isnan,
    divmod: _divmod,
    heapq.heappush: _heappush,
    heapq.heappop: _heappop,
}
