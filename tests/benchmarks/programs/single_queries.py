"""Times single queries of one solution, and the game's own rules in the same states: `single_queries.py CASE`.

The states are a random sample, and each query has a sample of its own. It prints the microseconds for each, as JSON.
"""

import json
import random
import sys
import tempfile
import time

import everyday_games

import perfectplay as pp

SAMPLE = 100_000


def impartial_rules(game):
    return lambda state: list(game.moves(state))


def chance_rules(game):
    return lambda state: (game.turn(state), [list(game.transitions(state, move)) for move in game.moves(state)])


def board_rules(game):
    return lambda state: (game.turn(state), [game.play(state, move) for move in game.moves(state)])


def board():
    return pp.make("connect-four", width=5, height=4)


CASES = {
    "coins": (lambda: everyday_games.Coins(1_000_000), impartial_rules),
    "heaps": (lambda: everyday_games.TwoHeaps(1000), impartial_rules),
    "race": (lambda: everyday_games.Race(500), chance_rules),
    "board": (board, board_rules),
    "store": (board, board_rules),
}


def microseconds(query, states):
    sample = [states[number] for number in random.choices(range(len(states)), k=SAMPLE)]
    query(sample.pop())  # The first may load a library.
    began = time.perf_counter()
    for state in sample:
        query(state)
    return (time.perf_counter() - began) / len(sample) * 1e6


def main(case, folder):
    make, rules = CASES[case]
    game = make()
    if case == "store":
        pp.solve(game, store=f"{folder}/store")
        solution = pp.load(f"{folder}/store", game)
    else:
        solution = pp.solve(game, exact=case != "race")
    queries = {"rules": rules(game), "value": solution.value, "policy": solution.policy}
    queries |= {"best_moves": solution.best_moves} | ({} if case == "race" else {"outcome": solution.outcome})
    print(json.dumps({name: microseconds(query, solution.states()) for name, query in queries.items()}))


if __name__ == "__main__":
    random.seed(0)
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], scratch)
