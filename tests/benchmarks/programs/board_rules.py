"""Rules with tuple-of-tuples states of text. Both sides of the workload call them."""


class Line:
    """Noughts and crosses on a board of three rows and five columns, without its last cell."""

    def start(self):
        return ((".",) * 5, (".",) * 5, (".",) * 4)

    def turn(self, board):
        return (14 - sum(row.count(".") for row in board)) % 2

    def moves(self, board):
        if self.is_won(board):
            return []
        return [(y, x) for y, row in enumerate(board) for x, cell in enumerate(row) if cell == "."]

    def play(self, board, move):
        y, x = move
        row = board[y][:x] + ("XO"[self.turn(board)],) + board[y][x + 1 :]
        return board[:y] + (row,) + board[y + 1 :]

    def payoffs(self, board):
        return (0, 0) if not self.is_won(board) else (1, -1) if self.turn(board) else (-1, 1)

    def is_won(self, board):
        lines = "|".join(map("".join, (*board, *zip(*board, strict=False))))
        return "XXX" in lines or "OOO" in lines
