"""Solved games on disk. docs/reference/store-format.md describes the format."""
