"""Views that turn a game into another game, so that it is explored, compiled and solved like any rules."""
