"""Chooses between the interpreter and machine code: `CompilePolicy` for any job, and `explore`, which follows it."""

import functools
import math
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Generic, Literal, TypeVar, get_args

from perfectplay.compiler.unsupported import CompileLimit, PostponedError
from perfectplay.errors import (
    DisagreementError,
    InterpretedWarning,
    LimitError,
    NotCompilableError,
    ParameterError,
    RulesError,
    brief,
)
from perfectplay.rules.base import State
from perfectplay.rules.views.base import View
from perfectplay.runtime.kernels import WORTH_LOADING
from perfectplay.statespace.checks import RuleChecks, check_endings
from perfectplay.statespace.exploration import Exploration, LayoutTooNarrowError, Limits, out_of_memory
from perfectplay.statespace.forecast import work_left
from perfectplay.statespace.interpreted import InterpretedExplorer
from perfectplay.statespace.series import WORTH_SHARING, Series, series_of

if TYPE_CHECKING:
    from perfectplay.compiler.program import Workspace
    from perfectplay.statespace.compiled import CompiledExplorer
    from perfectplay.statespace.expander import Expander
    from perfectplay.statespace.shared_code import Loan

R = TypeVar("R")

Backend = Literal["auto", "python", "compiled"]
Mode = Backend | Literal["quiet", "silent", "strict"]
"""A back end, or "auto" with another response to code that does not compile.

"quiet" warns only if machine code disagrees with the interpreter. It is for strategies, which need not compile.
"silent" never warns. It is for work on a game that is solved already.
"strict" raises NotCompilableError if compiling pays but fails, or the code often calls back to the interpreter.
It is for callers that have another way.
"""

# Compiling may take this many seconds, or else this share of the time that interpreting is expected to need.
_ALWAYS_WORTH, _SHARE = 0.3, 0.5
_WITH_STRATEGIES = 4  # Rules that follow strategies take about this many times as long, to compile and to interpret.
SLOW_SECONDS = 2.0  # A job that takes less in the interpreter is not worth a warning.
_SLOW_CALLBACK_SECONDS, _SLOW_CALLBACK_SHARE = 1.0, 0.5  # Callbacks are worth a warning once they have taken both.
_STRICT_CALLBACK_SHARE = 0.1  # Of the interpreter's time, what callbacks may take in the mode "strict".

# How much exploring is interpreted to learn what the states are like, and to check rules that give cause. Each is in
# states plus edges, or in seconds if that comes first.
SAMPLE, SAMPLE_SECONDS = 2_000, 0.03
LARGE, LARGE_SECONDS = WORTH_LOADING, 1.0
# "auto" forecasts the rest of a game once it has interpreted these multiples of `LARGE`, and compiles if that is at
# least this multiple, which takes about as long as compiling. A game that outlasts the forecasts is compiled too.
_FORECASTS_AT, _WORTH_COMPILING = (1 / 8, 1, 2), 3
_FIRST_WORK = 10  # How much is interpreted before code that is already compiled takes over.
_MOST_WITH_FEW_CHECKS = 2_000_000  # A game that proves larger is interpreted as usual too, since that costs it little.
_COMPILES_WORTH_SHARING = 6  # Code for a series is taken to save this many times what the last code took to compile.
_FREE_CALLBACK_SECONDS = 0.15


def check_backend(backend: Backend) -> None:
    """Raise ParameterError unless this is a back end that users may ask for."""
    if backend not in get_args(Backend):
        raise ParameterError(f'backend must be "auto", "python" or "compiled", not {brief(backend)}')


