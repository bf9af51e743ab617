"""The algorithms that turn a state graph into values and a policy. Only `dense` calls the rules, or sees a state.

`methods.solve_graph` is the way in. It has `arithmetic` choose the numbers, and `components` put the states in order.
Then it gives each component to the first suitable row of its table, whose method writes into `results`.

| file or package                   | solves                                                            |
|-----------------------------------|-------------------------------------------------------------------|
| `preprocessing`                   | discounts and infinite totals, by reducing the graph              |
| `backward_induction`              | a state that is on no cycle                                       |
| `exact`                           | such states, and small cycles, in exact numbers with chance       |
| `retrograde`, `retrograde_sweeps` | cycles without chance: in memory, and out of core                 |
| `policy_iteration`                | small cycles with chance, in floats                               |
| `value_iteration`                 | large cycles with chance, in floats, for an MDP or zero-sum game  |
| `strategy_iteration`              | any component, exactly or in floats                               |
| `matrix_games`                    | simultaneous moves                                                |

Beside those, `sprague_grundy` finds nim-values, and `uniqueness` says whether a solved game has other values too.
`dense` solves a large acyclic game with no graph at all.
"""
