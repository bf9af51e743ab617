import perfectplay as pp


def test_the_rules_keep_their_contract():
    pp.check(pp.make("wythoff"))


def test_the_losing_pairs():
    solution = pp.solve(pp.make("wythoff", a=10, b=13))
    losing = sorted(heaps for heaps in solution.states() if solution.outcome(heaps) == "loss")
    assert losing == [(0, 0), (1, 2), (3, 5), (4, 7), (6, 10), (8, 13)]


def test_the_golden_ratio_is_perfect_play():
    assert pp.audit(pp.make("wythoff", a=20, b=25), "golden") == []
