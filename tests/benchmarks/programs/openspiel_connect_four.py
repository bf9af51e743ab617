"""OpenSpiel's two solvers on Connect Four. Arguments: alpha-beta or value-iteration, WIDTH, HEIGHT."""

import sys

import pyspiel

game = pyspiel.load_game("connect_four", {"columns": int(sys.argv[2]), "rows": int(sys.argv[3])})
if sys.argv[1] == "alpha-beta":
    from open_spiel.python.algorithms.minimax import alpha_beta_search

    print(alpha_beta_search(game, maximum_depth=100)[0])
else:
    from open_spiel.python.algorithms.value_iteration import value_iteration

    print(value_iteration(game, -1, 0.01, cyclic_game=True)[str(game.new_initial_state())])
