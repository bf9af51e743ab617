"""Seeded random programs over the whole compiled subset. Each is a module with a function `f(a, b)` of two ints.

They are full of side effects, aliases, lazy iterators, overflows and errors. `{int}` in a pattern stands for an
expression of that type, and `{block}` for some statements.
"""

import random
import re

PRELUDE = """
import bisect, copy, enum, functools, itertools, math, operator
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple
import attrs, numpy as np, sympy

class Hue(enum.Enum):
    RED = "r"
    GREEN = "gg"
    BLUE = ""
    def next(self): return HUES[(HUES.index(self) + 1) % 3]
    def scaled(self, n): return len(self.value) * n

class Rank(enum.IntEnum):
    LOW = 0
    HIGH = 5

class Side(enum.IntFlag):
    N = 1
    S = 2
    E = 4

class Point(NamedTuple):
    x: int
    y: int = 4
    @property
    def norm(self): return abs(self.x) + abs(self.y)
    def __add__(self, other): return Point(self.x + other[0], self.y + other[1])

@dataclass(frozen=True, order=True)
class Card:
    rank: int
    suit: str = "s"

@attrs.frozen
class Box:
    items: tuple = attrs.field(converter=tuple)
    lid: object = None
    def __len__(self): return len(self.items)

HUES, SENTINEL, BIG = list(Hue), object(), 2**62
ROWS, NAMES = [[1, 2], [], [8, 0, 16]], {"a": 1, "ab": 2, "": 3}
SQUARES = {n: n * n for n in range(-20, 40)}
CELLS = {(r, c) for r in range(5) for c in range(4) if r != c}
TABLE, BYTES = np.arange(12).reshape(3, 4) * 3 - 7, np.array([100, -3, 27], np.int8)

def logged(log, n):
    log.append(n)
    return n

def drawn(deck): return deck.pop() if deck else -1

def digits(n):
    for _ in range(3):
        n, digit = divmod(n, 10)
        yield digit

def watching(row):
    for i in range(3):
        yield sum(row) + i
        row.append(i)

def first_few(items, least):
    for x in items:
        if x > least:
            yield x
            break

def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)

def splits(n):
    if n <= 0:
        yield ()
    for k in range(1, n + 1):
        for rest in splits(n - k):
            yield (k, *rest)

def either(n, row):
    if n % 2:
        return row
    return (x + 1 for x in row)

def guarded(n):
    try:
        return 12 // n
    except ZeroDivisionError:
        return None

def guarded_list(row):
    try:
        return [max(row), len(row)]
    except ValueError:
        return []

@functools.cache
def cached(n): return [(k, str(k)) for k in range(n % 4)]

def fresh(n): return [n, [n]][1]

def total(*numbers, start=0): return sum(numbers) + start
"""

VARIABLES = {
    "int": {"m": "a", "n": "b - 1"},
    "list": {"xs": "[a, b, 8]", "ys": "[b] * (a % 3)"},
    "tuple": {"t": "(a, 1, b)"},
    "text": {"s": "'ab.'[a % 3] + 'ba'"},
    "set": {"seen": "{a * 8, b}"},
    "frozen": {"fs": "frozenset((a, 8, 16))"},
    "dict": {"d": "{a: b, 1: 2}"},
    "grid": {"grid": "[[a, 0], [1, b]]"},
    "any": {"v": "None"},
}

