"""Draws plain data with Matplotlib, in one style. Matplotlib is imported only when a picture is drawn."""

import functools
import math
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from perfectplay.errors import ParameterError, missing_extra
from perfectplay.runtime.files import replacing, require_folder_of
from perfectplay.runtime.formatting import clipped, printable
from perfectplay.runtime.kernels import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.image import AxesImage

FORMATS = (".png", ".svg", ".pdf")
BLUE, ORANGE, GREY, INK = "#0072B2", "#D55E00", "#9AA0A6", "#202124"
FILLS = {"win": "#B3DCF2", "loss": "#F8C9A0", "draw": "#E3E5E8", None: "#FFFFFF"}

_STYLE = {
    "text.parse_math": False,  # Users' text stays text.
    "svg.hashsalt": "perfectplay",  # The same picture gives the same file.
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "legend.frameon": False,
}
_MARKERS, _DASHES = "os^Dv<>P*X", ("-", "--", "-.")
_MOST_LABELLED = 12
_FEW_BARS, _MOST_BARS, _THIN_TAIL = 60, 300, 1e-3
# Okabe and Ito's colours, which people with the usual kinds of colour blindness can tell apart.
_COLOURS = ("#56B4E9", "#E69F00", "#009E73", "#F0E442", "#CC79A7", "#0072B2", "#D55E00", "#555555")
_MIXED: dict[str, Any] = {"facecolor": "#EEEEEE", "edgecolor": GREY, "hatch": "////", "linewidth": 0}
_MOST_MARKED, _MOST_NUMBERED = 32, 16  # Cells along an axis, for each to have letters in it; or a number.
_MOST_TICKS, _MOST_KEYS, _LONGEST_LABEL = 26, 24, 32


class Axis(NamedTuple):
    """One axis of a chart: a column's name, and its values in order."""

    name: str
    values: list[Any]
    labels: list[str]
    step: int | None  # The gap between its values, if they are evenly spaced ints.


class Chart(NamedTuple):
    """A grid of results over two columns. Its arrays are indexed by y and then by x."""

    x: Axis
    y: Axis
    figures: Array  # Places in `kinds`, or else numbers. NaN where a cell is empty or mixed.
    is_mixed: Array
    kinds: list[str] | None
    about: str  # What the figures are.
    conditions: str
    game: str


def require_drawable(path: Path) -> None:
    """Raise an error unless a picture can be saved in this file, so that no long work is wasted."""
    if path.suffix.lower() not in FORMATS:
        raise ParameterError(f"a picture's name must end in {', '.join(FORMATS)}, and {path} does not")
    require_folder_of(path)
    require_matplotlib()


def require_matplotlib() -> None:
    """Raise an error that names the extra to install, unless Matplotlib is there."""
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise missing_extra("pictures need Matplotlib", "plot") from None


def _style() -> AbstractContextManager[object]:
    """Return a context in which Matplotlib draws in our style."""
    import matplotlib

    return matplotlib.rc_context(_STYLE)  # type: ignore[arg-type, unused-ignore]


def _ink_on(colour: Iterable[float]) -> str:
    """Return black or white, whichever shows better on this red, green and blue."""
    return "white" if sum(map(operator.mul, colour, (0.3, 0.59, 0.11))) < 0.5 else "black"


@contextmanager
def figure(path: Path, width: float, height: float) -> Iterator["Figure"]:
    """Yield a figure of this size in inches, and save it when the block ends. The same picture gives the same file."""
    require_drawable(path)
    from matplotlib.figure import Figure

    with _style():
        drawing = Figure(figsize=(width, height), layout="constrained")
        yield drawing
        undated = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}.get(path.suffix.lower())
        dots = min(160, 8000 / max(drawing.get_size_inches()))
        with replacing(path) as file:
            drawing.savefig(file, format=path.suffix[1:].lower(), dpi=dots, metadata=undated, bbox_inches="tight")


