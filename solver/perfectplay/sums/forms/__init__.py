"""Conway's values of partizan games, in canonical form. Nothing here recurses on a form's depth.

The theorems are those of Siegel's *Combinatorial Game Theory*, chapter II.
"""
