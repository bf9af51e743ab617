"""Random positions of Connect Four 7x6, as the columns played, by the result for the player to move.

BitBully 0.0.79 and Pascal Pons's solver agree on every result. After each colon is the number of moves to the end, from
BitBully 0.0.79's `mtdf` and `score_to_moves_left`. As a program, it counts the positions that a solver gets right.
"""

import sys

_BY_OUTCOME = {
    "win": """
        613723261354614422257:5 65756143666256:9 6741536333737452:3 254431647:7 3612423372216661:25
        477426534337556511247:19 173674556611377416175661:15 41265351557423226675:3 44142362673447133:23
        2666531263753262265:5 76311335371747:25 2654745355154:27 727514311231236113772:15 2274474344:19
        1323552744:17 747311173352717:25 524677564164:7 3251762636632:29 62226466464456555414:5 551732465774623525:3
        276112567:31 763717155254:11 74621413556661562611734:17 1543575722251432:21 32133275557:25
        176113664526423512335:19 5346362766251:3 62311374243445375124:3 2327467556543:27 46352111126:31
        43774144566225456551327:19 553213512146:23
    """,
    "draw": """
        257136632377433221 731234553175455465773
    """,
    "loss": """
        523463424715274:4 5367745532141163:24 513455665677324262:4 733546142271616237575:2 654566436225:22
        435167537724161144554:16 6436125537554:24 6151247111551452:20 2123416117457:10 464762653275722654435:16
        62266137723733135:2 771535727266117753:6 145325176573673311:8 665324614637364:4 5544567532:28
        617354235625715553363322:8 4517232216256674:26 14527234744532:6 3635423374737:26 346747233:30
        1176475774235:28 6754627573135243:24 62515431553:24 716436373376:26 537665274723125252:22
        57342625672216514624:16
    """,
}
_ENTRIES = [(outcome, *entry.partition(":")[::2]) for outcome, text in _BY_OUTCOME.items() for entry in text.split()]
POSITIONS = {columns: outcome for outcome, columns, _ in _ENTRIES}
DISTANCES = {columns: int(moves) if moves else None for _, columns, moves in _ENTRIES}


def with_perfectplay(wants_distance):
    import perfectplay as pp

    game = pp.make("connect-four", width=7, height=6)

    def result(columns):
        proof = pp.search(game, origin=pp.position(game, list(columns)), remoteness=wants_distance)
        return proof.outcome, proof.remoteness

    return result


def with_bitbully(wants_distance):
    import bitbully

    agent = bitbully.BitBully(opening_book=None)

    def result(columns):
        board = bitbully.Board([int(column) - 1 for column in columns])
        score = agent.mtdf(board)
        distance = agent.score_to_moves_left(score, board) if score and wants_distance else None
        return "draw" if score == 0 else "win" if score > 0 else "loss", distance

    return result


if __name__ == "__main__":
    wants_distance = sys.argv[2] == "distances"
    result_of = {"perfectplay": with_perfectplay, "bitbully": with_bitbully}[sys.argv[1]](wants_distance)
    if sys.argv[2] == "empty":
        print(result_of("")[0])
    else:
        distances = DISTANCES if wants_distance else {}
        print(sum(result_of(columns) == (outcome, distances.get(columns)) for columns, outcome in POSITIONS.items()))
