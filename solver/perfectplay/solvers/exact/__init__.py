"""The quick ways to solve a game with chance in exact numbers, which they spend as few operations on as they can.

`levels` backs up thousands of states at once, where the graph is wide and its only cycles are loops. It keeps their
values as whole numbers over shared `denominators`. Any other graph goes to `small_components`, one component at a time.
What that gives up on is left to `strategy_iteration`, with which both agree on every value, choice and mark.
"""
