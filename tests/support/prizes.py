"""The game of the stores in `store/edition-0`, which the release before editions wrote."""

import math

import perfectplay as pp

PRIZES = {"near-one": 8.2 - 7.2, "ratio": 77202 / 971939, "money": 12345678901.23, "root": math.sqrt(639)}


def die(prize):
    class Die(pp.Game):
        players = 1

        def start(self):
            return 0

        def moves(self, state):
            return ["roll"] if state == 0 else []

        def transitions(self, state, move):
            return [(1 / 6, 1), (5 / 6, 2)]

        def payoffs(self, state):
            return (prize if state == 1 else 0,)

    return Die()
