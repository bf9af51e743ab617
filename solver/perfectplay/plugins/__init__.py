"""Finds games and strategies by name, and builds a game from the parameters that people type."""
