"""Solved games: `solving.solve` makes them, and `public.Solution` is what users hold."""
