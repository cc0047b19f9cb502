"""A click, a tap or a name fails the link that was meant, and no other."""

from random import Random

import pytest
from browser import cut_off, page

from mrclab.fabric.graph import load_fabric


def failed(lab):
    return [mark["text"] for mark in lab.state()["marks"]]


@pytest.mark.parametrize("links", [6, pytest.param(50, marks=pytest.mark.slow)])
def test_links_of_a_thousand_hosts_are_each_found_and_failed(topo, tab, links):
    lab, rng = topo("8x100g-1024", "--engine", "sim"), Random(1)
    lab.act(do="pace", paused=True)
    tab.goto(lab.url)
    wanted = []
    for link in rng.sample(load_fabric("8x100g-1024").links, links):
        first, second = rng.sample([link.node, link.peer], 2)
        if len(wanted) % 2:
            tab.fill(".fab-find", f"{first}{rng.choice(' -,')}{second.upper()}")
        else:
            tab.fill(".fab-find", first)
            tab.select_option(".fab-peers", second)
        assert tab.inner_text(".fab-deed") == f"Fail link {link.node}-{link.peer}"
        tab.press(".fab-deed", "Enter")
        tab.wait_for_selector(".fab-deed:has-text('Repair')")
        wanted.append(f"{link.node}-{link.peer} down")
    assert failed(lab) == wanted


@pytest.mark.parametrize("zooms", [0, 2])
def test_the_nearest_line_takes_the_click_and_says_so_first(topo, tab, zooms):
    lab, rng = topo("8x100g", "--engine", "sim"), Random(zooms)
    tab.goto(lab.url)
    for _ in range(zooms):
        tab.click("[aria-label='Zoom in']")
    wanted = []
    for link in rng.sample([each for each in load_fabric("8x100g").links if each.node.startswith("p1")], 6):
        tab.fill(".fab-find", f"{link.node} {link.peer}")
        x, y = tab.eval_on_selector(
            f'[data-name="{link.node}-{link.peer}"] line',
            """(line) => {
              const box = line.ownerSVGElement.getBoundingClientRect();
              const at = line.getPointAtLength(line.getTotalLength() * 0.11);
              return [box.left + at.x, box.top + at.y];
            }""",
        )
        tab.mouse.move(x, y)
        said = tab.inner_text(".fab-tip").split()[3]
        assert (
            said == f"{link.node}-{link.peer}" or not zooms
        )  # unzoomed, lines lie within a pixel of each other
        tab.mouse.click(x, y)
        tab.wait_for_selector(".fab-tip:has-text('Repair')")
        wanted.append(f"{said} down")
    assert failed(lab) == wanted


def test_a_fault_on_every_link_is_not_repaired_by_a_click_on_one(topo, tab):
    lab = topo("--engine", "sim")
    lab.type("loss all 1%")
    tab.goto(lab.url)
    tab.click('.loss[data-name="p1l1-p1s1"]')
    tab.wait_for_selector('.down[data-name="p1l1-p1s1"]')
    assert failed(lab) == ["all links loss", "p1l1-p1s1 down"]
    for text, problem in (("h9", "There is no node h9."), ("p1l1 p2s1", "No link joins p1l1 and p2s1.")):
        tab.fill(".fab-find", text)
        assert tab.inner_text(".fab-status") == problem and tab.is_hidden(".fab-deed")


def test_on_a_phone_a_tap_asks_first_and_all_is_in_the_window(topo, browser):
    lab = topo("--engine", "sim")
    with page(browser, 390, 720, has_touch=True) as tab:
        tab.goto(lab.url)
        tab.tap("#start")
        tab.tap('[data-name="p1l1-p1s1"]')
        assert tab.inner_text(".fab-deed") == "Fail link p1l1-p1s1" and failed(lab) == []
        tab.tap(".fab-deed")
        tab.wait_for_selector("#faults:has-text('p1l1-p1s1 down')")
        assert cut_off(tab) == [] and tab.errors == []
        for part in ("#tally", "#faults", "#health"):
            box = tab.locator(part).bounding_box()
            assert box["y"] + box["height"] <= 720
