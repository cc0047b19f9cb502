"""Entries that wait for others."""

import pytest

import mrclab
from mrclab import InputError, Lab

TOPOLOGY = {"planes": 2, "link_rate": "100G"}
WRITE = {"from": "h1", "to": "h3", "size": "256KiB"}
JOB = {"pattern": "allreduce", "size": "64KiB"}
PROGRAM = {"pattern": "program", "hosts": "h1", "command": "true"}


def run(*traffic, **more):
    return mrclab.run({"topology": TOPOLOGY, "traffic": list(traffic), **more}, engine="sim")


def spans(result):
    ran = [*result.flows, *result.jobs, *result.programs]
    return {each.name: (each.start_s, each.start_s + each.seconds) for each in ran}


def test_each_starts_its_own_time_after_the_last_that_it_names():
    result = run(
        WRITE | {"name": "last", "after": ["job", "long", "program"], "at": "5us"},
        WRITE | {"name": "first"},
        JOB | {"name": "job", "after": "first", "at": "3us"},
        PROGRAM | {"after": "job"},
        {"name": "long", "from": "h2", "to": "h4", "duration": "150us"},
    )
    ran = spans(result)
    assert result.failure is None and ran["long"][1] > ran["program"][1]
    assert ran["job"][0] == pytest.approx(ran["first"][1] + 3e-6)
    assert ran["program"][0] == pytest.approx(ran["job"][1])
    assert ran["last"][0] == pytest.approx(ran["long"][1] + 5e-6)


def test_nothing_starts_after_a_failure_and_each_says_why():
    result = run(
        PROGRAM | {"name": "broken", "command": "false"},
        JOB | {"name": "job", "after": "broken"},
        WRITE | {"name": "write", "after": "job"},
        PROGRAM | {"name": "tidy", "after": "write"},
    )
    errors = [result.jobs[0].error, result.flows[-1].error, result.programs[1].error]
    assert errors == [
        f"it did not start, since '{name}' did not complete" for name in ("broken", "job", "write")
    ]
    assert result.switch_counters["forwarded"] == 0 and result.programs[1].exit_statuses == {"h1": None}


def test_an_entry_that_is_still_waiting_at_the_timeout_is_in_the_result():
    result = run(WRITE | {"size": "1GiB"}, JOB | {"after": "write"}, timeout="30us")
    assert result.jobs[0].error.startswith("it was still waiting for 'write': the traffic did not finish")


def test_the_default_timeout_counts_the_waits():
    result = run(*(WRITE | {"name": f"w{n}", "at": "100s", "after": [f"w{n - 1}"][:n]} for n in range(12)))
    assert result.failure is None and result.flows[-1].start_s == pytest.approx(1200)


def test_a_lab_can_wait_for_what_has_already_ended():
    with Lab(TOPOLOGY, engine="sim") as lab:
        lab.write("h1", "h3", 100).wait()
        now = lab.now
        assert lab.job(**JOB, after="write", at="2us").wait().start_s == pytest.approx(now + 2e-6)
        with pytest.raises(InputError, match=r"no traffic entry is named 'wrote'. Did you mean 'write'"):
            lab.job(**JOB, after="wrote")


@pytest.mark.parametrize(
    ("after", "said"),
    [
        ("c", r"traffic.0.after: no traffic entry is named 'c'"),
        ("a", "'a' after 'a' is a circle"),
        ("b", "'a' after 'b' after 'a' is a circle"),
        ({"b": 1}, "name an entry, or list several"),
    ],
)
def test_a_wait_that_could_never_end_is_refused(after, said):
    with pytest.raises(InputError, match=said):
        run(WRITE | {"name": "a", "after": after}, WRITE | {"name": "b", "after": "a"})
