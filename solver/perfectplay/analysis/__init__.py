"""The questions that users ask about a game, beyond solving it, each in a file that is named after it.

- `evaluate.py`, `compare.py` and `audit.py` measure strategies exactly. The two auditors find an audit's mistakes,
  and `costs.py` weighs those by the expected visits that `visits.py` counts.
- `profiles.py` solves a game under fixed strategies. Many profiles share one graph, on which `induced_graph.py` follows
  the strategies' `choices.py`.
- `expectimax.py` and `mcts.py` play the strategies that look ahead, whose base is in `planning.py`.
- `thumb/` turns perfect play into a rule of thumb.
- `simulate.py` estimates their values from the games that `playouts.py` plays.
- `distribution.py` describes the course of play, from the chain that `markov_exploration.py` explores.
  `markov_chain.py` has its arrays, its ends and its long run; `markov_moves.py` its matrix of whole moves, with which
  `markov_steps.py` and `markov_lengths.py` multiply; and `markov_rewards.py` finds its totals.
- `sweep.py` and `formulas/` show how the answer depends on a parameter.
- `conjectures/` turns a game into a table of cases, and the rule that is found for them into an answer at any size.
- `check.py` tests the rules, `position.py` reads a list of moves, and `root_search.py` searches a state and its moves.

Questions about strategies begin with the shared context in `context.py`.
"""
