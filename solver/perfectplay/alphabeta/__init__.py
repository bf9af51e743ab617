"""Parallel null-window alpha-beta search, which proves the result of one state and visits as few others as it can.

It needs two players who take turns, without chance. The minimax value is the *margin*: the mover's total less the
other's. There is no depth limit and no evaluation at a horizon, so every bound that it returns is proved.

`search` checks the call and starts the `driver`, which narrows the `proof` by null-window probes. A `thread_pool` runs
each probe in the `kernel`. The kernel calls the rules through one of the `backends`: interpreted, as the `problem` has
them, or `compiled`. `cycles` makes sure that a winning move also leads on to the win.

The remoteness of a player's largest win, which `payoff_range` reads from the rules, comes from the kernel's mate
scores. That of any other result comes from a search of the `lengths` of the plays that keep the margin.
"""
