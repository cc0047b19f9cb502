"""Real programs on the hosts, with the Python verbs."""

import re
import socket
from pathlib import Path

import psutil
import pytest
from commandline import mrclab as command

import mrclab
from mrclab import Lab
from mrclab.hosts.programs import protocol

HERE = Path(__file__).parent
GONE = "the program on h1 has closed its queue pair, or ended"


@pytest.fixture(scope="module", params=["sim", pytest.param("mininet", marks=pytest.mark.mininet)])
def lab(request):
    with Lab({"planes": 2}, engine=request.param, switch="embedded") as lab:
        yield lab


def launch(lab, words, hosts="h1 h3", **keys):
    return lab.launch(f"python guests.py {words}", hosts, folder=HERE, **keys)


def left_behind(program):
    mark = str(program.output_path("h1").parent)
    return [each for each in psutil.process_iter(["cmdline"]) if mark in (each.info["cmdline"] or ())]


def test_packets_land_in_the_programs_memory_as_they_arrive(lab):
    program = launch(lab, "echo")
    assert program.wait().exit_statuses == {"h1": 0, "h3": 0}, program.result.error
    assert int(program.output("h3").split()[-1]) > 2
    flows = [flow.result for flow in lab.flows.values() if flow.group == program.name]
    assert [(f.source, f.bytes, f.verified, f.completed, f.paths_used) for f in flows] == [
        ("h1", 200_000, None, True, 4),
        ("h3", 200_000, None, True, 4),
    ]


def test_programs_that_fail_harm_no_other(lab):
    good = launch(lab, "echo")
    crash, killed, wrong = (launch(lab, f"victim {fate}") for fate in ("crash", "killed", "wrong-key"))
    assert lab.wait(60) and good.result.completed
    assert re.search(r"on h1 exited with status 1\..*RuntimeError: out of luck", crash.result.error, re.S)
    assert "SIGKILL" in killed.result.error
    assert GONE in crash.output("h3") and GONE in killed.output("h3")
    assert "the key is wrong" in wrong.output("h1") and "access violation" in wrong.output("h3")
    assert not left_behind(crash)


def test_a_program_that_hangs_is_ended(lab):
    hung, good = launch(lab, "victim hangs", patience=3), launch(lab, "echo 5000")
    assert good.wait().completed
    if lab.traits.real_time:
        hung.stop()
        assert hung.result.error == "stopped"
    else:
        assert "never waited on the fabric" in hung.wait().error and GONE in hung.output("h3")


def test_nothing_lands_once_memory_is_deregistered(lab):
    program = launch(lab, "deregistered")
    assert program.wait().completed and "the key is wrong" in program.output("h1")


def test_wrong_calls_say_why(lab):
    program = launch(lab, "mistakes", "h1")
    program.wait()
    said = [
        "read-only",
        "one run of bytes",
        "not connected",
        "do not fit",
        "32 bits",
        "already",
        "no host 'h9'",
    ]
    assert [
        words for words, line in zip(said, program.output("h1").splitlines(), strict=True) if words in line
    ] == said


def test_a_client_can_wait_for_its_server(lab):
    program = launch(lab, "by_socket", "h4 h2", server_first=True)
    assert program.wait().completed and program.output("h4") == "h2\n"


def test_a_meeting_that_cannot_happen_is_an_error(lab):
    program = lab.launch({"h1": "python guests.py echo", "h2": "true"}, folder=HERE)
    assert "cannot meet: the one on h2 has ended" in program.wait().error


def test_declared_compute_sets_the_step_time_and_the_run_repeats(tmp_path):
    entry = {"pattern": "program", "hosts": "h1 h3", "command": "python guests.py steps", "folder": str(HERE)}
    experiment = {"topology": {"link_rate": "100G"}, "traffic": [entry | {"compute": "1ms"}] * 2}
    result, _ = (mrclab.run(experiment, engine="sim", out=tmp_path / name) for name in "ab")
    assert (tmp_path / "a/events.jsonl").read_bytes() == (tmp_path / "b/events.jsonl").read_bytes()
    # A small packet and its ACK each cross four links of 1 us.
    assert result.programs[0].step_seconds[1:] == pytest.approx([1.008e-3] * 2, abs=0.3e-6)
    assert result.programs[0].values == {"loss": [None, 1, 0.5]} and result.passed
    page = (tmp_path / "a/report.html").read_text()
    assert "program: loss" in page and "Step times" in page and "Every byte was verified" not in page


def test_a_write_that_the_timeout_cuts_off_is_not_called_delivered():
    entry = {"pattern": "program", "hosts": "h1 h3", "command": "python guests.py echo", "folder": str(HERE)}
    result = mrclab.run({"timeout": "20ms", "traffic": [entry]}, engine="sim")
    (flow,) = result.flows
    assert 0 < flow.bytes < 200_000 and not flow.completed and "timeout" in result.programs[0].error


