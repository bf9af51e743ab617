"""Combinatorial game theory: disjunctive sums, solved one part at a time.

- Impartial games. `sums` applies the Sprague-Grundy theorem to any game with `parts`. `heaps` does so for heap
  games, from a `nim_sequence`, which `nim_table` shows. `octal_games` has the quick method and the proofs of periods.
  `int_sequence` has the nim-sequence of any other game whose state is one int.
- Partizan games. `partizan` gives each part its canonical form. `canonical_forms` represents and compares those,
  `form_arithmetic` simplifies, adds and cools them, and `form` has the public `Form` and its notation.
"""
