"""The cache script on `board_rules`."""

from functools import cache

from board_rules import Line

game = Line()


@cache
def value(board):
    values = [value(game.play(board, move)) for move in game.moves(board)]
    if not values:
        return game.payoffs(board)[0]
    return min(values) if game.turn(board) else max(values)


print(value(game.start()), value.cache_info().currsize)
