"""Builds a game from its parameters, as people type them or save them in files.

A game's parameters are its attrs fields, whose annotations say how to read them. `fields` converts each one and builds
the game, `numeric` converts numbers, and `values` reads single values and annotations. For a file, `rows` splits the
text into cells, `tables` tells the data from headers and totals, and `lists`, `matrices` and `graphs` each read one
shape of data. A file that could be read in two ways is refused.
"""