class CompilePolicy:
    """Decides for one job whether compiling pays, how long it may take, whether to try again, and what to tell users.

    A job asks `pays`, or interprets until it reaches `break_even`. It then compiles within `limit` inside `attempt`,
    and goes on in the interpreter if that fails.

    Attributes:
        break_even: the least work for which compiling pays, in whatever unit the job passes to `pays`.
        free_callback_seconds: how much longer than the interpreter itself machine code may spend in callbacks to it.
        may_compile: false in the mode "python", and once the rules have failed to compile.
        retry_seconds: the interpreter's time from which another attempt pays, if one ran over its limit.
    """

    def __init__(self, view: View, mode: Mode, break_even: float = 0, free_callback_seconds: float = 0) -> None:
        self.mode, self.break_even, self.free_callback_seconds = mode, break_even, free_callback_seconds
        self.may_compile, self.retry_seconds = mode != "python", 0.0
        self._name = type(view.game).__name__
        self._least_seconds = _ALWAYS_WORTH * (_WITH_STRATEGIES if hasattr(view, "strategies") else 1)
        self._unreported: NotCompilableError | None = None
        self._has_warned = False

    def pays(self, work: float, seconds: float = math.inf) -> bool:
        """Return whether to compile for this much work, which takes the interpreter this many seconds."""
        is_worth_it = work >= self.break_even and seconds >= self.retry_seconds
        return self.may_compile and (is_worth_it or self.mode == "compiled")

    def limit(self, seconds: float) -> CompileLimit:
        """Return how long compiling may take, for work that the interpreter is expected to need this long for."""
        import perfectplay.statespace.guards  # noqa: F401  The limit's clock is to start once the compiler is loaded.

        if self.mode == "compiled":
            return CompileLimit()
        return CompileLimit(max(self._least_seconds, _SHARE * seconds))

    @contextmanager
    def attempt(self, seconds: float = math.inf) -> Iterator[None]:
        """Run a block that compiles the rules or uses their code. If that fails, `postpone` or `give_up`, and go on."""
        try:
            yield
        except PostponedError as postponed:
            self.postpone(postponed, seconds)
        except NotCompilableError as error:
            self.give_up(error)

    def postpone(self, postponed: PostponedError, seconds: float) -> None:
        """Set `retry_seconds` after an attempt that ran over its limit, when the interpreter's time was `seconds`.

        At least doubling that time bounds what all the failed attempts cost.
        """
        self.retry_seconds = max(2 * seconds, 1.5 * postponed.seconds / _SHARE)

    def give_up(self, error: NotCompilableError) -> None:
        """Leave the rest of the job to the interpreter. Report why at once if urgent, or else once that is slow."""
        self.may_compile = False
        if self.is_urgent(error):
            self.report(error)
        else:
            self._unreported = error

    def is_urgent(self, error: NotCompilableError) -> bool:
        """Return whether the user is to hear of a failure to compile even if interpreting is quick."""
        return self.mode in ("compiled", "strict") or (isinstance(error, DisagreementError) and self.mode != "silent")

    def report(self, error: NotCompilableError) -> None:
        """Say why the rules are not compiled: in an error if machine code was asked for, and else in a warning."""
        if self.mode == "compiled" or (self.mode == "strict" and not isinstance(error, DisagreementError)):
            raise NotCompilableError(f"{self._name} cannot be compiled: {error}") from None
        if self.mode == "auto" or self.is_urgent(error):
            _warn(f"{self._name} runs interpreted, which is slower: {error}")

    def warn_if_slow(self, seconds: float) -> None:
        """Report the failure to compile that `give_up` kept back, once the job takes as long as `SLOW_SECONDS`."""
        if self._unreported and seconds >= SLOW_SECONDS and not self._has_warned:
            self._has_warned = True
            self.report(self._unreported)

    def warn_of_slow_callbacks(self, workspace: "Workspace", seconds: float) -> None:
        """Warn once of a helper that is left to the interpreter, if it has taken most of the code's `seconds`."""
        is_slow = workspace.seconds_in_callbacks >= max(_SLOW_CALLBACK_SECONDS, _SLOW_CALLBACK_SHARE * seconds)
        if is_slow and not self._has_warned:
            self._has_warned = True
            _warn(f"part of {self._name} runs interpreted, which is slower: {workspace.too_many_callbacks()}")

    def warn_of_unused_hint(self, hint: str, error: NotCompilableError) -> None:
        """Warn that a search goes without its move-ordering heuristic, which is the method named `hint`."""
        _warn(f"the hint {self._name}.{hint} is not used, since it cannot be compiled: {error}")

    def require_few_callbacks(self, workspace: "Workspace", seconds: float) -> None:
        """Raise NotCompilableError if callbacks have taken longer than the `seconds` that interpreting would have."""
        seconds *= _STRICT_CALLBACK_SHARE if self.mode == "strict" else 1
        if self.mode != "compiled" and workspace.seconds_in_callbacks > self.free_callback_seconds + seconds:
            raise workspace.too_many_callbacks()


def _warn(message: str) -> None:
    warnings.warn(message, InterpretedWarning, stacklevel=3)


def explore(view: View, starts: Sequence[State], backend: Mode, limits: Limits) -> Exploration:
    """Find every state that play can reach from the starts, breadth first, and return them with their graph."""
    return explore_then(view, starts, backend, limits, lambda explorer: explorer.finish())


