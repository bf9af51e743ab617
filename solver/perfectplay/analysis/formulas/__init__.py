"""Parametric analysis: each player's value as a piecewise rational function of one symbol.

The game is explored once, with rational functions for its numbers. The symbol's range is then partitioned from left to
right, into intervals on each of which one policy is optimal.

- `formula.py` has the public function, and checks its result by solving the game at single numbers.
- `answer.py` has the result that users hold.
- `parametric.py` finds the intervals: it solves at a sample point, has `policy_values.py` evaluate that policy
  symbolically, and finds the next root at which the policy may stop being optimal.
- `equality.py` follows the rules' tests of equality on the symbol, such as `p == 1`, through `sympy_hooks.py`.
- `reading.py` converts between SymPy's expressions and our numbers: the rational functions in `functions.py`, and the
  real algebraic numbers in `roots.py`. Both are made of the `polynomials.py`.
"""
