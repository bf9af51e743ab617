"""The nim-values of single heaps, and their periods."""