def explore_then(
    view: View,
    starts: Sequence[State],
    backend: Mode,
    limits: Limits,
    compiled_work: Callable[["CompiledExplorer"], R],
    eager: bool = False,
) -> Exploration | R:
    """Explore in the interpreter; or, if compiling pays, return what `compiled_work` makes of a compiled explorer.

    Either way the rules are checked on the first states. If `eager`, "auto" compiles even a small game, and by itself.
    """
    policy = CompilePolicy(view, backend, LARGE, _FREE_CALLBACK_SECONDS)
    explorer, series, began = InterpretedExplorer(view, starts, limits), series_of(view), time.thread_time()
    job = _ExplorationJob(explorer, policy, series, compiled_work, is_optional=backend != "compiled" and not eager)
    if policy.may_compile and not eager and (found := job.with_shared_code()) is not None:
        return found
    is_done = job.interpret_first_states()
    while not is_done and policy.may_compile:
        with policy.attempt(explorer.forecast_seconds()):
            found = job.with_new_code(max(explorer.forecast_seconds(), job.seconds_left), is_for_series=False)
            series.note_compiled_alone()
            return found
        # Code may be refused for the very fault that the checks look for, so they get their usual states after all.
        explorer.run(LARGE, LARGE_SECONDS)
        job.checks.run()
        is_done = explorer.run(None, policy.retry_seconds if policy.may_compile else SLOW_SECONDS)
        if not is_done:
            policy.warn_if_slow(explorer.forecast_seconds())
    explorer.run()
    job.checks.run()
    if policy.may_compile:
        series.note_interpreted(explorer.work, time.thread_time() - began)
    return check_endings(view, explorer.finish())