EXPRESSIONS = {
    "small": "0; 1; 2; 3; -1; -2; a % 3; b % 4 - 1; len(ys)",
    "int": """a; b; 7; -3; 8; {small}; {int} + {int}; {int} - {int}; {int} * {small}; {int} // {int}; {int} % {int}
        -{int}; ~{int}; abs({int}); {int} & {int}; {int} | {int}; {int} ^ {int}; {int} << {int} % 66; {int} >> {small}
        ({int} % 9) ** ({int} % 23); BIG + {int}; {int} * BIG // BIG; ({int} if {bool} else {int}); ({int} or {int})
        ({int} and {int}); len({sized}); {seq}[{small}]; sum({iter}); min({iter}, default={int}); max({int}, {int})
        max({iter}, key=lambda x: x % 3); min({int}, {int}, {int}, key=abs); next(iter({iter}), {int})
        {seq}.count({int})
        {seq}.index({int}); logged(ys, {int}); drawn({list}); (m := {int}); {point}.norm; {point}.y; {card}.rank
        {text}.count({text}); {text}.find({text}); {text}.find({text}, {small}, {small}); {text}.rfind({text})
        ord({text}[0]); int(str({int})); NAMES.get({text}, {int}); SQUARES[{int}]; {dict}.get({int}, {int})
        {dict}[{int}]
        d.pop({int}, 0); d.setdefault({int}, {int}); Counter({iter})[{int}]; fib({int} % 7); {hue}.scaled({int})
        int({bool}); {bool} + {bool}; int({number}); math.floor({number}); math.ceil({float}); round({float})
        ({int}).bit_count(); ({int}).bit_length(); bin({int}).count("1"); math.gcd({int}, {int}); math.isqrt(abs({int}))
        math.comb({int} % 9, {small}); math.lcm({int}, {int}); functools.reduce(operator.sub, {iter}, 1); total(*{seq})
        total({int}, *{seq}, start=2); math.prod({iter}); {grid}[{small}][{small}]; (guarded({int}) or 0); len({box})
        int({numpy}); int(Rank({int} % 2 * 5) + {int}); int(~(Side.N if {bool} else Side.S) | {small} % 2)
        operator.itemgetter(0)({seq}); functools.partial(max, {int})({int}); (lambda k, j=m: k + j + n)({int})
        {ratio}.denominator; len(cached({int})); (abs, operator.neg)[{small} % 2]({int}); pow({int}, 2)
        pow({int}, {int}, {int}); bisect.bisect({seq}, {int}); bisect.bisect_left({seq}, {int}, {small}, key=abs)""",
    "numpy": """TABLE[{small}][{small}]; TABLE[{small}, {small}]; BYTES[{small}]; {numpy} + {int}; {numpy} * {numpy}
        {int} - {numpy}; -{numpy}; {numpy} // {int}; sum(TABLE[{small}]); ({numpy} > {int}) + ({numpy} < 3)
        {numpy} << 2""",
    "bool": """{int} < {int}; {int} == {int}; {int} <= {int} < {int}; {int} != {int}; (not {any}); ({bool} and {bool})
        ({bool} or {bool}); ({int} in {sized}); ({int} not in {iter}); {any} == {any}; {any} != {any}; ({any} is None)
        any({iter}); all(x > 0 for x in {iter}); {tuple} < {tuple}; {list} >= {list}; {text} <= {text}
        ({text} in {text})
        {text}.startswith({text}); {text}.endswith(({text}, "a")); {anyset} <= {anyset}; {anyset} > {anyset}
        {anyset} == {anyset}; {anyset}.isdisjoint({iter}); {anyset}.issubset({iter}); {dict} == {dict}; {card} < {card}
        ({hue} is Hue.RED); isinstance({any}, tuple); isinstance({any}, int | str); bool({any}); ({point} in CELLS)
        {number} < {number}; {number} == {number}; (v is SENTINEL); ({any} in ("pass", None, 1)); {text}.isalpha()
        ({int} in {{1, 5, 8}}); ({int} in range({int}, {int}, {small})); Counter({iter}) == Counter({iter})
        {bool} & {bool}""",
    "float": """{int} / {int}; {int} * 0.1; {float} + {float}; {float} - {int}; {float} * {float}; -{float}
        0.5 ** {small}
        float({ratio}); math.sqrt({int}); sum(x / 10 for x in {iter}) + 0.0; abs({float}); {float} // 2
        math.log1p({small}); math.log({number}); math.log({int}, {small}); math.log2({int}); math.exp({float})""",
    "ratio": """Fraction({int}, {int}); Fraction({int}, 6); sympy.Rational({int}, 4); {ratio} + {int}; {int} - {ratio}
        {ratio} * {ratio}; {ratio} / {int}; {ratio} ** {small}; -{ratio}; math.ceil({ratio}) + Fraction(0)""",
    "number": "{int}; {float}; {ratio}; ({int} if {bool} else {float}); 2 ** {small}; math.ceil({ratio}) / 7",
    "seq": "{list}; {tuple}",
    "anyset": "{set}; {frozen}",
    "sized": "{list}; {tuple}; {anyset}; {dict}; {dict}.keys(); range({int} % 5); deque({iter})",
    "list": """[]; [{int}]; [{int}, {int}, {int}]; list({iter}); [{int} + x for x in {iter} if {bool}]; sorted({iter})
        sorted({iter}, key=lambda x: x % 3, reverse={bool}); {list} + {list}; {list} * {small}; {list}[{small}:]
        {list}[{small}:{small}:{small}]; {list}[::-1]; {list}.copy(); [*{iter}, {int}]; ({list} if {bool} else {list})
        ({list} or {list}); ROWS[{small}]; {grid}[{small}]; guarded_list({list}); fresh({small}); list(range(3))
        [x * 37 % 11 for x in range({small} * 25)]; sorted(range({small} * 25), key=lambda x: x % 7)
        [x * y for x in {iter} for y in {seq}]; [k for k, _ in Counter({iter}).most_common({small})]
        copy.copy({list})""",
    "tuple": """(); ({int},); ({int}, {int}); tuple({iter}); {tuple} + {tuple}; {tuple} * {small}; {tuple}[:{small}]
        {tuple}[{small}::{small}]; (*{iter}, *{seq}); ({tuple} if {bool} else {tuple}); divmod({int}, {int})
        {box}.items
        max({tuple}, {tuple}); tuple({point}); (1, 2, 3, 4, 5, 6); next({tuples}, ()); max({tuples}, default=())""",
    "tuples": """zip({iter}, {iter}); zip({seq}, {iter}, {seq}); zip({iter}, {seq}, strict=True)
        enumerate({iter}, {small})
        zip(*{grid}); itertools.product({iter}, {seq}); itertools.product({seq}, repeat={small}); splits({small})
        itertools.combinations({iter}, {small}); itertools.permutations({seq}[:3])
        itertools.permutations({iter}, {small})
        itertools.combinations_with_replacement({seq}, {small}); itertools.pairwise({iter}); iter({dict}.items())
        (tuple(run) for _, run in itertools.groupby({seq})); ((x, 1) for x in first_few({anyset}, {small}))
        itertools.product(*{grid}); zip(itertools.count({int}), {iter}); iter(sorted({tuples}))""",
    "iter": """{seq}; {seq}; {anyset}; {dict}; {dict}.values(); range({small}, {int} % 6); range(9)[{small}::{small}]
        (x + {int} for x in {iter}); (x for x in {iter} if {bool}); reversed({seq}); map(lambda x: x - {int}, {iter})
        filter(None, {iter}); filter(lambda x: x in {sized}, {iter}); digits({int}); watching({list})
        map(sum, {tuples})
        itertools.chain({iter}, {iter}); itertools.islice({iter}, {small}); itertools.accumulate({iter})
        itertools.takewhile(lambda x: x < 9, {iter}); (x for each in {tuples} for x in each); map(ord, {text})
        itertools.chain.from_iterable({grid}); Counter({iter}).elements(); map(max, {iter}, {seq}); {point}""",
    "text": """"a"; "ab"; ""; "."; "pass"; {text} + {text}; {text}[{small}]; {text}[{small}:]; {text}[::-1]
        {text} * {small}
        {text}.replace({text}, {text}); {text}.replace("a", "", {small}); {text}.join({texts}); "".join({texts})
        str({int})
        f"{{a}}-{{s}}"; f"{{m:>3}}{{v!r}}"; {text}.upper(); {text}.swapcase(); {text}.strip({text}); {text}.lstrip()
        ({text} if {bool} else {text}); {hue}.value; {hue}.name; {card}.suit; chr(97 + {small})
        {text}.ljust({small}, ".")
        {text}.partition({text})[{small}]; min({texts}); "%d" % {int}; {text}.translate({{97: 98, 98: None}})
        bin({int})
        "XO"[{bool}]; {text}.title()""",
    "texts": """{text}; list({text}); {text}.split({text}); {text}.split(); ({text}, {text}); sorted(set({text}))
        (c for c in {text} if c != "a"); map(str, {iter}); reversed({text}); NAMES""",
    "set": """set({iter}); {{{int}, {int}}}; {{8, 0, 16}}; {{x * 8 for x in {iter}}}; {set} | {anyset}; {set} & {anyset}
        {set} - {anyset}; {set} ^ {anyset}; {set}.union({iter}, {seq}); {set}.copy(); set(range(0, 120, 8))""",
    "frozen": """frozenset({iter}); frozenset(); {frozen} | {anyset}; {frozen} - {anyset}; {frozen}.intersection({iter})
        ({frozen} if {bool} else {frozen}); frozenset().union(*{grid}); max({{{frozen}, {frozen}}}, key=sorted)""",
    "dict": """{{}}; {{{int}: {int}, {int}: {int}}}; {{x: {int} for x in {iter}}}; dict(zip({iter}, {seq}))
        {dict}.copy()
        {{**{dict}, 0: {int}}}; Counter({iter}); Counter({seq}) - Counter({seq}); dict.fromkeys({iter}, 0); {{1: 2}}
        defaultdict(int, {dict}); {{x: x for x in range(12)}}""",
    "grid": """[{list}, {list}]; [{list}] * 2; [list(row) for row in {grid}]; copy.deepcopy({grid}); {grid}[::-1]; ROWS
        [[0] * 2 for _ in range(2)]; list(map(list, {tuples}))""",
    "point": "Point({int}); Point(y={int}, x={int}); {point}._replace(y={int}); {point} + ({int}, 1); Point(*{seq})",
    "card": "Card({int}); Card({int}, suit={text}); replace({card}, rank={int}); max({card}, {card})",
    "box": "Box({iter}); Box({seq}, {any}); attrs.evolve({box}, lid={text})",
    "hue": "Hue.RED; HUES[{small}]; {hue}.next(); Hue({text}); (Hue.BLUE if {bool} else {hue})",
    "any": """None; "pass"; {int}; {bool}; {text}; {tuple}; {list}; {point}; {card}; {hue}; {frozen}; {number}
        {box}; {numpy}
        ({any} if {bool} else {any}); ({any} or {any}); ({any}, {any}); {dict}.get({int}); SENTINEL; guarded({int})
        [{any}, {any}][{small}]; {{{any}: 1}}.get({any}); Rank.HIGH; len({{{any}, {any}}}); {box}.lid""",
}

