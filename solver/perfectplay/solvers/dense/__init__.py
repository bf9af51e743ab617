"""Dynamic programming over a table that is indexed by the state, for a large acyclic game whose states fill a range.

It keeps no hash table and no edges, and calls the game's compiled expansion up to twice for each state instead.

- `box` gives each state a cell in the bounding box of its fields, and `bitmap` numbers the marked cells.
- `forward` marks the reachable states, and grows the box as it goes.
- `backward` solves them into a `table`, each in `ints` or in `floats`, with the rules' numbers as `numbers` reads them.
- `solver` decides from the first states whether to try, and runs both passes.
- `order` lists the states breadth first, as far as a reader of the solution asks.

Whatever does not suit it, such as a cycle, a sparse range or a fault in the rules, is left to the state graph.
"""
