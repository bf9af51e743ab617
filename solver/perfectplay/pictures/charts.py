"""The charts of `grundy`, `compare`, `sweep`, `stats` and `distribution`."""

import functools
import math
import numbers
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np

from perfectplay.errors import ParameterError
from perfectplay.formatting import parameter_text, printable
from perfectplay.jit import Array
from perfectplay.pictures.canvas import BLUE, GREY, INK, ORANGE, figure, ink_on

if TYPE_CHECKING:
    from perfectplay.analysis.compare import Comparison
    from perfectplay.analysis.sweep import Sweep
    from perfectplay.formulas.curves import Curves
    from perfectplay.tabulating.stats import Stats

_MARKERS, _DASHES = "os^Dv<>P*X", ("-", "--", "-.")
_MOST_LABELLED = 12
_FEW_BARS, _MOST_BARS, _THIN_TAIL = 60, 300, 1e-3


def nim_scatter(values: Array, exceptions: list[int], title: str, caption: str, path: Path) -> None:
    with figure(path, 8, 4) as drawing:
        axes, heaps = drawing.subplots(), np.arange(len(values))
        odd, size = np.isin(heaps, exceptions), max(0.5, min(22, 4000 / len(values)))
        scatter = functools.partial(axes.scatter, s=size, linewidths=0, rasterized=len(values) > 5000)
        scatter(heaps[~odd], values[~odd], color=BLUE, label="as in the period")
        if odd.any():
            scatter(heaps[odd], values[odd], color=ORANGE, marker="D", label="exception")
            drawing.legend(loc="outside lower center", ncols=2, markerscale=math.sqrt(22 / size))
        axes.set(xlabel="heap", ylabel="nim-value", title=f"{printable(title)}\n{caption}")
        axes.locator_params(integer=True)


def heat_map(comparison: "Comparison", title: str, path: Path) -> None:
    """A panel for each seat: the value of the row's strategy there, against a field of the column's."""
    names, seats = comparison.ranking, len(next(iter(comparison.values)))
    fields = names if seats > 1 else names[:1]

    def value_of(name: str, seat: int, field: str) -> float:
        return float(comparison.values[tuple(name if other == seat else field for other in range(seats))][seat])

    grids = np.array([[[value_of(name, seat, field) for field in fields] for name in names] for seat in range(seats)])
    low, high = grids.min(), grids.max()
    signed = low < 0 < high
    low, high = (-max(-low, high), max(-low, high)) if signed else (low, high + (low == high))
    columns, labels = min(seats, 3) if seats != 4 else 2, list(map(printable, names))
    rows, across = math.ceil(seats / columns), labels if seats > 1 else []
    with figure(path, columns * (0.8 * len(fields) + 1.4) + 1.2, rows * (0.6 * len(names) + 1.4) + 0.4) as drawing:
        panels = drawing.subplots(rows, columns, squeeze=False).ravel()
        for seat, (axes, grid) in enumerate(zip(panels, grids, strict=False)):
            image = axes.imshow(grid, cmap="RdBu" if signed else "Blues", vmin=low, vmax=high, aspect="auto")
            for (row, column), value in np.ndenumerate(grid):
                axes.text(column, row, f"{value:.3g}", ha="center", va="center", color=ink_on(image.to_rgba(value)))
            axes.set_xticks(range(len(across)), across, rotation=30, ha="right")
            axes.set_yticks(range(len(names)), labels)
            axes.set(title=f"Playing in seat {seat + 1}", xlabel={1: "", 2: "opponent"}.get(seats, "all the others"))
            axes.tick_params(length=0)
            axes.spines[:].set_visible(False)
        for axes in panels[seats:]:
            axes.set_visible(False)
        drawing.colorbar(image, ax=panels.tolist(), label="value to the row's strategy", shrink=0.9)
        drawing.suptitle(printable(title))


def curves(sweep: "Sweep", title: str, path: Path) -> None:
    """Values against the first parameter that is swept: each player's, or the first player's at each other setting."""
    across, *others = sweep[0].parameters
    mirrored = all(len(row.value) == 2 and row.value[0] == -row.value[1] for row in sweep)
    lines: dict[str, list[tuple[float | str, float]]] = {}
    for row in sweep:
        x = _coordinate(row.parameters[across])
        setting = printable(" ".join(f"{name}={parameter_text(row.parameters[name])}" for name in others))
        for player, value in enumerate(row.value[: 1 if others or mirrored else None], 1):
            lines.setdefault(setting or f"player {player}", []).append((x, float(value)))
    with figure(path, 7.5, 4.2) as drawing:
        axes = drawing.subplots()
        for index, (label, points) in enumerate(lines.items()):
            marker = _MARKERS[index % len(_MARKERS)] if len(points) <= 60 else None
            axes.plot(*zip(*points, strict=True), marker=marker, markersize=5, linewidth=1.4, label=label)
        axes.set(xlabel=across, ylabel="value to player 1" if others or mirrored else "value", title=printable(title))
        axes.grid(axis="y", alpha=0.3)
        if all(isinstance(x, float) and x.is_integer() for points in lines.values() for x, _ in points):
            axes.locator_params("x", integer=True)
        if len(lines) > 1:
            drawing.legend(loc="outside right center")


