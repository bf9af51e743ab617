"""Searches for equilibria where best replies go round, and proofs that there is just one."""
