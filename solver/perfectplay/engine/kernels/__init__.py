"""The array algorithms. Each is written once, and runs interpreted or through Numba."""
