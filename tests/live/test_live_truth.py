"""The live page keeps telling the truth while the prompt, and the user, do awkward things."""

import sys

from browser import cut_off


def test_a_flows_death_is_told_while_others_run(topo, tab):
    lab = topo("tiny", "--engine", "sim")
    lab.type("write h1 h2 1GiB &\nwrite h2 h1 1GiB &")
    tab.goto(lab.url)
    tab.wait_for_selector("#flow option:has-text('h2 → h1')", state="attached")
    lab.type("fail h1\nadvance 10s")
    tab.wait_for_selector("#alert:has-text('h1 → h2 died: no path to h2 is left')")


def test_time_that_passed_while_it_was_hidden_is_shown_as_it_was(topo, tab):
    lab = topo("--engine", "sim")
    tab.goto(lab.url)
    tab.click("#start")
    tab.wait_for_selector('.busy[data-name="h1-p2l1"]')
    tab.click("#pause")
    tab.wait_for_selector("#pause:has-text('Resume')")
    tab.goto("about:blank")
    lab.type("fail p1l1 p1s1\nadvance 200ms\nrepair\nfail plane 2\nadvance 1s")
    tab.goto(lab.url)
    tab.wait_for_selector('.fab-link:not(.busy)[data-name="p2l1-p2s1"]')
    tab.wait_for_selector('.busy[data-name="h1-p3l1"]')
    # Three planes carry 29 Mb/s of payload. A bin counts whole packets, so it may hold a few more or fewer.
    assert 25 < float(tab.inner_text("#rate").removesuffix(" Mb/s")) < 33
    assert tab.locator("#chart .fault").count() == 2

    tab.click("#health")
    tab.wait_for_selector("#findings:has-text('Press Resume')")


def test_the_chosen_flow_stays_and_a_trace_names_the_fault(topo, tab):
    lab = topo("--engine", "sim")
    tab.goto(lab.url)
    tab.dblclick("#start")
    tab.wait_for_selector("#flow option:has-text('h1 → h4')", state="attached")
    lab.type("write h2 h3 1GiB &")
    tab.wait_for_selector("#flow option:has-text('h2 → h3')", state="attached")
    assert lab.state()["running"] == 2
    tab.focus("#flow")
    tab.select_option("#flow", label="h1 → h4 (write)")
    lab.type("write h3 h1 1GiB &")
    tab.wait_for_selector("#flow option:has-text('h3 → h1')", state="attached")
    assert tab.inner_text("#flow option:checked") == "h1 → h4 (write)"
    assert set(tab.locator(".host.end text").all_text_contents()) == {"h1", "h4"}
    assert "a fault took it" not in (text := lab.type("fail p1s1\ntrace h1 h4 0")) and "'down'" in text


def test_every_finding_is_in_view_and_a_heading_keeps_the_focus(topo, tab):
    lab = topo("--engine", "sim")
    lab.type("fail p1l1 p1s1\nfail p2l2 p2s1\nfail p3s2\nfail h2 p4l1\nfail p4l2 p4s2\nhealth")
    tab.goto(lab.url)
    tab.wait_for_selector("#findings:has-text('has failed')")
    box = tab.locator("#findings").bounding_box()
    assert tab.inner_text("#findings").count("has failed") == 5
    assert box["y"] + box["height"] <= 800 and cut_off(tab) == []
    tab.press('[data-plane="3"] .fab-heading', "Enter")
    assert tab.locator(".fab-plane").count() == 1
    assert tab.evaluate("document.activeElement.textContent").startswith("Plane 3")


def test_a_program_is_shown_and_after_exit_nothing_can_be_pressed(topo, tab):
    lab = topo("--engine", "sim")
    tab.goto(lab.url)
    lab.type(f"launch h1 {sys.executable} -c 'raise SystemExit(3)' &")
    tab.wait_for_selector("#programs:has-text('exited with status 3')")
    lab.send("exit")
    tab.wait_for_selector("#alert:has-text('It has ended')")
    assert all(tab.is_disabled(part) for part in ("#start", "#health", "#pause", ".fab-find"))
    tab.errors.clear()  # of the requests that found nobody
