"""Turns a game's own methods into machine code. docs/compiler.md is the guide.

Its one guarantee: compiled code gives Python's result, or it *bails out* and leaves the state to Python.
"""
