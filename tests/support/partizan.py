"""Partizan games as users would write them, and a naive solver that knows nothing of canonical forms.

A tree is a pair of tuples of trees: Left's options, and Right's.
"""

import functools
import random

from attrs import frozen
from hypothesis import strategies as st

import perfectplay as pp

END = ((), ())


def random_tree(dice, depth):
    """Some are all-small, and some lopsided, so that infinitesimals and numbers are common."""
    if not depth or dice.random() < 0.12:
        return END
    least = dice.random() < 0.7
    return tuple(tuple(random_tree(dice, depth - 1) for _ in range(dice.randint(least, 2))) for _ in range(2))


def trees(depth=4):
    return st.builds(lambda seed, most: random_tree(random.Random(seed), most), st.integers(), st.integers(1, depth))


@functools.cache
def negated(tree):
    return tuple(tuple(map(negated, side)) for side in tree[::-1])


@functools.cache
def wins(terms, player):
    """Whether this player wins the sum of these trees by moving first."""
    return any(
        not wins((*terms[:place], option, *terms[place + 1 :]), 1 - player)
        for place, tree in enumerate(terms)
        for option in tree[player]
    )


def outcome(*terms):
    return [["second", "right"], ["left", "first"]][wins(terms, 0)][wins(terms, 1)]


@functools.cache
def form_of(tree):
    return pp.Form(left=map(form_of, tree[0]), right=map(form_of, tree[1]))


@functools.cache
def tree_of(form):
    return tuple(map(tree_of, form.left)), tuple(map(tree_of, form.right))


@frozen
class Tokens(pp.PartizanGame):
    """Move one token along an arrow of your own. `arrows[player][node]` are the lower nodes that it may go to."""

    arrows: tuple
    tokens: tuple

    def start(self):
        return self.tokens

    def moves(self, tokens, player):
        for place, node in enumerate(tokens):
            for lower in self.arrows[player][node]:
                yield place, lower

    def play(self, tokens, move):
        return tuple(move[1] if place == move[0] else node for place, node in enumerate(tokens))

    @functools.cache  # noqa: B019
    def tree(self, node):
        return tuple(tuple(map(self.tree, self.arrows[player][node])) for player in (0, 1))


@frozen
class SplitTokens(Tokens):
    def parts(self, tokens):
        return [(node,) for node in tokens if node]

    def canonical(self, tokens):
        return tuple(sorted(tokens))


def random_tokens(seed, cls=SplitTokens):
    dice = random.Random(seed)
    nodes = dice.randint(2, 8)
    arrows = tuple(
        tuple(tuple(dice.sample(range(node), min(node, dice.randint(0, 3)))) for node in range(nodes)) for _ in range(2)
    )
    return cls(arrows, tuple(dice.randrange(nodes) for _ in range(dice.randint(1, 3))))


@frozen
class Col(pp.PartizanGame):
    """Colour a blank vertex of a path, never beside your own colour."""

    n: int

    def start(self):
        return "." * self.n

    def moves(self, path, player):
        colour = "LR"[player]
        return [
            path[:at] + colour + path[at + 1 :]
            for at in range(len(path))
            if path[at] == "." and colour not in path[max(at - 1, 0) : at + 2]
        ]


@frozen
class Cookies(pp.PartizanGame):
    """Project Euler 859. Left eats one from an odd pile, or Right two from an even one, and halves the rest."""

    piles: tuple

    def start(self):
        return self.piles

    def moves(self, piles, player):
        for place, pile in enumerate(piles):
            if pile and pile % 2 != player:
                yield (*piles[:place], *[(pile - 1) // 2] * 2, *piles[place + 1 :])

    def parts(self, piles):
        return [(pile,) for pile in piles if pile]
