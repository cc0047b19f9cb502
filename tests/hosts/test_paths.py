"""EV states, return paths, port status and the policies. On `default`, plane 1 has EVs 0 and 1."""

from collections import Counter
from random import Random

import pytest
from twohosts import MTU, LoneRequester, TwoHosts, cut, ev_of, marked, once, opcode_of

from mrclab.hosts import layers as L
from mrclab.hosts import wire
from mrclab.hosts.context import Context
from mrclab.hosts.ev import Ev
from mrclab.hosts.policies import Feedback, Outcome, Reps


def streaming(**params):
    link = TwoHosts(**params)
    link.stream()
    return link.run(0.05)


def evs_used(link, seconds):
    start = link.now
    return Counter(map(ev_of, link.run(seconds).data(after=start)))


def time_until(link, ev, state):
    start = link.now
    link.run(10, until=lambda: link.qp.requester.paths.evs[ev].state.value == state)
    assert link.states()[ev] == state
    return link.now - start


@pytest.mark.parametrize(
    ("news", "state", "later"),
    [
        (lambda host: host.sack(0, m=1), "skip", "good"),
        (lambda host: host.nack(0, wire.NACK_TRIMMED), "skip", "good"),
        (lambda host: host.nack(0, wire.NACK_TRIMMED_LASTHOP), "good", "good"),
        (lambda host: host.sack(0, m=2), "bad", "bad"),
    ],
    ids=["ecn", "trim", "last-hop-trim", "always-skip"],
)
def test_what_feedback_does_to_an_ev(news, state, later):
    host = LoneRequester(4, policy="round-robin")  # `rotation` keeps its own note of what to skip
    ev = ev_of(host.copies(0)[0])
    assert host.link.states() == ["good"] * 8
    news(host)
    assert host.link.states() == [state if other == ev else "good" for other in range(8)]
    host.wait(3)
    assert host.link.states()[ev] == later


def test_a_marked_path_carries_less_and_its_plane_the_same():
    link = streaming()
    link.forward = lambda frame: marked(frame) if ev_of(frame) == 0 else frame
    used = evs_used(link, 0.5)
    assert 0 < used[0] < 0.7 * used[1]
    assert used[0] + used[1] == pytest.approx(used[2] + used[3], abs=3)
    assert link.qp.stats.evictions == 0


@pytest.mark.parametrize(("m", "state"), [(0, "good"), (1, "skip"), (2, "bad")])
def test_a_probe_reply_sets_the_state_that_it_reports(m, state):
    host = LoneRequester(4, probes_to_restore=1, policy="round-robin")
    host.sack(3, m=2)
    ev = ev_of(host.copies(3)[0])
    sent = host.link.sent
    host.link.run(until=lambda: any(opcode_of(f) == wire.PROBE and ev_of(f) == ev for _, f in sent))
    probe = next(L.Ether(f) for _, f in sent if opcode_of(f) == wire.PROBE and ev_of(f) == ev)
    reply = L.SETH(
        m=m, pr=1, ack_psn_offset=probe.probe_id, cack_psn=wire.PSN_MASK, entropy=wire.entropy_of(ev)
    )
    host.give(wire.SACK, reply / L.CCState())
    assert host.link.states()[ev] == state
    assert host.qp.stats.restorations == (m != 2)
    assert probe.tc >> 2 == wire.DSCP_TRIMMABLE


def test_a_denied_path_carries_nothing_until_it_is_allowed():
    link = streaming()
    spine = (link.qp.paths()[2].switches[1],)
    link.a.deny(spine, True)
    sent = len(link.sent)
    link.run(0.3)
    assert link.states()[2] == "denied"
    assert 2 not in {
        ev_of(frame) for _, frame in link.sent[sent:] if opcode_of(frame) != wire.ENDPOINT_RESPONSE
    }
    link.a.deny(spine, False)
    assert set(evs_used(link, 0.05)) == set(range(8))


def test_allowing_a_path_does_not_send_into_a_dead_port():
    link = streaming()
    spine = (link.qp.paths()[0].switches[1],)
    link.a.deny(spine, True)
    link.b.set_carrier(1, False, link.now)
    link.run(0.02)
    link.a.deny(spine, False)
    assert set(evs_used(link, 0.02)) == set(range(2, 8))
    link.b.set_carrier(1, True, link.now)
    assert set(evs_used(link, 0.05)) == set(range(8))


