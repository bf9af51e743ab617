"""OpenSpiel's value iteration on Oshi-Zumo. Argument: COINS. It prints the value after bids of 1 and 2."""

import sys

import pyspiel
from open_spiel.python.algorithms.value_iteration import value_iteration

coins = int(sys.argv[1])
game = pyspiel.load_game("oshi_zumo", {"coins": coins, "min_bid": 1})
values = value_iteration(game, -1, 1e-6, cyclic_game=True)
state = game.new_initial_state()
state.apply_actions([1, 2])
print(values[str(state)])
