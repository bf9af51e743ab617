"""Rules of thumb: small decision trees that lose little against perfect play.

- `rule.py` has the public function and its result, which is a strategy.
- `features.py` has the numbers of a state that a tree may test, and `actions.py` what a leaf may say to play.
- `decisions.py` lists the states that have a choice, as arrays, and `losses.py` finds what a policy loses in them.
- `trees.py` fits a tree to a cost for each state and action, and `learning.py` alternates that with evaluation.
"""
