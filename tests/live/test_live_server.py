"""Who the page's server answers, and how it shares the lab with the prompt."""

import json
import socket
import time

from commandline import mrclab

from mrclab.live.driver import WATCHED_FOR_S

SIM = ("--engine", "sim")
FAIL = json.dumps({"do": "fail", "nodes": ["p1s1"]})


def test_only_its_own_page_changes_anything(topo):
    lab = topo(*SIM)
    strangers = [
        {"X_Token": None},
        {"X_Token": lab.token[:-1]},
        {"X_Token": "é"},
        {"Origin": "null"},
        {"Origin": "http://elsewhere.example"},
        {"Origin": f"http://127.0.0.1:{lab.port + 1}"},
        {"Host": "localhost.example", "Origin": "http://localhost.example"},
    ]
    before = lab.type("advance 0s").splitlines()[-2]
    for headers in strangers:
        assert lab.request("POST", "/action", FAIL, **headers)[0] == 403, headers
        assert lab.request("GET", "/state", **headers)[0] == 403, headers
    assert lab.request("POST", "/action", FAIL, Origin=None)[0] == 403
    assert lab.request("GET", "/")[0] == lab.request("GET", "/?token=wrong")[0] == 403
    program = '{"do": "start", "pattern": "program", "command": "true"}'
    for body in (
        "",
        "[]",
        program,
        '{"do": "sh"}',
        '{"do": "fail", "nodes": []}',
        '{"do": "pace", "slowdown": "x"}',
    ):
        assert lab.request("POST", "/action", body)[0] == 400, body
    assert "No faults" in lab.type("faults") and before in lab.type("advance 0s")

    status, text = lab.request("POST", "/action", FAIL.replace("p1s1", "p1s9"))
    assert status == 400 and "there is no switch 'p1s9'" in text
    forwarded = {"Host": "localhost:9", "Origin": "http://localhost:9"}  # as through ssh -L
    for _ in range(2):
        assert lab.request("POST", "/action", FAIL, **forwarded)[0] == 200
    assert lab.type("faults").count("p1s1") == 1


def test_virtual_time_moves_only_while_a_page_watches(topo):
    lab = topo(*SIM)
    began_s = lab.state()["now_s"]
    lab.state(lambda state: state["now_s"] > began_s)
    lab.act(do="pace", paused=True)
    paused_s = lab.state()["now_s"]
    time.sleep(0.2)
    assert lab.state()["now_s"] == paused_s

    lab.act(do="pace", paused=False)
    time.sleep(WATCHED_FOR_S + 0.2)
    unwatched = lab.type("advance 0s").splitlines()[-2]
    time.sleep(0.3)
    assert unwatched in lab.type("advance 0s")


def test_the_page_works_during_a_long_command(topo):
    lab = topo(*SIM)
    lab.send("write h1 h3 1TiB")
    state = lab.state(lambda state: state["goodput"]["rates_bps"][5:] and state["running"])
    assert 37e6 < sum(state["goodput"]["rates_bps"][-3:]) / 3 < 40e6
    lab.act(do="fail", nodes=["p1l1", "p1s1"])
    lab.state(lambda state: state["flow"]["states"][0] == "bad")
    lab.act(do="stop")
    assert "stopped" in lab.read_until("had arrived")


def test_an_unopened_page_changes_no_event(tmp_path):
    script = "write h1 h3 1s &\nfail p1s1\nadvance 300ms\nrepair\nwait\n"
    served = mrclab("topo", *SIM, "--out", tmp_path / "a", stdin=script)
    plain = mrclab("topo", *SIM, "--out", tmp_path / "b", "--no-page", stdin=script)
    assert "Live page: http://127.0.0.1:" in served.text and "Live page" not in plain.text
    assert (tmp_path / "a/events.jsonl").read_text() == (tmp_path / "b/events.jsonl").read_text()


def test_a_busy_port_is_named_before_anything_boots(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = mrclab("topo", *SIM, "--port", port, "--out", tmp_path / "run")
    assert done.status == 2 and f"port {port}: it is in use" in done.text and not (tmp_path / "run").exists()
    assert f"127.0.0.1:{port}/" in mrclab("topo", "tiny", *SIM, "--port", port).text
    assert mrclab("topo", *SIM, "--port", port, "--no-page").status == 2
