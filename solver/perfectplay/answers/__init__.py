"""What lies behind a `Solution`: ways to answer questions from whole states, from parts and from heaps."""
