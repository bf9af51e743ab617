"""Solves a game a layer at a time, with no stored edges: a second schedule for the same kernels and algorithms."""