def formula_curves(curves: "Curves", title: str, path: Path) -> None:
    """Each piece is a line of its own, so that a jump shows as a gap."""
    with figure(path, 7.5, 4.2) as drawing:
        axes = drawing.subplots()
        for place, (across, values) in enumerate(curves.pieces):
            for player, heights in enumerate(values):
                label = None if place or len(values) == 1 else f"player {player + 1}"
                axes.plot(across, heights, _DASHES[player % len(_DASHES)], color=f"C{player}", label=label)
        for at, _ in curves.breakpoints:
            axes.axvline(at, color=GREY, linestyle=":", linewidth=1, zorder=0)
        if 0 < len(curves.breakpoints) <= _MOST_LABELLED:
            marks = axes.secondary_xaxis("top")
            marks.set_ticks(*zip(*curves.breakpoints, strict=True), rotation=45 * (len(curves.breakpoints) > 3))
            marks.spines[:].set_visible(False)
        axes.set(xlabel=printable(curves.symbol), ylabel="value", title=printable(title), ylim=curves.view)
        axes.margins(x=0)
        axes.grid(axis="y", alpha=0.3)
        if len(curves.pieces[0].values) > 1:
            drawing.legend(loc="outside right center")


def remoteness_histogram(stats: "Stats", title: str, path: Path) -> None:
    """Losses are hatched, and are stacked on the wins."""
    if not stats.remoteness:
        raise ParameterError("there is no histogram, since no state of this game has a remoteness")
    longest = max(max(counts) for counts in stats.remoteness.values())
    width = longest // _MOST_BARS + 1
    starts, below = np.arange(0, longest + 1, width), np.zeros(longest // width + 1)
    with figure(path, 7.5, 4) as drawing:
        axes = drawing.subplots()
        for outcome, counts in stats.remoteness.items():
            heights = np.bincount(np.array(list(counts)) // width, list(counts.values()), len(starts))
            look = {"color": BLUE} if outcome == "win" else {"color": ORANGE, "hatch": "///", "edgecolor": "white"}
            label = f"the player to move {'wins' if outcome == 'win' else 'loses'} ({sum(counts.values()):,})"
            axes.bar(starts + (width - 1) / 2, heights, 0.85 * width, below, label=label, linewidth=0, **look)  # type: ignore[arg-type]
            below = below + heights
        bars = f", in groups of {width:,}" if width > 1 else ""
        axes.set(xlabel=f"remoteness: plies to the end{bars}", ylabel="states", title=printable(title))
        axes.set_ylim(0, 1.05 * below.max())
        axes.locator_params(integer=True)
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.grid(axis="y", alpha=0.3)
        axes.set_axisbelow(True)
        drawing.legend(loc="outside lower center", ncols=2)


def law_bars(figures: Sequence[tuple[float, float]], about: str, title: str, path: Path) -> None:
    """Of (number, probability) pairs. A thin tail is left out of view, and too many bars are put in groups."""
    finite = np.array([pair for pair in figures if math.isfinite(pair[0])]).reshape(-1, 2)
    if not len(finite):
        raise ParameterError(f"there is nothing to draw, since the {about} is never finite")
    numbers, places = np.unique(finite[:, 0], return_inverse=True)
    chances = np.bincount(places, finite[:, 1])
    is_whole, mean = math.isclose(chances.sum(), 1, rel_tol=1e-9), float(numbers @ chances)
    below, above = np.cumsum(chances), np.cumsum(chances[::-1])[::-1]
    is_shown = (np.minimum(below, above) > _THIN_TAIL * chances.sum()) | (len(numbers) <= _FEW_BARS)
    notes = [f"a probability of {chances[~is_shown].sum():.1g} lies out of view"] if not is_shown.all() else []
    numbers, chances = numbers[is_shown], chances[is_shown]
    width = float(np.diff(numbers).min()) if len(numbers) > 1 else 1.0
    if (together := math.ceil(np.ptp(numbers) / width / _MOST_BARS)) > 1:
        groups = np.floor((numbers - numbers[0]) / width + 0.5) // together
        chances = np.bincount(groups.astype(int), chances)
        numbers = numbers[0] + width * (together * np.arange(len(chances)) + (together - 1) / 2)
        width *= together
        notes.insert(0, f"each bar is {width:.3g} wide")
    with figure(path, 7.5, 4) as drawing:
        axes = drawing.subplots()
        axes.bar(
            numbers, chances, width * (0.85 if np.ptp(numbers) < _FEW_BARS * width else 1), color=BLUE, linewidth=0
        )
        if is_whole:
            axes.axvline(mean, color=INK, linestyle="--", linewidth=1, label=f"mean {mean + 0:.4g}")
            axes.legend(frameon=True, framealpha=1, edgecolor="white")
        axes.set(
            xlabel=about + (f" ({'; '.join(notes)})" if notes else ""), ylabel="probability", title=printable(title)
        )
        axes.locator_params("x", integer=bool((finite[:, 0] % 1 == 0).all()))
        axes.grid(axis="y", alpha=0.3)
        axes.set_axisbelow(True)


def _coordinate(parameter: object) -> float | str:
    if isinstance(parameter, tuple) and len(parameter) == 1:
        (parameter,) = parameter
    is_number = isinstance(parameter, numbers.Real) and not isinstance(parameter, bool)
    return float(cast("float", parameter)) if is_number else printable(parameter_text(parameter))
