"""A Matplotlib figure in the house style."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from perfectplay.errors import Error, ParameterError
from perfectplay.output_files import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = (".png", ".svg", ".pdf")
BLUE, ORANGE, GREY, INK = "#0072B2", "#D55E00", "#9AA0A6", "#202124"

_STYLE = {
    "text.parse_math": False,  # Users' text stays text.
    "svg.hashsalt": "perfectplay",  # The same picture gives the same file.
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "legend.frameon": False,
}


def require_drawable(path: Path | None) -> None:
    """Fails before any long work, if the picture could not be saved."""
    if path is None:
        return
    if path.suffix.lower() not in FORMATS:
        raise ParameterError(f"a picture's name must end in {', '.join(FORMATS)}, and {path} does not")
    if not path.parent.is_dir():
        raise ParameterError(f"there is no folder {path.parent}")
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise Error("pictures need Matplotlib: install perfectplay with its `plot` extra") from None


@contextmanager
def figure(path: Path, width: float, height: float) -> Iterator["Figure"]:
    require_drawable(path)
    import matplotlib
    from matplotlib.figure import Figure

    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type, unused-ignore]
        drawing = Figure(figsize=(width, height), layout="constrained")
        yield drawing
        undated = {".svg": {"Date": None}, ".pdf": {"CreationDate": None}}.get(path.suffix.lower())
        dots = min(160, 6000 / max(width, height))
        with replacing(path) as file:
            drawing.savefig(file, format=path.suffix[1:].lower(), dpi=dots, metadata=undated, bbox_inches="tight")
