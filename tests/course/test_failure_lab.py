"""Lab 6: the starter fails, right answers pass, and each likely mistake fails for its own reason."""

import re
from pathlib import Path

import pytest
from coursework import problems

import mrclab
from mrclab.course.folder import start
from mrclab.course.lesson import Work, Wrong
from mrclab.course.lessons import failure

ANOTHER_WAY = """
def on_loss(self, ev, sent_at, certain, now):
    if sent_at >= ev.restored_at:
        if sent_at > ev.delivered_sent_at:
            ev.misses += 1
            if certain or ev.misses > 1:
                self.evict(ev, "silent", now)
        elif certain or ev.misses > 1:
            self._note_loss(ev)
            if self._can_spare(ev) or self._is_lossy(ev):
                self.evict(ev, "loss", now)

def due_probes(self):
    for ev in self.evs:
        if ev.state is State.ASSUMED_BAD:
            ev.good_probes *= not ev.probe_unanswered
            ev.probe_unanswered = True
            yield ev

def on_probe_reply(self, ev, stalled, now):
    if ev in self.bad:
        ev.good_probes += ev.probe_unanswered
        ev.probe_unanswered = False
        if stalled or ev.good_probes == ev.probes_needed:
            self._restore(ev, "probes", now)

PathSet.on_loss, PathSet.due_probes, PathSet.on_probe_reply = on_loss, due_probes, on_probe_reply
"""


def test_the_solution_passes(tmp_path):
    assert problems(6, tmp_path) == {}


def test_another_right_answer_passes(tmp_path):
    assert (
        problems(6, tmp_path, ("paths.py", "class MyMrc", f"{ANOTHER_WAY}\nclass MyMrc"), solved=False) == {}
    )


def test_the_starter_fails_every_check(tmp_path):
    found = list(problems(6, tmp_path, solved=False).values())
    assert len(found) == len(failure.LESSON.checks) and "no path was evicted" in found[0]


@pytest.mark.parametrize(
    ("check", "old", "new", "said"),
    [
        (failure.evicts, "if silent or self", "if self", "a silent path stayed in use after a certain loss"),
        (failure.evicts, "ev.misses += silent", "pass", "after two uncertain losses"),
        (failure.evicts_the_lossy, "self._note_loss(ev)", "pass", "lost 4 packets in 32"),
        (failure.evicts_the_lossy, " or self._can_spare(ev)", "", "its plane had three others"),
        (failure.keeps_the_healthy, "not certain and ev.misses < 2", "False", "one uncertain loss"),
        (failure.keeps_the_healthy, "ev.misses += silent", "ev.misses += 1", "delivered a packet between"),
        (failure.keeps_the_healthy, "self._can_spare(ev):", "True:", "one stray loss"),
        (failure.keeps_the_healthy, "sent_at < ev.restored_at", "False", "before it was restored"),
        (failure.probes, "return list(self.bad)", "return self.evs", "the probes went to [0, 1, 2,"),
        (failure.probes, "return list(self.bad)", "pass", "gave None"),
        (failure.waits_for_a_run, "if ev.probe_unanswered:", "if False:", "never three in a row"),
        (failure.waits_for_a_run, " and ev.probe_unanswered:", ":", "all came in one interval"),
        (failure.waits_for_a_run, ">= ev.probes_needed", ">= 1", "before its third answer"),
        (failure.waits_for_a_run, ">= ev.probes_needed", "> ev.probes_needed", "still evicted after three"),
        (failure.waits_for_a_run, ">= ev.probes_needed", ">= 3", "needs five answers"),
        (failure.waits_for_a_run, " or stalled:", ":", "a stalled queue pair"),
        (failure.returns, 'self._restore(ev, "probes", now)', "ev.state = State.GOOD", "no data went over"),
    ],
)
def test_a_mistake_fails_for_its_own_reason(tmp_path, check, old, new, said):
    start(failure.LESSON, tmp_path, "tester", "", solved=True)
    text = (tmp_path / "paths.py").read_text()
    assert text.count(old) == 1
    (tmp_path / "paths.py").write_text(text.replace(old, new))
    with pytest.raises(Wrong, match=re.escape(said)):
        check.function(Work(tmp_path, "tester"))


def test_the_manuals_path_set_evicts_later(tmp_path):
    page = (Path(__file__).parents[2] / "docs/plugins.md").read_text(encoding="utf-8")
    (tmp_path / "patient.py").write_text(re.search(r"```python\n([^`]*PatientPaths[^`]*)```", page)[1])
    experiment = {
        "engine": "sim",
        "topology": failure.TOPOLOGY,
        "traffic": [{"pattern": "write", "from": "h1", "to": "h3", "size": "4MiB"}],
        "faults": [{"link": ["p1l1", "p1s1"], "do": "loss", "fraction": "30%"}],
    }
    usual, patient = (
        mrclab.run({**experiment, "transport": name}).flows[0]
        for name in ("mrc", f"{tmp_path}/patient.py:Patient")
    )
    assert patient.verified and patient.evictions and patient.losses > usual.losses