@pytest.mark.parametrize("transport", ["roce", "metaroce"])
def test_it_follows_the_transport(transport):
    result = mrclab.run("programs/ring", engine="sim", set={"transport": transport, "expect": None})
    assert result.passed and len(result.programs[0].step_seconds) == 10


@pytest.mark.mininet
def test_the_shipped_program_in_real_time(switch):
    changes = {"topology.link_rate": "5Mbps", "traffic.0.hosts": "h1 h3"}
    result = mrclab.run("programs/ring", engine="mininet", switch=switch, set=changes)
    assert result.passed, result.failure


def test_a_failure_fails_the_run_with_its_last_lines_as_text(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "traffic: [{pattern: program, name: a/b, command: 'seq 99; echo \"<b>[red]\"; exit 3'}]"
    )
    done = command("run", "a.yaml", "--engine", "sim", "--out", "out", cwd=tmp_path)
    assert (
        done.status == 1
        and "status 3" in done.text
        and "99\n  <b>[red]" in done.text
        and " 80\n" not in done.text
    )
    assert (tmp_path / "out/programs/a%2Fb-h4.log").read_text().startswith("1\n")
    assert "&lt;b&gt;[red]" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("", "requires this key"),
        ("command: ''", "give a command for a shell"),
        ("command: [python, a.py]", "give a command for a shell"),
        ("command: {h9: ls}", "there is no host 'h9'"),
        ("command: {h1: ls}, hosts: h1", "names the hosts already"),
        ("command: ls, folder: gone", "there is no folder"),
        ("command: ls, size: 1MiB", "takes no 'size'"),
    ],
)
def test_a_bad_entry(tmp_path, keys, said):
    (tmp_path / "a.yaml").write_text(f"traffic:\n  - {{pattern: program, {keys}}}")
    done = command("run", "a.yaml", "--engine", "sim", cwd=tmp_path)
    assert done.status == 2 and "a.yaml:2:" in done.text and said in done.text


def test_the_prompt_launches_and_shows_the_output():
    typed = "launch h1, h3 python guests.py echo 9000\nflows\nh2 python -c \"print('I am', '$MRCLAB_HOST')\"\nlaunch h1\n"
    text = command("topo", "--engine", "sim", "--no-page", cwd=HERE, stdin=typed).text
    assert (
        "h3: stages" in text and "verbs/h3-h1/" in text and "h2: I am h2" in text and "usage: launch" in text
    )


@pytest.mark.mininet
def test_commands_typed_on_hosts_make_flows_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with Lab(engine="mininet", switch="embedded") as lab:
        lab.engine.shell(f"h3 python {HERE}/guests.py typed &")
        lab.engine.shell(f"h1 python {HERE}/guests.py typed")
        assert lab.session.wait(lambda: sum(flow.done for flow in lab.flows.values()) == 2, lab.now + 30)
        result = lab.finish()
    assert sorted((f.group, f.source, f.bytes) for f in result.flows) == [
        ("prompt", "h1", 8),
        ("prompt", "h3", 8),
    ]


def test_a_sweep_notices_a_change_to_the_script(tmp_path):
    (tmp_path / "a.yaml").write_text("traffic: [{pattern: program, hosts: h1, command: python a.py}]")
    (tmp_path / "a.py").write_text("pass")
    arguments = ("sweep", "a.yaml", "--over", "topology.planes=1,2", "--jobs", 1, "--out", "out")
    assert command(*arguments, cwd=tmp_path).status == 0
    assert "cannot run programs" in command(*arguments, "--dask", "tcp://127.0.0.1:1", cwd=tmp_path).text
    (tmp_path / "a.py").write_text("print()")
    refused = command(*arguments, cwd=tmp_path)
    assert refused.status == 2 and "a.py" in refused.text


def test_in_the_simulator_only_a_launched_program_is_served():
    with Lab(engine="sim") as lab:
        program = lab.launch(
            'MRCLAB_PROGRAM=guess python -c "import mrclab.verbs as v; v.open_device()"', "h1"
        )
        assert "this lab did not launch it" in program.wait().error


@pytest.mark.mininet
def test_on_mininet_an_agent_is_reached_only_from_its_own_host():
    script = "import mrclab.verbs as v, socket; print(v.open_device().host, socket.gethostbyname('h4'))"
    with Lab(engine="mininet", switch="embedded") as lab:
        lab.fail("h2")
        program = lab.launch(f'python -c "{script}" && ping -qc1 -W5 h2', "h2 h3")
        assert program.wait().completed and program.output("h3").startswith("h3 10.0.0.4")
        with socket.socket(socket.AF_UNIX) as outside, pytest.raises(ConnectionRefusedError):
            outside.connect(f"\0{protocol.SOCKET_NAME}")
