"""The quick ways to solve a game in fractions, which spend as few operations on them as they can.

`levels` solves thousands of states at once, where the graph is wide and its cycles are tiny enough for `stacks`. It
keeps their values as whole numbers over shared `denominators`. Any other graph with chance goes to `small_components`,
one component at a time, with `rounded` values to rule moves out. What that gives up on is left to `strategy_iteration`,
with which both agree on every value, choice and mark.
"""
