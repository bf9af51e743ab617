"""The entry points `solve` and `load`, and the choice of how a game is solved.

A finished store is opened, and an unfinished one is resumed. Otherwise, `_solve_by_kind` takes the first of these
routes that applies:

1. A heap game is solved from its nim-sequence.
2. An impartial game with `parts` is solved by the Sprague-Grundy theorem.
3. A partizan game is solved by the canonical forms of its parts.
4. Any other game is solved state by state. A large one goes into a dense table if it is acyclic and its states fill
   their range. Otherwise it is solved by layers if it is large or has a store, and else as one graph.

Each route is imported when it is taken, so that a small game starts quickly.
"""

import math
import os
import time
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import evolve

from perfectplay.errors import (
    ExecutorWarning,
    LimitError,
    NotCompilableError,
    ParameterError,
    RulesError,
    StoreError,
    brief,
    too_large_for_floats,
)
from perfectplay.results.in_memory import Settings, checked_settings, solve_explored
from perfectplay.results.oracle import Oracle
from perfectplay.results.table_oracle import TableOracle
from perfectplay.rules.adjusted import START, has_start, starting_at
from perfectplay.rules.base import AnyRules, State, defines
from perfectplay.rules.snapshots import clear_caches
from perfectplay.rules.static_checks import check_unused_start, check_unused_values
from perfectplay.rules.views import view_of
from perfectplay.rules.views.base import View
from perfectplay.rules.views.impartial import HeapView, ImpartialView
from perfectplay.rules.views.partizan import PartizanView
from perfectplay.runtime.numbers import Exactness
from perfectplay.runtime.preloading import preloading
from perfectplay.runtime.progress import Progress, monitoring
from perfectplay.runtime.resources import free_memory
from perfectplay.solution import Solution, oracle_of, with_provenance
from perfectplay.statespace.backends import Backend, explore_then
from perfectplay.statespace.exploration import Exploration

if TYPE_CHECKING:
    from perfectplay.statespace.compiled import CompiledExplorer
    from perfectplay.store.layers.workers import Executor
    from perfectplay.store.provenance import Provenance
    from perfectplay.store.records import Manifest
    from perfectplay.store.saving import OpenStore

# Without a store, a game is solved by layers once it has this many states, if its layers are this wide on average.
WORTH_LAYERS, WIDE_LAYER = 100_000, 1_000
# From this many states on, its layers may have moves inside them; and a game without chance may be all one such layer.
WORTH_ROUNDS = 2_000_000
# With a store, a game with more layers than this among its first `WORTH_LAYERS` states may be solved in memory, if it
# has no more states and branches than this in all.
MANY_LAYERS, MOST_WORK_WITHOUT_LAYERS = 300, 10_000_000
_BYTES_PER_BRANCH = 100  # This is generous.
_WORTH_A_PROVENANCE = 0.3  # Seconds. A store of what is solved sooner is verified when it is opened.


