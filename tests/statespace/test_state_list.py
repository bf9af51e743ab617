import perfectplay as pp
from perfectplay.statespace import exploration, interpreted


class Lookalikes(pp.ImpartialGame):
    """Its rows are equal, but hold other types from state to state. -1 and -2 share a hash."""

    def start(self):
        return ((-300,), ((1, 1),))

    def moves(self, state):
        (n,), ((one, _),) = state
        assert type(one) is (int, float, bool)[n % 3]
        return [((n + 1,), (((1, 1.0, True)[(n + 1) % 3], 1),))] if n < 0 else []


def test_saving_memory_changes_no_state(monkeypatch):
    monkeypatch.setattr(exploration, "_WORTH_SEALING", 1)
    monkeypatch.setattr(interpreted, "_WORTH_SHARING", 1)
    solution = pp.solve(Lookalikes(), backend="python")
    assert [solution.remoteness(state) for state in solution.states()] == list(range(300, -1, -1))
    assert ((7,), ((1, 1),)) not in solution.states()
    assert len({id(state[1][0]) for state in solution.states()}) < 220  # One kind of row is shared.