STATEMENTS = """
m = {int}; n += {int}; m, n = {int}, {int}; xs = {list}; ys = xs; t = {tuple}; s = {text}; s += {text}; t += ({int},)
seen = {set}; fs = {frozen}; fs |= {anyset}; d = {dict}; grid = {grid}; v = {any}; v = {any}; m = max(m, {int})
{list}.append({int}); xs.append({int}); xs += {seq}; ys.extend(x for x in {iter}); xs[{small}] = {int}; xs *= {small}
{list}[{small}] += {int}; xs[{small}], ys[0] = {int}, {int}; xs[{small}:{small}] = {seq}; del xs[{small}]; xs.sort()
xs.insert({small}, {int}); xs.remove({int}); ys.reverse(); ys.clear(); xs.sort(key=abs, reverse=True)
n = xs.pop({small})
grid[{small}][{small}] = {int}; grid.append(xs); seen.add({int}); seen.discard({int}); seen -= {anyset}
seen &= {anyset}
seen.update({iter}); seen.remove({int}); seen.difference_update({iter})
 seen ^= {anyset}; m = seen.pop(); d[{int}] = {int}; d[{int}] += 1; del d[{int}]; d.update({dict})
m, *ys = {iter}; *xs, m, n = {seq}; m, n = {iter}; n = n + {int}; assert {bool}
if {bool}:{block}; if {bool}:{block}/else:{block}; if {bool}:{block}/elif {bool}:{block}
for x in {iter}:{loop}; for n in {iter}:{loop}/else:{block}; for x in {anyset}:{loop}
for x in either({int}, {list}):{loop}
for x in {anyset}:/    n += x * {small}; for x in {anyset}:/    if x > {int}:/        m = x/        break
for x in {anyset}:/    ys.append(x + {int})/ys = sorted(ys); for x in {anyset}:/    d[x % 3] = x
for t in {tuples}:{loop}; for k in range(2):{loop}; while len(ys) < 4 and {bool}:/    ys.append({int}){loop}
if {bool}:/    w = {int}/n = w; it = {iter}/{simple}/xs = list(it); if {bool}:/    return {any}
def bump(k):/    nonlocal m/    m += k/    return m/n = bump({int}) + m + bump(1)
def down(k):/    nonlocal n/    n += 1/    ys.append(k)/    return k and down(k - 1) + m/m = down({small} % 4)
queue = deque({iter})/queue.appendleft({int})/queue.append(queue.popleft())/xs = list(queue)
groups = defaultdict(list)/for x in {iter}:/    groups[x % 2].append(x)/grid = list(groups.values())
match {any}:/    case None | "pass":/        n = 1/    case (m, *_) if m == 1:/        m = 2/    case _:/        m = 3
match {any}:/    case Card(n, "s") | Point(x=n):/        m = n/    case str():/        n = 0
match {any}:/    case int(k) if k > 1:/        m = k/    case True | Hue.RED:/        n = 0
match {seq}:/    case []:/        m = 0/    case [n] | [n, 1]:/        m = n/    case [m, *ys, _]:/        n = 1
"""
EXITS = ["if {bool}:/    break", "if {bool}:/    continue", "ys.append(m)", "n ^= m"]


