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
