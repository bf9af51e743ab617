"""From a game's rules to its state graph.

- `graph` has the flat arrays that all the solvers read.
- `expander` has the `Expander`, which turns states into those arrays. Its machine-code half is `blocks`, which runs
  under the `guards`, and numbers rows in a `hash_table` and payoffs in `number_tables`.
- `backends` has the `CompilePolicy`, which decides for any job when to compile, and `explore`, which finds every
  reachable state with the `interpreted` or the `compiled` explorer. Both go breadth first, and number the states alike.
  `exploration` has what they share, and `forecast` guesses how much of a game is left.
- `series` counts the work of many solves of one class of games, and `shared_code` has the machine code and the graphs
  that they reuse.
- `checks` tests the rules on the states that are met, and `bisimulation` tests that merged states play alike.
"""
