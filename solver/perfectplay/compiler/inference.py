"""Type inference: the type environment, and the rules that infer a type from Python objects.

Each site has a type and a set of flags, and both only grow. A routine records what it has read, and is translated
again if any of that has changed, until a fixed point is reached. Sites whose containers meet in one variable are
unified, by union-find.

The types of a program's inputs come from objects: tables of constants, sample states, and the results of callbacks.
"""

import functools
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from attrs import Factory, evolve, frozen

from perfectplay.compiler.types import register_all
from perfectplay.compiler.types.base import NEVER, Type, join, join_all
from perfectplay.compiler.unsupported import CompileLimit, UnsupportedError

if TYPE_CHECKING:
    from perfectplay.compiler.types.constants import Constant

Site = Hashable
"""A key in the type environment: an allocation site, a parameter of a recursive function, or a loop."""


InferenceRule = Callable[["TypeInference", Sequence[Any]], Type]
"""A function that returns the type of some objects of one class."""
F = TypeVar("F", bound=InferenceRule)

_rules: list[tuple[Callable[[type], bool], InferenceRule]] = []

_MOST_WIDENINGS = 60
_LARGEST_TYPE = 2000


class SiteInfo(NamedTuple):
    """The type and the flags that have been inferred for a site."""

    site: Site  # The representative of all the sites that are unified with this one.
    type: Type = NEVER
    flags: frozenset[Hashable] = frozenset()


class TypeEnv:
    """A map from sites to their inferred types and flags, which records what the current routine reads."""

    def __init__(self, limit: CompileLimit | None = None) -> None:
        self.limit = limit or CompileLimit()
        self._constants: dict[Constant, Type] = {}
        self._infos: dict[Site, SiteInfo] = {}
        self._parents: dict[Site, Site] = {}
        self._widenings: dict[Site, int] = {}
        self.dependencies: dict[Site, SiteInfo] = {}  # What the routine that is being translated has read.

    def type_of_constant(self, constant: "Constant") -> Type:
        """Return the type that holds the constant at run time."""
        if constant not in self._constants:
            self._constants[constant] = TypeInference(self, constant, constant.origin).type_of([constant.value])
        return self._constants[constant]

    def snapshot(self) -> "TypeEnv":
        """Return a copy that later inference does not change, for machine code that is still in use."""
        copy = TypeEnv()
        copy._infos, copy._parents = dict(self._infos), dict(self._parents)
        return copy

    def with_types_of(self, sites: Sequence[Site]) -> "TypeEnv":
        """Return a new environment that knows only the types of these sites."""
        part = TypeEnv()
        part._infos = {site: SiteInfo(site, self.peek(site).type) for site in sites}
        return part

    def peek(self, site: Site) -> SiteInfo:
        """Return what is known of a site, without recording a dependency on it."""
        while site in self._parents:
            site = self._parents[site]
        return self._infos.get(site) or SiteInfo(site)

    def read(self, site: Site) -> SiteInfo:
        """Return what is known of a site, and record that the current routine depends on it."""
        info = self.peek(site)
        self.dependencies.setdefault(site, info)
        return info

    def are_current(self, dependencies: dict[Site, SiteInfo]) -> bool:
        """Return whether none of these sites has changed since it was read."""
        return all(self.peek(site) == info for site, info in dependencies.items())

    def widen(self, site: Site, typ: Type) -> None:
        """Replace the type of a site by its join with this type."""
        old = self.peek(site).type
        if (new := join(self, old, typ)) != old:
            self._widenings[site] = self._widenings.get(site, 0) + 1
            require_convergence(self, new, self._widenings[site])
            info = self.peek(site)  # The join may have unified it with another.
            self._infos[info.site] = info._replace(type=new if info.type == old else join(self, info.type, new))

    def add_flags(self, site: Site, *flags: Hashable) -> None:
        info = self.peek(site)
        if not info.flags.issuperset(flags):
            self._infos[info.site] = info._replace(flags=info.flags.union(flags))

    def unify(self, site: Site, other: Site) -> None:
        """Merge two sites, so that they share one type and one set of flags from now on."""
        root, child = self.peek(site), self.peek(other)
        if root.site != child.site:
            self._parents[child.site] = root.site
            self.add_flags(root.site, *child.flags)
            self.widen(root.site, child.type)


def require_convergence(env: TypeEnv, typ: Type, widenings: int) -> None:
    """Raise UnsupportedError for a type that seems to grow for ever, as in `chain = (item, chain)`."""
    if widenings > _MOST_WIDENINGS or (widenings > 3 and typ.size(env, _LARGEST_TYPE) > _LARGEST_TYPE):
        raise UnsupportedError(
            "a value that is nested more deeply each time", "keep its items in one flat tuple or list"
        )


# Inferring a type from Python objects.


@frozen
class TypeInference:
    """The settings with which the types of Python objects are inferred."""

    env: TypeEnv = Factory(TypeEnv)
    site: Hashable = ()  # The site of the lists, sets and dicts among the objects.
    origin: Hashable = None  # The origin of those containers, as in `Constant`.
    complete: bool = True  # Whether these are all the objects that will ever be there, and not a sample.
    tables: bool = True  # Whether recurring strings, and set items, may be assumed to come from a fixed table.
    universes: dict[type, set[Any]] | None = None  # For states: the items that their sets hold, by class.

    def type_of(self, objects: Sequence[Any], part: Hashable = None) -> Type:
        """Return a type that holds all these objects.

        `part` says which part of the enclosing objects they are, so that the containers in each part get a site of
        their own.
        """
        from perfectplay.compiler.types.unions import infer_symbols

        self.env.limit.require_for_table(objects)
        inference = evolve(self, site=(self.site, part))
        classes = sorted(set(map(type, objects)), key=lambda cls: (cls.__module__, cls.__qualname__))
        groups = [objects if len(classes) == 1 else [o for o in objects if type(o) is cls] for cls in classes]
        types = [(inference_rule(type(group[0])) or infer_symbols)(inference, group) for group in groups]
        return join_all(self.env, types)


def recognises(is_mine: Callable[[type], bool]) -> Callable[[F], F]:
    """Return a decorator that registers the inference rule for the classes that `is_mine` accepts.

    No two rules may accept the same class.
    """

    def register(rule: F) -> F:
        _rules.append((is_mine, rule))
        return rule

    return register


def inference_rule(cls: Any) -> InferenceRule | None:
    """Return the inference rule for a class, or None if compiled code can only hold its objects as symbols."""
    return _inference_rule(cls)  # Type checkers do not let a cached function take a class.


def forget_classes() -> None:
    """Have each class's inference rule found anew, since its methods may have been replaced after the last solve."""
    _inference_rule.cache_clear()


@functools.lru_cache(maxsize=256)
def _inference_rule(cls: Any) -> InferenceRule | None:
    register_all()
    return next((rule for is_mine, rule in _rules if is_mine(cls)), None)