def nim_scatter(values: Array, exceptions: list[int], title: str, caption: str, path: Path) -> None:
    """Draw nim-values against the size of the heap, with the exceptions to the period marked."""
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


def heat_map(grids: Array, names: Sequence[str], title: str, path: Path) -> None:
    """Draw a panel for each seat, with the value of the row's strategy there against a field of the column's."""
    seats, _, fields = grids.shape
    low, high = grids.min(), grids.max()
    signed = low < 0 < high
    low, high = (-max(-low, high), max(-low, high)) if signed else (low, high + (low == high))
    columns, labels = min(seats, 3) if seats != 4 else 2, list(map(printable, names))
    rows, across = math.ceil(seats / columns), labels if seats > 1 else []
    with figure(path, columns * (0.8 * fields + 1.4) + 1.2, rows * (0.6 * len(names) + 1.4) + 0.4) as drawing:
        panels = drawing.subplots(rows, columns, squeeze=False).ravel()
        for seat, (axes, grid) in enumerate(zip(panels, grids, strict=False)):
            image = axes.imshow(grid, cmap="RdBu" if signed else "Blues", vmin=low, vmax=high, aspect="auto")
            for (row, column), value in np.ndenumerate(grid):
                axes.text(column, row, f"{value:.3g}", ha="center", va="center", color=_ink_on(image.to_rgba(value)))
            axes.set_xticks(range(len(across)), across, rotation=30, ha="right")
            axes.set_yticks(range(len(names)), labels)
            axes.set(title=f"Playing in seat {seat + 1}", xlabel={1: "", 2: "opponent"}.get(seats, "all the others"))
            axes.tick_params(length=0)
            axes.spines[:].set_visible(False)
        for axes in panels[seats:]:
            axes.set_visible(False)
        drawing.colorbar(image, ax=panels.tolist(), label="value to the row's strategy", shrink=0.9)
        drawing.suptitle(printable(title))


def line_chart(
    lines: Mapping[str, Sequence[tuple[float | str, float]]], x_label: str, y_label: str, title: str, path: Path
) -> None:
    """Draw a labelled line through each list of points."""
    with figure(path, 7.5, 4.2) as drawing:
        axes = drawing.subplots()
        for index, (label, points) in enumerate(lines.items()):
            marker = _MARKERS[index % len(_MARKERS)] if len(points) <= 60 else None
            axes.plot(*zip(*points, strict=True), marker=marker, markersize=5, linewidth=1.4, label=label)
        axes.set(xlabel=x_label, ylabel=y_label, title=printable(title))
        axes.grid(axis="y", alpha=0.3)
        if all(isinstance(x, float) and x.is_integer() for points in lines.values() for x, _ in points):
            axes.locator_params("x", integer=True)
        if len(lines) > 1:
            drawing.legend(loc="outside right center")


def piecewise_curves(
    symbol: str,
    pieces: Sequence[tuple[list[float], list[list[float]]]],
    breakpoints: Sequence[tuple[float, str]],
    y_range: tuple[float, float] | None,
    title: str,
    path: Path,
) -> None:
    """Draw each player's value against a symbol. A piece has its x values, and then the heights by player.

    Each piece is a line of its own, so that a jump shows as a gap.
    """
    with figure(path, 7.5, 4.2) as drawing:
        axes = drawing.subplots()
        for place, (across, values) in enumerate(pieces):
            for player, heights in enumerate(values):
                label = None if place or len(values) == 1 else f"player {player + 1}"
                axes.plot(across, heights, _DASHES[player % len(_DASHES)], color=f"C{player}", label=label)
        for at, _ in breakpoints:
            axes.axvline(at, color=GREY, linestyle=":", linewidth=1, zorder=0)
        if 0 < len(breakpoints) <= _MOST_LABELLED:
            marks = axes.secondary_xaxis("top")
            marks.set_ticks(*zip(*breakpoints, strict=True), rotation=45 * (len(breakpoints) > 3))
            marks.spines[:].set_visible(False)
        axes.set(xlabel=printable(symbol), ylabel="value", title=printable(title), ylim=y_range)
        axes.margins(x=0)
        axes.grid(axis="y", alpha=0.3)
        if len(pieces[0][1]) > 1:
            drawing.legend(loc="outside right center")


