"""Finds games and strategies by name: in installed plugins, and in a user's own files."""