def test_a_spare_from_the_same_plane_replaces_an_evicted_path():
    link = streaming(evs=4)
    before = set(evs_used(link, 0.05))
    assert sorted(ev // 2 for ev in before) == [0, 1, 2, 3]
    link.forward = cut(min(before))
    time_until(link, min(before), "bad")
    assert set(evs_used(link, 0.1)) == before ^ {0, 1}


def test_a_flapping_path_must_pass_twice_as_many_probes_each_time():
    link = streaming()
    interval = link.qp.peer.timing.answer_s
    for probes in (3, 6, 12):
        link.forward = cut(2)
        time_until(link, 2, "bad")
        link.forward = cut()
        assert probes - 1 <= time_until(link, 2, "good") / interval < 1.2 * probes + 1


def test_without_eviction_a_dead_path_keeps_costing_packets():
    link = TwoHosts(eviction=False)
    link.forward = cut(2)
    link.write(200 * MTU)
    assert link.run().verified()
    assert link.qp.stats.evictions == 0 and link.qp.stats.losses > 20


def test_without_probing_an_evicted_path_never_returns():
    link = streaming(probing=False)
    link.forward = once(lambda frame: wire.is_data(frame) and ev_of(frame) == 2, lambda frame: None)
    assert link.run(1).states()[2] == "bad"


def test_ev_probes_move_sacks_off_a_dead_return_path():
    link = streaming()
    dead = ev_of(link.answers_of(wire.SACK)[-1])
    link.backward = cut(dead)
    link.run(0.5).answers.clear()
    used = set(map(ev_of, link.run(0.2).answers_of(wire.SACK)))
    assert dead not in used and {ev // 2 for ev in used} == {0, 1, 2, 3}
    assert link.qp.stats.evictions == 0


@pytest.mark.parametrize("end", ["a", "b"])
def test_a_dead_port_at_either_end_is_left_at_once_and_used_again(end):
    link = streaming()
    getattr(link, end).set_carrier(2, False, link.now)
    link.run(link.rtt / 2)
    assert set(evs_used(link, 0.2)) == {0, 1, 4, 5, 6, 7}
    getattr(link, end).set_carrier(2, True, link.now)
    assert set(evs_used(link, 3 * link.rtt)) == set(range(8))


def test_port_status_is_repeated_until_it_is_answered():
    link = TwoHosts()
    link.backward = once(lambda frame: True, lambda frame: None)
    link.b.set_carrier(2, False, 0)
    updates = [L.Ether(frame) for frame in link.run().answers_of(wire.ENDPOINT_REQUEST)]
    assert [(p.op, p.port_status_mask, p.dqp, p.tc >> 2) for p in updates] == [(0, 0b1101, 2, 46)] * 2


def test_a_port_status_that_was_overtaken_is_ignored():
    link = TwoHosts()
    link.extra_delay = lambda frame: link.rtt * (link.now == 0)
    link.b.set_carrier(2, False, 0)
    link.run(link.rtt / 10)
    link.b.set_carrier(2, True, link.now)
    assert link.run().qp.peer.port_is_up(2)


@pytest.mark.parametrize("policy", ["rotation", "round-robin", "random", "reps"])
def test_every_policy_loads_the_planes_equally_and_avoids_a_dead_path(policy):
    link = streaming(policy=policy)
    link.forward = cut(2)
    used = evs_used(link.run(0.3), 0.2)
    planes = [used[ev] + used[ev + 1] for ev in (0, 2, 4, 6)]
    assert used[2] == 0 and max(planes) - min(planes) <= 3 and min(planes) > 30


def test_round_robin_alternates_and_random_does_not():
    def repeats(policy):
        evs = [ev for ev in map(ev_of, streaming(policy=policy).run(0.1).data()) if ev < 2]
        return sum(evs[i] == evs[i - 1] for i in range(1, len(evs)))

    assert repeats("round-robin") == 0 < repeats("random")


def test_queue_pairs_rotate_in_different_orders():
    orders = {tuple(map(ev_of, streaming(seed=seed).data()[:8])) for seed in range(4)}
    assert len(orders) == 4


def test_reps_reuses_what_came_back_unmarked_and_then_explores():
    reps = Reps(Context(Random(1), Reps.defaults, print, 1e9, 1e-3, MTU, True))
    evs = [Ev(number, 1, None) for number in range(100)]
    reps.feedback(evs[7], Feedback(Outcome.DELIVERED), 0)
    reps.feedback(evs[8], Feedback(Outcome.MARKED), 0)
    reps.feedback(evs[9], Feedback(Outcome.DELIVERED), 0)
    chosen = [reps.choose(evs, 0).number for _ in range(5)]
    assert chosen[:2] == [7, 9] and not {7, 8, 9} & set(chosen[2:])
