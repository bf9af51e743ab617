"""Conjectures: short rules for who wins, or for the nim-value, that hold in every solved case.

`finding.py` solves the game and hands a table of cases to the search in `patterns`. `fields.py` turns states and
parameters into that table's rows of ints. `sums.py` deals with heap games and other sums, where theorems may prove a
rule. `answer.py` has the public `Conjecture`, and `scopes.py` applies its rule to what a user asks about.
"""