def _patterns(text):
    return [pattern.strip() for pattern in re.split("; |\n", text) if pattern.strip()]


class _Writer:
    def __init__(self, seed):
        self.dice = random.Random(seed)

    def expression(self, kind, depth):
        patterns = _patterns(EXPRESSIONS[kind])
        leaves = [*VARIABLES.get(kind, ()), *(each for each in patterns if not re.search(r"\{[a-z]+\}", each))]
        if kind in VARIABLES and self.dice.random() < 0.35:
            return self.dice.choice(list(VARIABLES[kind]))
        if depth <= 0:
            return f"({self.filled(self.dice.choice(leaves or patterns[:2]), depth)})"
        return f"({self.filled(self.dice.choice(patterns), depth)})"

    def filled(self, pattern, depth, nesting=0):
        def part(found):
            if found[1] == "simple":
                return self.statement(0)
            if found[1] in ("block", "loop"):
                lines = [self.statement(nesting - 1) for _ in range(self.dice.randint(1, 2))]
                lines += [self.statement(0, EXITS)] * (found[1] == "loop" and self.dice.random() < 0.5)
                self.dice.shuffle(lines)
                return "".join(f"\n    {line}" for each in lines for line in each.split("\n"))
            return self.expression(found[1], depth - 1) if found[1] in EXPRESSIONS else found[0]

        text = re.sub(r"\{\{|\{([a-z]+)\}|\}\}", lambda found: part(found) if found[1] else found[0][0], pattern)
        return text

    def statement(self, nesting, patterns=None):
        patterns = patterns or [
            p for p in _patterns(STATEMENTS) if nesting > 0 or not re.search("block|loop|simple", p)
        ]
        return self.filled(self.dice.choice(patterns).replace("/", "\n"), self.dice.randint(1, 3), nesting)

    def module(self):
        starts = {name: start for named in VARIABLES.values() for name, start in named.items()}
        body = "\n".join(self.statement(2) for _ in range(self.dice.randint(1, 3)))
        kind = self.dice.choice(["int", "bool", "number", "list", "tuple", "text", "set", "dict", "any"])
        body += f"\nresult = {self.expression(kind, 3)}"
        used = [name for name in starts if re.search(rf"\b{name}\b", body)]
        lines = [*(f"{name} = {starts[name]}" for name in used), *body.split("\n"), f"return result, {', '.join(used)}"]
        return "def f(a, b):" + "".join(f"\n    {line}" for line in lines) + "\n"


def random_function(seed):
    """The text of `f`, which goes after the prelude."""
    return _Writer(seed).module()
