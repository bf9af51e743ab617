"""Querying a solved game, and showing any result.

- Queries: an `oracle` answers questions about one state. The usual one is the `table_oracle`, which adds the policy to
  the `table_values` that are read from a `table` of results, such as `in_memory` makes, or a `dense_table`. With
  simultaneous moves, a state has a `matrix`.
  Once there have been many questions, `value_queries` answers those about values more quickly, and `move_queries`
  those about moves, from the `move_places` of blocks of states.
- Reports: `reports` has the one record of a state and the one record of a move, which everything that is shown reads.
- Output: `output` emits any `Result` as text, CSV or JSON. The results about a solution are in `summary`,
  `state_table`, `line`, `frames`, `chart` and `graphs`. Those of other questions lie beside the code that answers them.
- Many states at once: a `batch` reads results as `columns`, and `conditions` filter it. `table_batch` is its fast form.
  That gets states by `unpacking` rows, and gets `valued_moves` from a `listing` in machine code or from the solved
  graph, with their `move_values`. A `response_batch` is that of a best response, and a `sum_batch` that of a sum's
  parts. `matrix_batch` solves the matrix games of many states together.
- The state graph: `state_graph` finds it as columns, which `graphs` gives to networkx or writes as DOT or GraphML.
- Pictures: `plots` and `graph_drawing` draw plain data with Matplotlib.
"""