def solve(
    game: AnyRules,
    *,
    exact: Exactness = True,
    origin: State = START,
    starts: Iterable[State] = (),
    backend: Backend = "auto",
    max_states: int | None = None,
    progress: Progress | bool | None = None,
    store: str | os.PathLike[str] | None = None,
    executor: "Executor | None" = None,
) -> Solution:
    """Find perfect play in every state that can be reached from the start.

    This strongly solves the game. The solution gives the value and the best moves of each state, for minimax play in a
    zero-sum game, an optimal policy in a Markov decision process, or a Nash equilibrium otherwise. The method is chosen
    from the kind of game and the shape of its state graph. Every value is exact, or has a proved error bound.

    Args:
        game: An instance of a subclass of `pp.Game`, or of another base class of games.
        exact: `True` for exact fractions, with a warning once those have taken a few seconds. `False` for floats
            with a proved bound, `Solution.error_bound`. `"auto"` for exact values where they are quick and possible.
        origin: A state to start from, in place of `game.start()`. Only what it can reach is solved, and queries
            default to it. A finished store answers for any origin that it holds.
        starts: Further states to solve. If the game has no `start()` and there is no `origin`, the first of these
            is the origin.
        backend: `"python"` to interpret the rules, or `"compiled"` to run them as machine code, with an error that
            says why if they do not compile. `"auto"` compiles once the game proves large. The backend never changes
            a result.
        max_states: The number of states beyond which to raise `LimitError`. By default, it is raised just before
            memory would run out.
        progress: `True` for a display on a terminal, or a function that is called with `(stage, done, total)`.
        store: A folder to solve into. If it holds a finished solve, that is opened as by `load`, and an unfinished
            one is resumed. A large game that has layers and compiles is solved there out of core, in little memory.
        executor: A Dask client or a thread pool, which shares the work on a game that is solved by layers.

    Returns:
        A `Solution`, which answers questions about any of the solved states.

    Raises:
        ParameterError: If an argument is wrong.
        RulesError: If the game's methods break their contract. The message names the method and the state.
        LimitError: If the game does not fit in `max_states`, in memory or on the disk.
        UnsolvableError: If the total from the start is infinite, no equilibrium was found, an exact value may be
            irrational, or a partizan game has a cycle.
        StoreError: If the store is damaged, is of another game or other rules, or cannot be written.

    Example:
        Two players take one or two tokens in turn, and whoever takes the last one wins.

        >>> class TakeAway(pp.ImpartialGame):
        ...     def start(self):
        ...         return 10
        ...
        ...     def moves(self, tokens):
        ...         return [take for take in (1, 2) if take <= tokens]
        ...
        ...     def play(self, tokens, take):
        ...         return tokens - take
        >>> solution = pp.solve(TakeAway())
        >>> solution.outcome(), solution.best_moves()
        ('win', [1])
        >>> solution.outcome(9)
        'loss'
    """
    is_unordered = isinstance(starts, set | frozenset)
    game, starts = starting_at(game, origin), _checked_starts(starts)
    first_is_origin = bool(starts) and not has_start(game)
    view = view_of(starting_at(game, starts[0]) if first_is_origin else game, exact)
    view.check_starts(starts)
    if first_is_origin:
        check_unused_start(view.game)
        if is_unordered and len(starts) > 1:
            raise ParameterError("starts is a set, which has no first state to start from; give a list, or an origin")
    check_unused_values(view.game, view.discount != 1)
    if store is not None and not isinstance(store, str | os.PathLike):
        raise ParameterError(f"store must be a folder's path, not {brief(store)}")
    if executor is not None and not hasattr(executor, "submit"):
        raise ParameterError(f"executor must be a Dask client or a thread pool, not {brief(executor)}")
    with _suggesting_search(view), monitoring(progress) as monitor:
        settings = checked_settings(exact, monitor, backend, max_states)
        all_starts = [view.start(), *(starts[1:] if first_is_origin else starts)]
        if store is not None:
            solution = _solve_with_store(view, all_starts, settings, executor, Path(store))
            _finite(oracle_of(solution))
            return solution
        began = time.monotonic()
        # With rewards or chance, the caller will ask for values, and exact ones are SymPy's numbers.
        gives_fractions = exact is True and (view.methods.has_rewards or view.methods.has_probabilities)
        # A rule that imported a part of SymPy meanwhile would find it half made.
        may_import = any(usage.imports for usage in view.dependencies.usages)
        with preloading("sympy") if gives_fractions and not may_import else nullcontext():
            oracle = _solve_by_kind(view, all_starts, settings, executor)
        return with_provenance(_finite(oracle), _provenance_after(view, time.monotonic() - began))


def load(
    path: str | os.PathLike[str], game: AnyRules, *, origin: State = START, progress: Progress | bool | None = True
) -> Solution:
    """Open a solution that `Solution.save` or `solve(store=...)` wrote.

    Unless the game's rules are surely those that it was solved with, every stored state is first verified against them.

    Args:
        path: A saved file, or the folder of a finished store.
        game: The game that was solved, with the same parameters.
        origin: A stored state for queries to default to, in place of `game.start()`.
        progress: As for `solve`, except that by default a long verification is shown on a terminal.

    Returns:
        A `Solution`. A large store is read from the disk as queries need it.

    Raises:
        StoreError: If the store is missing, damaged or unfinished, is of another game, does not hold `origin`, or
            has results that do not follow from the rules.

    Example:
        >>> game = pp.make("nim", heaps=(1, 2, 4))
        >>> pp.solve(game).save("nim.pp")
        >>> pp.load("nim.pp", game).outcome()
        'win'
    """
    return open_finished(path, starting_at(game, origin), progress, always_verify=False)


def open_finished(
    path: str | os.PathLike[str], game: AnyRules, progress: Progress | bool | None, *, always_verify: bool
) -> Solution:
    """Open a finished store as `load` does. With `always_verify`, verify every state even if the rules are the same."""
    from perfectplay.store.saving import OpenStore
    from perfectplay.store.verification.stores import opened, start_from

    if not isinstance(path, str | os.PathLike):
        raise ParameterError(f"load takes a path and then the game, but its path is {brief(path)}")
    with monitoring(progress) as monitor:
        store = OpenStore(view := view_of(game), Path(path))
        if not store.manifest.finished:
            raise StoreError(f"{path} is not finished; solve with it as the store to resume")
        settings = checked_settings(store.manifest.exact, monitor)
        if always_verify:
            oracle, source = opened(store, settings, always_verify=True)
        else:
            oracle, source = _open_or_solve_anew(store, settings, exact_if_anew="auto" if settings.exact else False)
        if view.origin is not START:
            start_from(oracle, view, [view.start()], store.path)
        elif store.manifest.has_origin and defines(view.game, "start"):
            if not oracle.holds(view.start()):
                return with_provenance(oracle, source, lacks_start=True)
            start_from(oracle, view, [view.start(), *oracle.starts], store.path)
        return with_provenance(oracle, source)


