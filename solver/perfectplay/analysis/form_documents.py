"""What the JSON documents of a partizan game have besides. Their keys are part of the public surface."""

from collections.abc import Iterable

from perfectplay.analysis.documents import Document, solved_heading
from perfectplay.analysis.overview import Overview
from perfectplay.rules.numbers import to_text
from perfectplay.sums.forms.canonical import Canonical
from perfectplay.sums.forms.order import outcome_class
from perfectplay.sums.forms.thermographs import thermograph
from perfectplay.sums.forms.writing import cut_text_of, text_of
from perfectplay.sums.standings import Standing


def form_keys(form: Canonical, longest: int | None = None) -> Document:
    """Its text is cut only if `longest` is given."""
    _, _, temperature, mean = thermograph(form)
    text = text_of(form) if longest is None else cut_text_of(form, longest)
    return {"form": text, "temperature": to_text(temperature), "mean": to_text(mean), "winner": outcome_class(form)}


def standing_keys(standing: Standing, with_moves: bool) -> Document:
    sides: list[Document] = []
    for side in standing.sides:
        sides.append({"outcome": side.outcome, "best_moves": [each.move for each in side.best_moves]})
        if with_moves:
            sides[-1]["moves"] = [{**each._asdict(), "form": text_of(each.form)} for each in side.moves]
    return {**form_keys(standing.form), "sides": sides}


def table(name: str, overview: Overview, standings: Iterable[Standing]) -> Document:
    rows = [{"state": each.state, **standing_keys(each, with_moves=False)} for each in standings]
    return {**solved_heading(name, overview), "rows": rows}
