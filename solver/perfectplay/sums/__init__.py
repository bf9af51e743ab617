"""Sprague-Grundy theory: nim-sequences, their periods, and sums that are solved a part at a time."""
