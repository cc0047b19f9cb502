"""The live page in a real browser."""

import pytest

FIRST_PATH = '.fab-path[data-ev="0"]'


@pytest.mark.parametrize("engine", ["sim", pytest.param("mininet", marks=pytest.mark.mininet)])
def test_a_click_fails_a_link_and_another_repairs_it(topo, tab, tmp_path, engine):
    (tmp_path / "net.yaml").write_text(f"link_rate: {20 if engine == 'sim' else 4}Mbps")
    lab = topo(tmp_path / "net.yaml", "--engine", engine, "--switch", "embedded")
    tab.goto(lab.url)
    if engine == "sim":
        tab.select_option("#slowdown", "1")
    tab.click("#start")
    tab.wait_for_selector(f"{FIRST_PATH}.good")
    tab.click('.busy[data-name="p1l1-p1s1"]')
    tab.wait_for_selector(f"{FIRST_PATH}.bad")
    assert tab.inner_text(FIRST_PATH) == "✕ s1 bad" and tab.inner_text("#faults") == "p1l1-p1s1 down"
    tab.wait_for_selector('.down:not(.busy)[data-name="p1l1-p1s1"]')
    assert "p1l1-p1s1" in lab.type("faults") and "running" in lab.type("flows")

    tab.click("#health")
    tab.wait_for_selector("#findings:has-text('p1l1-p1s1 has failed')")
    tab.click('[data-name="p1l1-p1s1"]')
    tab.wait_for_selector(f"{FIRST_PATH}.good")
    tab.wait_for_selector("#rate:has-text('Mb/s')")
    tab.click("#stop")
    tab.wait_for_selector(FIRST_PATH, state="detached")
    assert "stopped" in lab.type("flows") and "repaired" in lab.type("faults")


def test_the_keyboard_the_prompt_and_a_hostile_name(topo, tab, tmp_path):
    name = "<script>alert(1)<!--<img src=x>$nonce"
    (tmp_path / f"{name}.yaml").write_text("planes: 2")
    lab = topo(tmp_path / f"{name}.yaml", "--engine", "sim")
    tab.goto(lab.url)
    assert tab.text_content("h1") == name and tab.locator("img").count() == 0

    tab.press('[data-plane="2"] [tabindex="0"]', "ArrowLeft")
    tab.keyboard.press("Enter")
    tab.wait_for_selector('.down[data-name="p2s2"]')
    lab.type("repair p2s2\nloss h1 p1l1 5%")
    tab.wait_for_selector('.loss[data-name="h1-p1l1"]')
    assert tab.locator(".fab-node.down").count() == 0
    tab.click("#repair")
    tab.wait_for_selector("#faults:has-text('Click a link')")

    tab.click("#pause")
    tab.wait_for_selector("#pause:has-text('Resume')")
    assert lab.state()["paused"]
