"""What a game's author writes, and the checked way in which the rest of the program calls it.

- `base` and `heaps` have the base classes, and `adjusted` gives a game a discount or another start.
- `views` puts every kind of game in one form. A view calls the rules through `calls`, reads their `numbers`, or
  many at once as `float_arrays`, and compares their `states`.
- `dependencies` finds the code and data that the rules reach. With that, `static_checks` finds slips before the rules
  run, `snapshots` and `changes` notice when the data changes, and `purity` tells if they may hide a random draw.
- `registry` finds games and strategies by name, `builtin_strategies` among them, and `parameters` builds a game from
  text and files.
"""