def remoteness_histogram(remoteness: Mapping[Any, Mapping[int, int]], title: str, path: Path) -> None:
    """Draw the counts of states by outcome and remoteness. Losses are hatched, and are stacked on the wins."""
    if not remoteness:
        raise ParameterError("there is no histogram, since no state of this game has a remoteness")
    longest = max(max(counts) for counts in remoteness.values())
    width = longest // _MOST_BARS + 1
    starts, below = np.arange(0, longest + 1, width), np.zeros(longest // width + 1)
    with figure(path, 7.5, 4) as drawing:
        axes = drawing.subplots()
        for outcome, counts in remoteness.items():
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


def distribution_bars(figures: Sequence[tuple[float, float]], about: str, title: str, path: Path) -> None:
    """Draw bars for (number, probability) pairs. A thin tail is left out of view, and too many bars are grouped."""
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


def show_chart(chart: Chart) -> "Axes":
    """Draw a chart on a figure of pyplot's, so that a notebook or `pyplot.show` displays it."""
    from matplotlib import pyplot

    with _style():
        axes = pyplot.figure(figsize=_size(chart), layout="constrained").subplots()
        _draw(chart, chart.game, axes)
    return axes


def save_chart(chart: Chart, title: str, path: Path) -> None:
    """Draw a chart in a file."""
    with figure(path, *_size(chart)) as drawing:
        _draw(chart, title, drawing.subplots())


def abbreviations(kinds: list[str]) -> list[str]:
    """Return a short mark for each kind: its initial, or its last word, if those differ; and else a letter."""
    for marks in (
        [kind if len(kind) <= 2 else kind[0].upper() for kind in kinds],
        [kind.split(" ")[-1] for kind in kinds],
    ):
        if len(set(marks)) == len(marks) and all(0 < len(mark) <= 3 and mark.strip(".?") for mark in marks):
            return marks
    return [chr(ord("a") + place % 26) + str(place // 26 or "") for place in range(len(kinds))]


def _size(chart: Chart) -> tuple[float, float]:
    """Return the width and the height of a chart's picture, in inches."""
    rows, columns = chart.figures.shape
    return min(max(0.45 * columns, 2.5), 6) + 2.2, min(max(0.3 * rows, 1.5), 4.6) + 1


def _draw(chart: Chart, title: str, axes: "Axes") -> None:
    from matplotlib.patches import Patch

    xs, ys = _edges(chart.x), _edges(chart.y)
    image = _paint(chart, axes, (xs[0], xs[-1], ys[0], ys[-1]))
    marks = chart.kinds
    if max(chart.figures.shape) <= (_MOST_NUMBERED if marks is None else _MOST_MARKED):
        marks = marks and abbreviations(marks)
        _mark_cells(chart, marks, axes, image)
    keys = [
        Patch(facecolor=image.get_cmap()(place), label=_label(kind, mark))
        for place, (kind, mark) in enumerate(zip((chart.kinds or [])[:_MOST_KEYS], marks or [], strict=False))
    ]
    if len(chart.kinds or ()) > _MOST_KEYS:
        keys.append(Patch(facecolor="none", label=f"and {len(marks or ()) - _MOST_KEYS:,} more"))
    if chart.is_mixed.any():
        _hatch(chart.is_mixed, xs, ys, axes)
        keys.append(Patch(label="mixed", **_MIXED))
    if chart.kinds is None:
        axes.figure.colorbar(image, ax=axes, label=chart.about)
    if keys and chart.kinds is None:
        axes.legend(handles=keys, loc="upper right", bbox_to_anchor=(1, -0.06))
    elif keys:
        axes.legend(handles=keys, loc="upper left", bbox_to_anchor=(1, 1))
    _label_axis(chart.x, "x", axes)
    _label_axis(chart.y, "y", axes)
    lines = (f"{title}: {chart.about}", chart.conditions)
    axes.set_title("\n".join(map(printable, filter(None, lines))), loc="center")  # Where a user's own replaces it.


def _label(kind: str, mark: str) -> str:
    return _cut(kind if mark == kind else f"{mark}: {kind}")


def _cut(text: str) -> str:
    return printable(clipped(text, _LONGEST_LABEL))


def _centres(axis: Axis) -> Array:
    return np.array(axis.values if axis.step else range(len(axis.values)), float)


def _edges(axis: Axis) -> Array:
    centres, half = _centres(axis), (axis.step or 1) / 2
    return np.append(centres - half, centres[-1] + half)


def _paint(chart: Chart, axes: "Axes", extent: tuple[float, float, float, float]) -> "AxesImage":
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap

    if chart.kinds is None:
        known = chart.figures[~np.isnan(chart.figures)]
        low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 1.0)
        is_signed = low < 0 < high
        low, high = (-max(-low, high), max(-low, high)) if is_signed else (low, high)
        colours = colormaps["RdBu" if is_signed else "viridis"]
    else:
        count = max(len(chart.kinds), 1)
        colours = ListedColormap(_COLOURS[:count]) if count <= len(_COLOURS) else colormaps["turbo"].resampled(count)
        low, high = -0.5, count - 0.5
    return axes.imshow(
        chart.figures,
        colours,
        vmin=low,
        vmax=high,
        origin="lower",
        extent=extent,
        aspect="auto",
        interpolation="nearest",
    )


def _mark_cells(chart: Chart, marks: list[str] | None, axes: "Axes", image: "AxesImage") -> None:
    xs, ys = _centres(chart.x).tolist(), _centres(chart.y).tolist()
    size = 9 if max(chart.figures.shape) <= (10 if marks is None else 20) else 7
    for (row, column), number in np.ndenumerate(chart.figures):
        if not math.isnan(number):
            text = f"{number + 0:.3g}" if marks is None else printable(marks[int(number)])
            ink = _ink_on(image.to_rgba(np.array(number)))
            axes.text(xs[column], ys[row], text, ha="center", va="center", size=size, color=ink)
    across, upwards = _edges(chart.x), _edges(chart.y)
    axes.vlines(across, upwards[0], upwards[-1], color="white", linewidth=1)
    axes.hlines(upwards, across[0], across[-1], color="white", linewidth=1)
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, color=INK)


def _hatch(is_mixed: Array, xs: Array, ys: Array, axes: "Axes") -> None:
    """Hatch the mixed cells, with one box for each run of them in a row."""
    from matplotlib.collections import PolyCollection

    rows, ends = np.nonzero(np.diff(is_mixed, axis=1, prepend=False, append=False))
    boxes = [
        [(xs[left], ys[row]), (xs[right], ys[row]), (xs[right], ys[row + 1]), (xs[left], ys[row + 1])]
        for row, left, right in zip(rows[::2], ends[::2], ends[1::2], strict=True)
    ]
    axes.add_collection(PolyCollection(boxes, antialiased=False, zorder=1, **_MIXED), autolim=False)


def _label_axis(axis: Axis, name: str, axes: "Axes") -> None:
    drawn = axes.xaxis if name == "x" else axes.yaxis
    drawn.set_label_text(printable(axis.name), parse_math=False)
    if axis.step and len(axis.values) > _MOST_TICKS:
        drawn.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        return
    every = math.ceil(len(axis.values) / _MOST_TICKS)
    labels = list(map(_cut, axis.labels[::every]))
    is_crowded = name == "x" and max(map(len, labels)) > max(3, 50 // len(labels))
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
    drawn.set_ticks(_centres(axis)[::every], labels, parse_math=False, **slant)  # type: ignore[arg-type]
