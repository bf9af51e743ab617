"""Turns a game's own methods into machine code, through Numba's code generator.

Numba's front end wraps integers in silence, rejects much ordinary rule code (generator expressions, `_replace`,
tuples of changing length, fractions) and takes seconds for each game. So this package reads the methods' source
and writes the LLVM IR itself, with every call inlined and the game's parameters as constants.

Its one guarantee: compiled code gives Python's result, or it *bails out* and leaves the state to Python.
"""
