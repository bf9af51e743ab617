"""Constant-sum games of simultaneous moves, which have a matrix game in each state.

Player 0 picks the row, and wants the entry to be large. `solver` checks the sum and works through the graph. Off
cycles, it solves each state's matrix by the `simplex` method in floats, or in `exact` numbers, which for a large matrix
come by p-adic `lifting`. Cycles are `stochastic_games`, whose bounds are proved by solving the `subgames` of one player
that a fixed strategy leaves.
"""
