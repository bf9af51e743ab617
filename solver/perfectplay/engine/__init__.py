"""From a state graph to values and a policy. `sweep.solve_graph` is the way in."""
