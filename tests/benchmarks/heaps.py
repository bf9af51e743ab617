"""Nim-values beside plain mex loops, and the published figures that are too slow for the tests."""

import statistics

from benchmarks.measure import (
    Side,
    against,
    cost,
    in_python,
    ours,
    print_heading,
    print_row,
    require,
    run_once,
    side_by_side,
)
from support import heap_values as published


def octal(code):
    return f"pp.make('octal', code='{code}')" if code else "pp.make('grundys-game')"


def run(runs):
    print_heading("workload", "perfectplay", "baseline", "its time", "time ratio")
    sparse = in_python(f"print(pp.nim_values({octal('0.16')}, 500_000)[:200_001].sum())")
    loops = [Side("loop", ["mex_loops.py", "0.16", str(last)], peer="numba") for last in (200_000, 5000)]
    our, loop, idle = side_by_side([sparse, *loops], runs)
    require(our.answer == loop.answer, "the nim-values of 0.16 differ")
    scaled = (loop.seconds - idle.seconds) * (500_000 / 200_000) ** 2
    ratio = against(scaled / our.seconds)
    print_row("0.16 to 500,000", cost(our), "compiled mex loop, scaled from 200,000", f"{scaled:.1f} s", ratio)
    warm = f"import timeit; g = {octal('0.16')}; pp.nim_values(g, 20_000); "
    timed = in_python(warm + "print(timeit.timeit(lambda: pp.nim_values(g, 500_000), number=1))", float)
    work = statistics.median(run_once(timed).answer for _ in range(runs))
    print_row("the same, without starting up", f"{work:.2f} s", "", "", against(scaled / work, least=100))

    written = in_python("import user_games; print(pp.nim_values(user_games.Kayles(), 30_000).sum())")
    our, loop = side_by_side([written, Side("loop", ["mex_loops.py", "kayles", "30000"])], 1)
    require(our.answer == loop.answer, "the nim-values of Kayles differ")
    ratio = against(loop.seconds / our.seconds, least=15)
    print_row("a user's Kayles to 30,000", cost(our), "Python mex loop", f"{loop.seconds:.1f} s", ratio)

    for game, huge, small in (("kayles", "10^18,5,7", "10,5,7"), ("nim", "10^18,123456789", "10,12")):
        our, other = side_by_side([ours(f"{game} heaps={heaps}") for heaps in (huge, small)], runs)
        require(our.answer["outcome"] == "win" and our.answer["best_moves"], f"{game} gives no winning move")
        ratio = against(other.seconds / our.seconds)
        print_row(f"{game} heaps={huge}", cost(our), f"heaps={small}", f"{other.seconds:.2f} s", ratio)

    print_heading("octal game", "proved period", "from heap", "perfectplay")
    for code in ("0.16", "0.56", "0.127", "0.376"):
        period, preperiod, _ = published.PERIODS[code]
        side = in_python(f"p = pp.period({octal(code)}); print(p.period, p.preperiod, p.proved)")
        (our,) = side_by_side([side], runs)
        require(our.answer == f"{period} {preperiod} True", f"the period of {code} comes out as {our.answer}")
        print_row(code, f"{period:,}", f"{preperiod:,}", cost(our))


def run_published(_runs):
    print_heading("game", "heaps below", "largest nim-value", "at heap", "perfectplay")
    for code in ("0.376", "0.6", "0.04", "0.06", None):
        below, largest, heap = published.LARGEST[code]
        our = run_once(in_python(f"v = pp.nim_values({octal(code)}, {below - 1}); print(v.max(), v[{heap}])"))
        require(our.answer == f"{largest} {largest}", f"the largest value of {code} comes out as {our.answer}")
        print_row(code or "Grundy's game", f"{below:,}", f"{largest:,}", f"{heap:,}", cost(our))