class _ExplorationJob(Generic[R]):
    """The steps from the interpreter's first states to the `work` that is done in machine code.

    If it `is_optional`, machine code is used only where it is quicker. `seconds_left` is the interpreter's time for the
    rest of the game, by the latest forecast.
    """

    def __init__(
        self,
        explorer: InterpretedExplorer,
        policy: CompilePolicy,
        series: Series,
        work: Callable[["CompiledExplorer"], R],
        is_optional: bool,
    ) -> None:
        self._explorer, self._policy, self._series, self._work = explorer, policy, series, work
        self._is_optional, self.checks = is_optional, RuleChecks(explorer)
        self.seconds_left, self._owes_checks = 0.0, False

    def interpret_first_states(self) -> bool:
        """Interpret and check as many states as a game gets by itself. Return whether the interpreter is to finish."""
        explorer = self._explorer
        # All the states of a small game are tested against `canonical`.
        if self._is_optional:
            is_done = self._interpret_unless_large()
        elif explorer.view.methods.canonical:
            explorer.run(int(self._policy.break_even), LARGE_SECONDS)
            is_done = False
        else:
            explorer.run(SAMPLE, SAMPLE_SECONDS)
            is_done = False
        self.checks.run()
        return is_done

    def _interpret_unless_large(self) -> bool:
        """Interpret until the end, or until compiling is forecast to pay. Return whether the end was reached."""
        explorer, large = self._explorer, self._policy.break_even
        if self._series.expects_more or not self._policy.may_compile:
            return explorer.run(int(large), LARGE_SECONDS)
        for multiple in _FORECASTS_AT:
            if multiple < 1 and self.checks.need_the_interpreter:
                continue
            if explorer.run(int(multiple * large), LARGE_SECONDS):
                return True
            if self.checks.need_the_interpreter:
                self.checks.run()  # Walks ahead could disturb rules that are not pure, and hide the cause.
            if explorer.forecast_seconds() >= LARGE_SECONDS:
                return False
            self.seconds_left = (work := work_left(explorer)) * explorer.pace()
            is_slow = self.seconds_left >= (LARGE_SECONDS if multiple < 1 else _ALWAYS_WORTH)
            if is_slow or work >= _WORTH_COMPILING * large:
                return False
        return explorer.run(int(_WORTH_COMPILING * large), LARGE_SECONDS)

    def with_shared_code(self) -> Exploration | R | None:
        """Do the work in code that the game shares with others of its class. Return None if it is to go by itself.

        It does so too after any error, so that errors are always those of a game that is solved by itself.
        """
        explorer, series = self._explorer, self._series
        if not series.code and not series.pays_to_compile:
            return None
        if self.checks.need_the_interpreter:
            is_done = explorer.run(int(self._policy.break_even), LARGE_SECONDS)
            self.checks.run()
        else:
            is_done = explorer.run(_FIRST_WORK + series.is_tiny * int(series.least_work / series.weight))
        if is_done and self._is_optional:
            return None
        if loan := series.code and series.code.borrow(explorer.view, explorer.states[: len(explorer.starts) + 1]):
            self.checks.run_briefly()
        elif series.pays_to_compile:
            explorer.run(SAMPLE, SAMPLE_SECONDS)
            self.checks.run()
        else:
            return None
        self._owes_checks = True
        try:
            found = self._with_loan(loan) if loan else self._with_code_for_series()
        except (RulesError, LayoutTooNarrowError, PostponedError):
            return None
        except LimitError as error:
            too_large = error
        else:
            if not isinstance(found, Exploration) and explorer.view.methods.has_layers:
                self.interpret_first_states()  # By layers there is no whole graph, whose endings could be checked.
            return found
        finally:
            self._owes_checks = False
        self.interpret_first_states()
        raise too_large

    def _with_loan(self, loan: "Loan") -> Exploration | R:
        found = self._checked(loan.explore(self._explorer.starts, self._explorer.limits, self._new_explorer, self._run))
        self._series.note_reuse(_work_of(found))
        return found

    def _with_code_for_series(self) -> Exploration | R:
        series = self._series
        seconds = self._explorer.pace() * series.interpreted / series.weight
        series.note_attempt()
        # An earlier game that was worth compiling shows how long that may take.
        seconds = max(seconds, _COMPILES_WORTH_SHARING * series.shared_code().seconds)
        found = self.with_new_code(seconds, is_for_series=True)
        if _work_of(found) >= WORTH_SHARING and series.shared_code().was_specialised:
            series.note_reuse(WORTH_SHARING)  # It has only been compiled sooner than it would have been by itself.
            series.note_compiled_alone()
        return found

    def with_new_code(self, seconds: float, is_for_series: bool) -> Exploration | R:
        """Compile for a layout that fits the states so far, do the work, and keep the code.

        Interpreting is expected to need this many `seconds`. Code that `is_for_series` reads what varies at run time.
        """
        from perfectplay.statespace.expander import Expander

        explorer, code, has_begun = self._explorer, self._series.shared_code(), False

        def explore_with(expander: Expander) -> R:
            nonlocal has_begun
            has_begun, program = True, expander.program
            code.require_no_drawback(program)
            successor = self._new_explorer(expander)
            if self._is_optional:  # Where machine code is asked for, it is to run in every state.
                successor.take_over(explorer)
            result = self._run(successor)
            code.keep(expander.layout, program)
            return result

        samples = explorer.states[:SAMPLE] + explorer.states[max(SAMPLE, len(explorer.states) - SAMPLE) :]
        limit = self._policy.limit(seconds if self._is_optional else math.inf)
        new_trace = functools.partial(code.new_trace, has_parameters=is_for_series)
        try:
            return self._checked(Expander.with_fitted_layout(explorer.view, samples, limit, explore_with, new_trace))
        except MemoryError:
            if has_begun:  # The work knows of more states than the interpreter does.
                raise
            raise out_of_memory(explorer.states) from None

    def _new_explorer(self, expander: "Expander") -> "CompiledExplorer":
        from perfectplay.statespace.compiled import CompiledExplorer

        return CompiledExplorer(expander, self._explorer.starts, self._explorer.limits, self._after_batch)

    def _run(self, explorer: "CompiledExplorer") -> R:
        with explorer.expander.specialising(self._explorer.states[0]):
            explorer.run(most_work=explorer.most_work_to_copy)  # The work might not make the graph that is to be kept.
            return self._work(explorer)

    def _after_batch(self, workspace: "Workspace", done: int) -> None:
        if self._owes_checks and done >= _MOST_WITH_FEW_CHECKS:
            self._owes_checks = False
            self.interpret_first_states()
        if self._is_optional:
            self._policy.require_few_callbacks(workspace, self._explorer.pace() * done)

    def _checked(self, found: Exploration | R) -> Exploration | R:
        return check_endings(self._explorer.view, found) if isinstance(found, Exploration) else found


def _work_of(found: object) -> int:
    """Return the states and branches that were explored. Work that gives no graph is done only on large games."""
    return found.graph.work if isinstance(found, Exploration) else WORTH_SHARING
