"""Each picture shows the results that it is about."""

import numpy as np
import pytest
from matplotlib import image
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.text import Annotation

import perfectplay as pp
from perfectplay.pictures.canvas import BLUE, INK, ORANGE
from perfectplay.pictures.graph_files import FILLS


@pytest.fixture
def drawn(cli, tmp_path, monkeypatch):
    """Runs a command that draws. Gives the figure's axes, and the colours in its file."""
    figures, save = [], Figure.savefig
    monkeypatch.setattr(Figure, "savefig", lambda *args, **named: figures.append(args[0]) or save(*args, **named))

    def draw(line):
        assert cli(line, tmp_path / "picture.png").status == 0
        pixels = image.imread(tmp_path / "picture.png")
        return figures[-1].axes, set(map(to_hex, np.unique(pixels[::2, ::2].reshape(-1, 4), axis=0)))

    return draw


def test_a_state_graph(drawn):
    (axes,), colours = drawn("graph subtraction n=4 takes=1,2 -o")
    boxes = {text.get_text(): text for text in axes.texts if text.get_text().isdigit()}
    fills = {heap: to_hex(text.get_bbox_patch().get_facecolor()).upper() for heap, text in boxes.items()}
    assert fills == {str(heap): FILLS["win" if heap % 3 else "loss"] for heap in range(5)}
    heap_at = {text.get_position(): int(heap) for heap, text in boxes.items()}
    arrows = [text for text in axes.texts if isinstance(text, Annotation)]
    is_best = {(heap_at[arrow.xyann], heap_at[arrow.xy]): arrow.arrowprops["color"] == INK for arrow in arrows}
    assert is_best == {(a, b): a % 3 == 0 or b % 3 == 0 for a in range(5) for b in (a - 1, a - 2) if b >= 0}
    assert {FILLS["win"].lower(), FILLS["loss"].lower()} <= colours


def test_a_state_graph_with_cycles_or_chance(drawn):
    (axes,), _ = drawn("graph chopsticks -o")
    assert "cut at depth" in axes.get_title("center")
    assert "--" in {text.get_bbox_patch().get_linestyle() for text in axes.texts if text.get_bbox_patch()}
    (axes,), _ = drawn("graph floors n=3 -o")
    assert sum(text.get_text().endswith(": 1/2") for text in axes.texts) == 2


def test_a_comparison(drawn):
    (first, second, _), _ = drawn("compare duel n=2 optimal random --plot")
    values, names = pp.compare(pp.make("duel", n=2), ["optimal", "random"]).values, ["optimal", "random"]
    assert [label.get_text() for label in first.get_yticklabels()] == names
    assert first.images[0].get_array().tolist() == [[float(values[a, b][0]) for b in names] for a in names]
    assert second.images[0].get_array().tolist() == [[float(values[b, a][1]) for b in names] for a in names]


def test_a_sweep(drawn):
    (axes,), _ = drawn("sweep coin-toss probabilities=0..1..1/4 heads=1 --plot")
    (line,) = axes.lines
    assert line.get_xydata().tolist() == [[step / 4, step / 4] for step in range(5)]
    assert axes.get_xlabel() == "probabilities"


def test_nim_values(drawn):
    (axes,), colours = drawn("grundy kayles --to 80 --plot")
    regular, exceptions = (dict(each.get_offsets().tolist()) for each in axes.collections)
    assert regular | exceptions == dict(enumerate(pp.nim_values(pp.make("kayles"), 80).tolist()))
    assert sorted(exceptions) == [0, 3, 6, 9, 11, 15, 18, 21, 22, 28, 34, 39, 57, 70]
    assert {BLUE.lower(), ORANGE.lower()} <= colours
