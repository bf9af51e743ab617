"""The task that finds all the states of a layer with moves inside it. It keeps no moves."""

import functools

import numpy as np

from perfectplay.cores import usable_cores
from perfectplay.explore import blocks, rows
from perfectplay.jit import Array
from perfectplay.layers import sorting
from perfectplay.layers.forward import ShardSizes, expanded, put_shard
from perfectplay.layers.job import Job
from perfectplay.memory import require_memory
from perfectplay.progress import Monitor
from perfectplay.store.records import Receipt, Shard

WORTH_THREADS = 1 << 14  # So many states that wait to be expanded, within a layer.
_STATES_PER_THREAD = 1 << 17  # That are expanded between two looks at a layer's size.
_BYTES_PER_INNER_STATE = 16  # The least that solving such a layer will take, besides what finding it does.
_RUNAWAY_SAMPLES = 5


class RunawayLayerError(Exception):
    """A layer has more states than are allowed. It holds some of its rows, from first to last."""


def close(job: Job, layer: int, shards: list[Receipt], most_states: float, sizes: ShardSizes) -> list[Shard]:
    """The shards of a layer with moves inside it, which hold every state that those moves reach."""
    pieces = [job.storage.get(each)["rows"] for each in shards]
    require_memory(sum(piece.nbytes + 16 * len(piece) for piece in pieces))
    try:
        keys = _closure(job, layer, rows.table_of(np.concatenate(pieces)), most_states).matrix()
        require_memory(keys.nbytes * (1 if keys.shape[1] == 1 else 3))
        keys = sorting.distinct(keys)
        parts = np.array_split(keys, sizes.shards_for(len(keys)))
        return [put_shard(job, f"{layer}_all_{index}", part) for index, part in enumerate(parts)]
    finally:
        job.states_found = 0


def _closure(job: Job, layer: int, table: rows.Rows, most_states: float) -> rows.Rows:
    monitor, done = job.monitor(), 0
    while done < (count := int(table.used[0])):
        job.states_found = count
        if count > most_states:
            raise RunawayLayerError(table.matrix()[np.linspace(0, count - 1, _RUNAWAY_SAMPLES, dtype=int)])
        if count - done < WORTH_THREADS:
            table, done = _close_some(job, layer, table, done, monitor)
            continue
        # Threads only read the table, and find the few successors that are not in it.
        waiting = table.matrix()[done : done + _STATES_PER_THREAD * usable_cores()]
        find = functools.partial(_unseen_successors, job, layer, table)
        for unseen in list(job.helpers.map(find, np.array_split(waiting, usable_cores()))):
            table = _with_room(table, len(unseen), monitor)
            rows.add_all.compiled(table, unseen.reshape(-1))
        done += len(waiting)
    return table


def _with_room(table: rows.Rows, room: int, monitor: Monitor) -> rows.Rows:
    monitor.tick("exploring", 0, need=table.growth(room) + _BYTES_PER_INNER_STATE * int(table.used[0]))
    return table.with_room(room)


def _close_some(job: Job, layer: int, table: rows.Rows, done: int, monitor: Monitor) -> tuple[rows.Rows, int]:
    """For a narrow frontier. Gives the table, and how many of its states have now been expanded."""
    runner, count = job.runner, int(table.used[0])
    more = min(count + blocks.BLOCK, 2 * WORTH_THREADS)
    table, ex = _with_room(table, more + runner.room, monitor), runner.expander()
    most = np.array([count + more, *(known.used[0] + runner.room // 2 for known in (ex.vectors, ex.odds))])
    done, status = blocks.close_some.compiled(ex, table, done, runner.scratch_edges(), layer, most)
    if status != blocks.DONE:
        runner.recover(status, job.layout.state_of(table.matrix()[done].tolist()))
    return table, done


def _unseen_successors(job: Job, layer: int, table: rows.Rows, states: Array) -> Array:
    found = [states[:0]]
    for block in expanded(job, states):
        inner = block.successors.compress(block.layers == layer, axis=0)
        numbers = np.empty(len(inner), np.int32)
        rows.find_all.compiled(table, inner.reshape(-1), numbers)
        found.append(inner.compress(numbers < 0, axis=0))
    return np.concatenate(found)