def solve_view(view: View, starts: list[State], settings: Settings) -> Oracle:
    """Solve a game's view from these starts, in memory and by the route that suits its kind."""
    check_unused_values(view.game, view.discount != 1)
    return _finite(_solve_by_kind(view, starts, settings))


def _solve_by_kind(
    view: View,
    starts: list[State],
    settings: Settings,
    executor: "Executor | None" = None,
    folder: Path | None = None,
    manifest: "Manifest | None" = None,
) -> Oracle:
    """Solve a game by the theory of its kind, if it has one and that applies, or else state by state."""
    oracle: Oracle | None = None
    is_undiscounted = view.discount == 1  # The theories of sums know of no discount.
    if isinstance(view, HeapView) and is_undiscounted:
        from perfectplay.cgt.heaps import solve_heaps

        oracle = solve_heaps(view, starts, settings)
    elif isinstance(view, ImpartialView) and view.is_a_sum and is_undiscounted:
        from perfectplay.cgt.sums import solve_by_parts

        oracle = solve_by_parts(view, starts, settings)
    elif isinstance(view, PartizanView):
        from perfectplay.cgt.partizan import solve_partizan

        oracle = solve_partizan(view, starts, settings)
    return oracle or solve_by_states(view, starts, settings, executor, folder, manifest)


def solve_by_states(
    view: View,
    starts: list[State],
    settings: Settings,
    executor: "Executor | None" = None,
    folder: Path | None = None,
    manifest: "Manifest | None" = None,
) -> TableOracle:
    """Solve every reachable state: in a dense table or by layers if that pays, and otherwise as one graph.

    A `folder` or an `executor` asks for layers, if the game has them and its rules compile. But each layer costs a
    folder several files, so a game with many is solved as one graph if that takes little memory and none is begun.
    """
    must_use_layers = view.methods.has_layers and (folder is not None or executor is not None)
    may_skip_layers = executor is None and not (manifest and (manifest.layers or manifest.runs))
    most_sampled = WORTH_LAYERS if view.methods.has_layers else WORTH_ROUNDS

    def continue_compiled(explorer: "CompiledExplorer") -> Exploration | TableOracle:
        from perfectplay.results.dense_table import solve_densely

        if must_use_layers:
            explorer.run(WORTH_LAYERS)
            if may_skip_layers and _is_small_with_many_layers(explorer, settings.exact):
                return explorer.finish()
        elif executor is None and (oracle := solve_densely(explorer, settings.exact, most_sampled)):
            return oracle
        elif not _are_layers_worth_it(explorer):
            return explorer.finish()
        from perfectplay.store.layers.schedule import solve_in_layers

        explorer.verify()
        try:
            return solve_in_layers(explorer, settings, executor, folder, manifest)
        except RulesError as error:
            if not must_use_layers and not isinstance(error, NotCompilableError):
                with suppress(LimitError):
                    explorer.run()  # The explorer meets the same fault, and can report the path to it.
            raise

    found = explore_then(view, starts, settings.backend, settings.limits, continue_compiled, eager=must_use_layers)
    if not isinstance(found, Exploration):
        return found
    if executor is not None:
        message = "the executor was not used: only a game that compiles and is solved by layers is shared out"
        warnings.warn(message, ExecutorWarning, stacklevel=4)
    return solve_explored(view, starts, found, settings)


