"""Stand-ins for the built-in and library functions that belong to no one kind. Importing a file registers them."""

from perfectplay.compiler.library import copies, iterators, reductions, scalars, sorting, subset  # noqa: F401
