"""Proves an error bound for a component's values in floats, however they were found.

The bound satisfies the inequalities in `floats.py`. Rounding makes those impossible along tied moves that can
go round for ever, so each such set is given one value and one bound. Its inner moves then hold with equality,
and staying in it is checked against the endless payoff.
"""

import numpy as np

from perfectplay.engine.general.chain import Chain
from perfectplay.engine.general.component import Component, Policy
from perfectplay.engine.general.improve import stabilise, tied_moves, unplayed
from perfectplay.engine.general.linear import Effort
from perfectplay.engine.results import EPSILON, TINY
from perfectplay.graph import offsets, runs
from perfectplay.jit import Array


def certify(chain: Chain, exit_error: Array, effort: Effort) -> tuple[Array, Array] | None:
    """The values and their errors, or None if no bound was found. `exit_error` is by branch."""
    component, policy = chain.component, chain.policy
    played, movers = ~unplayed(chain), component.mover[component.owner]
    usable = _finite_moves(component)
    if usable is None or chain.drift.any() or not np.isfinite(chain.total).all():
        return None
    labels, inner = component.end_components(tied_moves(chain) & component.quiet)
    sets = np.where(labels >= 0, labels, component.size + np.arange(component.size))
    _, leaders, group = np.unique(sets, return_index=True, return_inverse=True)
    value = chain.value[leaders[group]]

    # What stopping in each set must cover: the policy's endless play, and a deviator's.
    shortfall = component.endless - value
    shortfall_bound = 2 * EPSILON * (abs(component.endless) + abs(value))
    stop = np.where(chain.closed >= 0, (abs(shortfall) + shortfall_bound).max(axis=1), 0.0)
    for player in np.flatnonzero((shortfall[labels >= 0] + shortfall_bound[labels >= 0] > 0).any(axis=0)):
        escapes = np.zeros(component.size, bool)
        escapes[component.owner[played & ~inner & (movers != player)]] = True
        stays = component.end_components(inner & (played | (movers == player)) & ~escapes[component.owner])[0] >= 0
        stop[stays] = np.maximum(stop, (shortfall + shortfall_bound)[:, player])[stays]
    stops = np.zeros(len(leaders))
    np.maximum.at(stops, group, stop)

    # A row is the policy in a state, which binds everyone both ways, or another move, which binds its mover.
    others = np.flatnonzero(usable & ~inner & (~played if policy.weights is None else True))
    moves = np.concatenate([policy.moves, others])
    weights = np.concatenate(
        [np.ones(len(policy.moves)) if policy.weights is None else policy.weights, np.ones(len(others))]
    )
    branches, counts = component.branches(moves)
    row_of_move = np.concatenate([component.owner[policy.moves], component.size + np.arange(len(others))])
    first = offsets(np.bincount(row_of_move, counts).astype(int))
    probability, after = (component.probability[branches] * np.repeat(weights, counts), component.after[branches])
    source = np.repeat(component.owner[moves], counts)
    step = np.where(after[:, None] >= 0, value[after], component.beyond[branches]) - value[source]
    gain = np.add.reduceat(probability[:, None] * (component.reward[branches] + step), first[:-1])
    spread = np.add.reduceat(probability[:, None] * (abs(component.reward[branches]) + abs(step)), first[:-1])
    rounding = (np.diff(first)[:, None] + 6) * EPSILON * spread + TINY
    mine = (component.size + np.arange(len(others)), movers[others])
    need = np.concatenate([(abs(gain) + rounding)[: component.size].max(axis=1), (gain + rounding)[mine]])
    outer = np.concatenate(
        [np.bincount(component.owner[played & ~inner], minlength=component.size) > 0, np.ones(len(others), bool)]
    )
    rows = np.flatnonzero(outer)
    kept = runs(first[rows], first[rows + 1])
    ends = np.flatnonzero(labels[leaders] >= 0)
    error = _least_errors(
        np.concatenate([ends, group[source[first[rows]]]]),
        np.concatenate([np.ones(len(ends), int), np.diff(first)[rows]]),
        np.concatenate([stops[ends] + TINY, need[rows]]),
        np.concatenate([np.ones(len(ends)), probability[kept]]),
        np.concatenate([np.full(len(ends), -1), np.where(after >= 0, group[after], -1)[kept]]),
        np.concatenate([np.zeros(len(ends)), exit_error[branches][kept]]),
        effort,
    )
    return None if error is None else (value, error[group])


def _finite_moves(component: Component) -> Array | None:
    """The moves with a finite total, if each of the others is ruinous for its mover."""
    if component.drift_beyond is None or component.gain_beyond is None:
        return np.ones(len(component.owner), bool)
    starts, movers = component.first_branch[:-1], component.mover[component.owner]
    strays = np.logical_or.reduceat(component.drift_beyond.any(axis=1), starts)
    gains = component.gain_beyond[np.arange(len(component.after)), np.repeat(movers, np.diff(component.first_branch))]
    ruinous = (np.minimum.reduceat(gains, starts) < 0) & (np.maximum.reduceat(gains, starts) <= 0)
    return ~strays if ruinous[strays].all() else None


def _least_errors(
    owner: Array, sizes: Array, need: Array, probability: Array, after: Array, beyond: Array, effort: Effort
) -> Array | None:
    """Errors with `need + mean(next error - error) < 0` in every row: the value of a one-player game."""
    order, first = np.argsort(owner, kind="stable"), offsets(sizes)
    branches = runs(first[order], first[order + 1])
    owner, sizes, need = owner[order], sizes[order], need[order]
    probability, after, beyond = probability[branches], after[branches], beyond[branches]
    first, first_row, source = offsets(sizes), offsets(np.bincount(owner)), np.repeat(owner, sizes)
    leaving = np.add.reduceat(probability * (after != source), first[:-1])
    opening = first_row[:-1]
    slack = (need[opening] / np.maximum(leaving[opening], TINY)).max() / 4 + 2.0**-36 * beyond.max()
    reward = np.repeat(need + slack * leaving, sizes)[:, None]
    game = Component(
        np.zeros(len(opening), int), first_row, first, probability, after, reward, beyond[:, None], np.zeros(1)
    )
    error = stabilise(Chain(game, Policy(opening), effort), effort)[0].total[:, 0]
    steps = probability * (np.where(after >= 0, error[after], beyond) - error[source])
    rounding = (sizes + 6) * EPSILON * (np.add.reduceat(abs(steps), first[:-1]) + abs(need))
    holds = (need + np.add.reduceat(steps, first[:-1]) + rounding < 0).all() and (error >= 0).all()
    return error if holds else None
