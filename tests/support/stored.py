"""Games for tests of stores and layers. Other processes import them too."""

import enum
from fractions import Fraction
from typing import NamedTuple

from attrs import frozen

import perfectplay as pp
from support.tables import Table


@frozen
class LayeredTable(Table):
    layers: tuple = ()

    def layer(self, state):
        return self.layers[state]


class Suit(enum.Enum):
    RED = 1
    BLACK = 2


class Card(NamedTuple):
    suit: Suit
    name: str


@frozen
class Hand:
    cards: frozenset
    extra: tuple


@frozen
class Motley(pp.Game):
    """Every kind of state, with chance and a cycle. A file in tests/store holds its solution, so keep its rules."""

    players = 1

    def start(self):
        return Hand(frozenset({Card(Suit.RED, "ace"), Card(Suit.BLACK, "two")}), (None, 2**70, 0.5, b"x"))

    def moves(self, hand):
        return sorted(card.name for card in hand.cards)

    def transitions(self, hand, name):
        yield Fraction(1, 3), hand
        yield Fraction(2, 3), Hand(frozenset(card for card in hand.cards if card.name != name), hand.extra)

    def rewards(self, hand, name, after):
        return (Fraction(len(hand.cards), 7) if name == "ace" else 1,)


class Stack(NamedTuple):
    discs: tuple
    is_second: bool
    board: tuple


@frozen
class Stacking(pp.ImpartialGame):
    """Ints and bools in tuples of every form. Files in tests/store hold its solution, so keep its rules."""

    def start(self):
        return Stack((), False, (0,) * 6)

    def layer(self, stack):
        return len(stack.discs)

    def moves(self, stack):
        return [cell for cell in range(6) if not any(stack.board[max(cell - 1, 0) : cell + 2])]

    def play(self, stack, cell):
        board = stack.board[:cell] + (-1 if stack.is_second else 1,) + stack.board[cell + 1 :]
        return Stack((*stack.discs, cell), not stack.is_second, board)


@frozen
class Packed(pp.Game):
    """A state of many layouts, with chance and a cycle. A file in tests/store holds its solution too."""

    players = 1

    def start(self):
        return Hand(frozenset({Card(Suit.RED, "ace"), Card(Suit.BLACK, "two")}), (None, Fraction(1, 2), 0.5, "", ()))

    def moves(self, hand):
        return sorted(hand.cards, key=lambda card: card.name)

    def transitions(self, hand, card):
        _, share, half, word, path = hand.extra
        yield 0.25, hand
        yield 0.75, Hand(hand.cards - {card}, (len(word), share / 3, half / 2, word + card.name, (*path, card.suit)))

    def rewards(self, hand, card, after):
        return (len(hand.cards) if card.name == "ace" else 1,)
