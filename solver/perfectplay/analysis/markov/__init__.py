"""The Markov chain that strategies make of a game, and how probability moves through it."""