def _is_small_with_many_layers(explorer: "CompiledExplorer", exact: Exactness) -> bool:
    """Explore as far as it takes to tell, and return whether the game has many layers but needs little memory."""
    view = explorer.view
    if exact and (view.methods.has_probabilities or view.discount != 1):
        return False  # Fractions may grow longer with each layer.
    if not explorer.has_more_layers_than(MANY_LAYERS):
        return False
    most_work = min(MOST_WORK_WITHOUT_LAYERS, free_memory() // _BYTES_PER_BRANCH)
    return explorer.run(min(WORTH_ROUNDS, most_work // explorer.expander.layout.width), most_work)


def _are_layers_worth_it(explorer: "CompiledExplorer") -> bool:
    """Explore as far as it takes to tell, and return whether the game is better solved by layers."""
    if explorer.view.methods.has_layers:
        if not explorer.run(WORTH_LAYERS) and explorer.has_layers_of(WIDE_LAYER, must_rise=True):
            return True
        return not explorer.run(WORTH_ROUNDS) and explorer.has_layers_of(WIDE_LAYER, must_rise=False)
    if explorer.run(WORTH_ROUNDS):
        return False
    from perfectplay.store.layers.cycles import suits_scores

    return suits_scores(explorer.view, explorer.graph_so_far())


def _solve_with_store(
    view: View, starts: list[State], settings: Settings, executor: "Executor | None", folder: Path
) -> Solution:
    """Open a finished store, or resume an unfinished one, or solve into a new one."""
    from perfectplay.store.manifest import MANIFEST, is_finished, require_storable, writing
    from perfectplay.store.saving import open_for_solve
    from perfectplay.store.verification.stores import start_from

    require_storable(view)
    # Reading a finished store needs no lock, and no right to write.
    if folder.is_file() or is_finished(folder):
        store: OpenStore | None = open_for_solve(view, starts, settings, folder)
    else:
        with writing(folder):
            store = open_for_solve(view, starts, settings, folder) if (folder / MANIFEST).exists() else None
            if not store or not store.manifest.finished:
                return _solve_into(view, starts, settings, executor, folder.absolute(), store)
    assert store
    oracle, source = _open_or_solve_anew(store, settings, exact_if_anew=settings.exact)
    start_from(oracle, view, starts, folder)
    return with_provenance(oracle, source)


def _open_or_solve_anew(
    store: "OpenStore", settings: Settings, exact_if_anew: Exactness
) -> tuple[Oracle, "Provenance"]:
    """Open a finished store. If the release that made it misread a float, solve its game anew, in memory."""
    from perfectplay.store.provenance import Provenance
    from perfectplay.store.verification.stores import MisreadError, opened

    try:
        return opened(store, settings)
    except MisreadError as misread:
        try:
            view = view_of(store.view.game_as_given, exact_if_anew)
            oracle = solve_view(view, store.starts, evolve(settings, exact=exact_if_anew))
        except (RulesError, LimitError) as error:
            raise StoreError(f"{misread}. It could not be solved anew in memory: {error}") from None
    return oracle, Provenance(None, store.path)


def _solve_into(
    view: View,
    wanted: list[State],
    settings: Settings,
    executor: "Executor | None",
    folder: Path,
    begun: "OpenStore | None",
) -> Solution:
    """Solve into a locked folder, resuming the store that was `begun` there, if there is one."""
    from perfectplay.store.manifest import blank_manifest
    from perfectplay.store.provenance import Provenance, provenance_of
    from perfectplay.store.saving import save_in_folder
    from perfectplay.store.verification.stores import check_resumable, record_reach, start_from

    clear_caches(view.dependencies)  # The store's provenance is that of the rules as they are written now.
    provenance, starts = provenance_of(view.game), begun.starts if begun else wanted
    if begun:
        check_resumable(begun, provenance, settings.monitor)
    manifest, began = begun.manifest if begun else blank_manifest(view, starts, provenance), time.monotonic()
    oracle = _solve_by_kind(view, starts, settings, executor, folder, manifest)
    if not manifest.finished:
        was_quick = time.monotonic() - began < _WORTH_A_PROVENANCE
        save_in_folder(oracle, blank_manifest(view, starts, provenance, must_verify=was_quick), folder)
    elif manifest.has_unreachable_states:
        record_reach(oracle, manifest, folder, settings.monitor)
    start_from(oracle, view, wanted, folder)
    return with_provenance(oracle, Provenance(provenance, folder))


def _checked_starts(starts: Iterable[State]) -> list[State]:
    try:
        listed = list(starts)
        hash(tuple(listed))
    except TypeError:
        raise ParameterError(f"starts must be a list of hashable states, not {brief(starts)}") from None
    return listed


@contextmanager
def _suggesting_search(view: View) -> Iterator[None]:
    """Add to a LimitError the advice to use `search`, if the game suits it."""
    try:
        yield
    except LimitError as error:
        if view.suits_search():
            error.args = (f"{error}\nTo prove who wins from one state, without solving them all, use search.",)
        raise


def _finite(oracle: Oracle) -> Oracle:
    """Return the oracle, or raise if the total from its start is infinite, or its floats have overflowed."""
    oracle.value(oracle.starts[0])  # An infinite total is an error here only if play from the start incurs it.
    if not oracle.exact and not math.isfinite(oracle.float_error):
        raise too_large_for_floats()
    return oracle


def _provenance_after(view: View, seconds: float) -> "Provenance | None":
    """Hash the rules now for a later `save`, since their data may change. Quick solves skip this."""
    if seconds < _WORTH_A_PROVENANCE or view.why_not_storable:
        return None
    from perfectplay.store.provenance import STEPS_A_SECOND, Provenance, provenance_of

    return Provenance(provenance_of(view.game, STEPS_A_SECOND * min(1.0, seconds / 10)))
