"""The public `Conjecture`, and what the `conjecture` command prints."""

from collections.abc import Iterator

from attrs import frozen

from perfectplay.analysis.conjectures.scopes import Scope
from perfectplay.results.oracle import LOSS, WIN
from perfectplay.results.output import DisplayTable, Document, Request, Result
from perfectplay.rules.adjusted import START
from perfectplay.rules.base import State


class Conjecture(Result):
    """A short rule for who wins, or for the nim-value, which `conjecture` returns.

    Call it with a state, or with the swept parameters by name, to get `"win"` or `"loss"` for the mover, or the
    nim-value, at any size. It raises `UnknownStateError` for a case that is unlike those that it was checked on.
    `str` gives the rule as a sentence. The prompt and notebooks also show what it was checked on.

    Attributes:
        source: A short Python function that says the same as the sentence.
        checked: The number of solved cases in which the rule holds, apart from any that play does not reach.
        proved: Whether a theorem carries the rule to all sizes. If not, it may fail beyond the cases checked.

    Example:
        >>> rule = pp.conjecture(pp.make("subtraction", takes=(1, 2, 3)))
        >>> print(rule)
        the mover loses exactly when n % 4 == 0
        >>> rule(10**18), rule.proved
        ('loss', True)
    """

    source: str
    checked: int
    proved: bool

    def __init__(
        self, scope: Scope, is_outcome: bool, sentence: str, source: str, checked: int, cases: str, theorem: str = ""
    ) -> None:
        """Make a rule that holds in `checked` cases, which `cases` describes, and that `theorem` proves, if given."""
        self._scope, self._is_outcome, self._sentence = scope, is_outcome, sentence
        self._cases, self._theorem = cases, theorem
        self.source, self.checked, self.proved = source, checked, bool(theorem)

    def __call__(self, state: State = START, /, **parameters: object) -> str | int:
        """Return `"win"` or `"loss"` for the mover, or the nim-value, in a state or at a setting of the parameters."""
        value = self._scope.value(state, parameters)
        return (WIN if value else LOSS) if self._is_outcome else value

    def __str__(self) -> str:
        return self._sentence

    def __repr__(self) -> str:
        return "\n".join(self._text(Request()))

    def _repr_html_(self) -> str:
        return DisplayTable("\n".join(self._text(Request())), ["source"], [[self.source]]).html()

    def _text(self, request: Request) -> Iterator[str]:
        yield f"{self._sentence[0].upper()}{self._sentence[1:]}."
        yield f"Checked on {self._cases}."
        yield f"Proved for all sizes by {self._theorem}." if self.proved else "This is a conjecture, and is not proved."

    def _json(self, request: Request) -> Document:
        return {
            "rule": self._sentence,
            "source": self.source,
            "checked": self.checked,
            "cases": self._cases,
            "proved": self.proved,
            "theorem": self._theorem or None,
        }


@frozen
class Finding(Result):
    """The command's result: a rule with its answers at some cases, or else the reason that there is none."""

    of: str
    rule: Conjecture | None
    answers: dict[str, str | int]
    reason: str | None = None

    @classmethod
    def answering(cls, of: str, rule: Conjecture, asked: dict[str, dict[str, str]]) -> "Finding":
        """Apply a rule to each text that was typed, which is a state unless it comes with settings by name."""
        answers = {text: rule(**named) if named else rule(rule._scope.read(text)) for text, named in asked.items()}
        return cls(of, rule, answers)

    def _text(self, request: Request) -> Iterator[str]:
        if self.rule is None:
            yield f"{request.as_typed()}: {self.reason}."
            return
        yield from self.rule._text(request)
        yield f"\n{self.rule.source.rstrip()}"
        if self.answers:
            yield ""
        for text, answer in self.answers.items():
            verdict = f"a {answer} for the mover" if isinstance(answer, str) else f"nim-value {answer}"
            yield f"At {text}: {verdict}{'' if self.rule.proved else ', if the conjecture holds'}."

    def _json(self, request: Request) -> Document:
        blank = dict.fromkeys(("rule", "source", "checked", "cases", "proved", "theorem"))
        return {
            "game": request.name,
            "of": self.of,
            **(self.rule._json(request) if self.rule else blank),
            "reason": self.reason,
            "answers": [{"at": text, "answer": str(answer)} for text, answer in self.answers.items()],
        }
