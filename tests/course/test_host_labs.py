"""Labs 3 and 4: the starter fails, any right answer passes, and each likely mistake fails for its own reason."""

import pytest
from coursework import problems

FILES = {3: "policies.py", 4: "responder.py"}
DUPLICATE = "if psn in self.arrived:"
ADVANCE = "while self.arrived.cack + 1 in self.arrived:"
EARLIEST = "min(self._lowest_unreported, self.arrived.highest - BITMAP_BITS)"
BITMAP = "self.arrived.bitmap(start)"
TURN = "turn = self.turn[plane] = (self.turn[plane] + 1) % len(evs)"

OTHER_ANSWERS = {
    3: [
        ("return evs[turn]", "return min(evs, key=lambda ev: ev.packets)"),
        ("deque(maxlen=size)", "[]"),
        ("proven.popleft()", "proven.pop(0)"),
    ],
    4: [
        (DUPLICATE, "if psn <= self.arrived.cack or self.arrived.bitmap(psn) % 2:"),
        (ADVANCE, "while self.arrived.bits % 2:"),
        (BITMAP, "sum(2**i for i in range(64) if start + i in self.arrived)"),
    ],
}


def found(number, folder, *edits, solved=True):
    return list(problems(number, folder, *[(FILES[number], *edit) for edit in edits], solved=solved).values())


@pytest.mark.parametrize("number", FILES)
def test_the_solution_passes(tmp_path, number):
    assert found(number, tmp_path) == []


@pytest.mark.parametrize("number", FILES)
def test_another_right_answer_passes(tmp_path, number):
    assert found(number, tmp_path, *OTHER_ANSWERS[number]) == []


@pytest.mark.parametrize(("number", "said"), [(3, "carried 64, 0, 0"), (4, "not at the address in its RETH")])
def test_the_starter_fails_every_check(tmp_path, number, said):
    messages = found(number, tmp_path, solved=False)
    assert len(messages) == 6 and said in messages[0]


@pytest.mark.parametrize(
    ("number", "old", "new", "said"),
    [
        (3, "return evs[turn]", "return self.context.rng.choice(evs)", "even only in the long run"),
        (3, "plane = evs[0].plane", "plane = 0", "one turn for each plane"),
        (3, TURN, "turn = self.turn[plane]; self.turn[plane] = (turn + 1) % len(evs)", "IndexError"),
        (3, "is Outcome.DELIVERED", "in (Outcome.DELIVERED, Outcome.MARKED)", "after a packet was marked"),
        (3, "proven.popleft()) in evs", "proven.popleft())", "which was not offered"),
        (3, "proven.popleft()) in evs", "proven[-1]) in evs or not proven.pop()", "take the EV out"),
        (4, "write.address, write", "write.address - write.address % 4096, write", "not at the address"),
        (4, "if write.payload and not", "if not", "an empty write was refused"),
        (4, ADVANCE, ADVANCE.replace("while", "if"), "not only one"),
        (4, ADVANCE, "while self.arrived.cack < psn:", "never passes a gap"),
        (4, DUPLICATE, "if psn <= self.arrived.cack:", "a second copy of 103 was placed again"),
        (4, "self._send_sack(packet, psn, now, twice=True)", "pass", "got no SACK"),
        (4, EARLIEST, "self._lowest_unreported", "no later than 64 below the highest"),
        (4, EARLIEST, "self.arrived.cack", "lowest PSN not yet reported"),
        (4, "start = max(start, self.arrived.cack)", "pass", "never starts below cack"),
        (4, BITMAP, "self.arrived.bitmap(start + 1)", "Bit i stands for"),
    ],
)
def test_a_mistake_fails_for_its_own_reason(tmp_path, number, old, new, said):
    assert said in found(number, tmp_path, (old, new))[0]
