"""Solved games on disk. docs/store-format.md describes the format."""
