"""The search kernel, which works on flat arrays of words. It is the same for every game.

It answers one null-window probe: can the mover be sure of a score of at least `threshold`? The answer is a fail-soft
bound on the score: a lower one if it is at least the threshold, and otherwise an upper one.

In a search to full depth, the score is the mover's margin. In a depth-bounded search, the attacker must end the game
with a certain margin, and scores minus the number of moves that this takes. A search for the remoteness goes to
full depth, with `mate_scores`.
"""
