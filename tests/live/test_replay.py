"""The report's replay in a real browser."""

import json

import pytest

from mrclab import Lab
from mrclab.report.replay import replay_html

FIRST_PATH = '.fab-path[data-ev="0"]'
HOSTILE = "</script><script>alert(1)</script><img src=x>"


def show(tab, folder):
    (page := folder / "replay.html").write_text(f"<!doctype html><meta charset=utf-8>{replay_html(folder)}")
    tab.goto(page.as_uri())
    tab.wait_for_selector(".fab-node")


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    with Lab(engine="sim", out=folder) as lab:
        lab.traffic(name="hostile", from_="h1", to="h3", duration=2)
        lab.fault(do="down", link=["p1l1", "p1s1"], at=0.4, for_=0.6)
        lab.wait()
        lab.finish()
    return (folder / "events.jsonl").read_text().replace("hostile", HOSTILE)


def test_the_slider_shows_a_fault_come_and_go(tab, log, tmp_path):
    (tmp_path / "events.jsonl").write_text(log)
    show(tab, tmp_path)
    for step, link, path in ((100, "busy", "good"), (400, "down", "bad"), (950, "busy", "good")):
        tab.fill(".replay-slider", str(step))
        assert tab.get_attribute('[data-name="p1l1-p1s1"]', "class").split() == ["fab-link", link]
        assert path in tab.inner_text(FIRST_PATH)
    tab.hover('[data-name="h2-p1l1"]')
    assert tab.inner_text(".fab-tip") == "link h2-p1l1 (0% load)"
    tab.hover('[data-name="h1-p1l1"]')
    assert "100% load" in tab.inner_text(".fab-tip")
    assert HOSTILE in tab.text_content(".replay-flow") and tab.locator("img").count() == 0

    tab.click(".replay-play")
    tab.wait_for_selector(".replay-play:has-text('Play')")
    assert tab.input_value(".replay-slider") == "1000"


def test_it_can_stop_on_a_fault_that_is_shorter_than_a_step_of_the_slider(tab, tmp_path):
    with Lab("default", engine="sim", out=tmp_path) as lab:
        for at in ("701.3ms", "1500.4ms"):
            lab.fault(do="down", link=["p1l1", "p1s1"], at=at, for_="100us")
        lab.sleep("2s")
        lab.finish()
    show(tab, tmp_path)
    for time in ("0.70 s", "1.50 s"):
        assert (tab.inner_text(".replay-time"), tab.inner_text(".replay-faults")) == (
            time,
            "Faults now: p1l1-p1s1 down",
        )
        step = tab.input_value(".replay-slider")
        tab.fill(".replay-slider", str(int(step) - 1))
        assert tab.inner_text(".replay-faults") == "No fault now."
        tab.keyboard.press("ArrowRight")
        assert "p1l1-p1s1 down" in tab.inner_text(".replay-faults")
        tab.click(".replay-next")


def test_a_log_cut_short(tab, log, tmp_path):
    events = tmp_path / "events.jsonl"
    for size in range(0, len(log), len(log) // 40):
        events.write_text(log[:size])
        assert ("cut short" in replay_html(tmp_path)) == ("\n" in log[:size])
    for size in (log.index("\n") + 1, log.index('"fault_off"')):
        events.write_text(log[:size])
        show(tab, tmp_path)
    tab.fill(".replay-slider", "1000")
    assert "p1l1-p1s1 down" in tab.inner_text(".replay-faults")


@pytest.mark.parametrize(
    ("topology", "transport"),
    [("two-tier", "mrc"), ("three-tier", "roce"), ("mesh", "mrc"), ("graph", "mrc")],
)
def test_every_kind_of_fabric_and_fault(tab, tmp_path, topology, transport):
    with Lab(f"rivals/{topology}", engine="sim", transport=transport, out=tmp_path) as lab:
        fabric, last = lab.fabric, list(lab.fabric.switches)[-1]
        lab.write("h1", "h16", "1MiB")
        lab.fault(do="storm", link="uplinks", period="5us")
        lab.fault(do="loss", link="all", fraction="0.1%")
        lab.fault(do="flap", link=["h2", fabric.leaf_of("h2", 1)], period="20us")
        lab.fault(do="reboot", switch=last, for_="10us")
        lab.fault(do="down", plane=1, at="20us")
        if transport == "mrc":
            lab.deny(*fabric.paths("h1", "h16")[-1].switches)
        lab.sleep("40us")
        lab.finish()
    show(tab, tmp_path)
    tab.fill(".replay-slider", "900")
    assert tab.locator(".fab-link").count() == len(fabric.links)
    assert tab.locator(".fab-node.down").count() == len(fabric.switches) // len(fabric.planes)
    paths = len(fabric.paths("h1", "h16")) if transport == "mrc" else 0
    assert tab.locator(".fab-paths .fab-path").count() == paths
    boxes = tab.eval_on_selector_all(
        ".fab-node rect", "all => all.map(e => e.getBoundingClientRect().toJSON())"
    )
    for number, a in enumerate(boxes):
        x, y = a["x"] + a["width"] / 2, a["y"] + a["height"] / 2
        assert not any(b["left"] < x < b["right"] and b["top"] < y < b["bottom"] for b in boxes[:number])


def test_1024_hosts_come_a_plane_at_a_time(tab, log, tmp_path):
    """The loads are made up: such a run takes minutes."""
    run = json.loads(log.partition("\n")[0])
    run["topology"] = {"planes": 8, "leaves": 32, "spines": 32, "hosts_per_leaf": 32}
    loads = {"bytes": [500_000] * 32768, "queued": [0] * 32768}
    lines = [run, *({"t": t + 1, "event": "links", "since_s": t, **loads} for t in range(3))]
    (tmp_path / "events.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    show(tab, tmp_path)
    tab.click(".fab-tabs button:has-text('Plane 8 · 40%')")
    tab.wait_for_selector('[data-name="p8l1-p8s2"]')
    assert tab.locator(".fab-link.busy").count() == 2048
