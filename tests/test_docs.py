import re
from pathlib import Path

import pytest
from commandline import mrclab as command
from walkthrough import walk

import mrclab
from mrclab.inputs.plugins import load_object

ROOT = Path(__file__).parent.parent
EXAMPLES = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_python_examples(example):
    assert "assert " in example
    exec(example, {})


@pytest.mark.mininet
def test_the_verbs_example_on_mininet(switch):
    (example,) = (text for text in EXAMPLES if "post_write" in text)
    exec(example.replace('engine="sim"', f'engine="mininet", switch="{switch}"'), {})


@pytest.mark.parametrize(
    "page",
    [ROOT / "README.md", ROOT / "hosts/README.md", *sorted(ROOT.glob("docs/*.md"))],
    ids=lambda page: page.name,
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def test_the_reading_order_names_every_part_of_the_hosts():
    named = set(re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "hosts/README.md").read_text()))
    assert all((ROOT / "hosts" / name).exists() for name in named)
    parts = {path.stem for path in (ROOT / "hosts").glob("[a-z]*")}
    assert parts == {Path(name).parts[0].removesuffix(".py") for name in named}


def save_example(page, language, path, index=-1):
    path.write_text(re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)[index])
    return path


@pytest.fixture
def spray(tmp_path):
    return f"{save_example('writing-a-transport.md', 'python', tmp_path / 'spray.py')}:Spray"


def test_the_commands_for_the_example_transport(spray, tmp_path):
    assert walk(ROOT / "docs/writing-a-transport.md", tmp_path) == 1


def test_the_example_transport_sums_right_under_loss_and_across_the_psn_wrap(spray, monkeypatch):
    monkeypatch.setattr(load_object(spray), "first_psn", lambda self: 2**24 - 20)
    experiment = {
        "transport": {"name": spray, "params": {"window": 16}},
        "traffic": [{"pattern": "allreduce", "size": "256KiB", "steps": 2}],
        "faults": [{"link": "all", "do": "loss", "fraction": "3%"}],
    }
    result = mrclab.run(experiment, engine="sim")
    assert result.jobs[0].verified and sum(flow.retransmits for flow in result.flows) > 50


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("        return self.qps[local.qpn]\n", "", "connect must return a QueuePair"),
        ("super().__init__(nic, spec)", "pass", "must call super().__init__(nic, spec)"),
        ("        return Turn.SENT\n", "", "send_one must return a Turn, not None"),
        (
            "send(route.plane, frame, now)",
            "send(0, frame, now)",
            "spray.py:44: ValueError: there is no plane 0",
        ),
        ("self.count_placed(", "print(", "must call count_placed"),
        ("    @classmethod\n", "", "Put @classmethod above it"),
        (
            "is_source_routed(cls, spec)",
            "check(cls, spec, fabric, x=0):\n        if 1 / x",
            "ZeroDivisionError",
        ),
        ("    def stop(", "    def paths(self): return [{}]\n    def stop(", "a list of PathStatus"),
        (
            "    def stop(",
            "    def gauges(self): return None\n    def stop(",
            "gauges() must be a dictionary",
        ),
        ("    def stop(", "    def gauges(self): return {'packets': 1}\n    def stop(", "the key 'packets'"),
        ("self.count_sent(now)", "self.nic.log(now, 'mine', a=b'')", "a=b'', which is not JSON"),
    ],
)
def test_a_mistake_in_a_transport_is_named(spray, tmp_path, old, new, said):
    path = tmp_path / "spray.py"
    assert old in path.read_text()
    path.write_text(
        path.read_text().replace(old, new).replace("/ x:\n        return", "/ x:\n            return")
    )
    options = ("--engine", "sim", "--set", f"transport={spray}", "--set", "traffic.0.size=256KiB")
    assert said in " ".join(command("run", "write", *options, cwd=tmp_path).text.split())


@pytest.mark.mininet
def test_the_example_transport_on_mininet(spray):
    with mrclab.Lab(
        engine="mininet", switch="embedded", transport={"name": spray, "params": {"window": 8}}
    ) as lab:
        flow = lab.write("h1", "h3", "128KiB").wait()
        assert flow.verified and all(flow.bytes_per_plane)


def test_the_example_workload(tmp_path):
    save_example("own-workload.md", "python", tmp_path / "arrivals.py", 0)
    experiment = save_example("own-workload.md", "yaml", tmp_path / "arrivals.yaml", 0)
    assert command("run", experiment, "--out", tmp_path / "run").status == 0
    result = mrclab.Result.load(tmp_path / "run")
    assert len(result.flows) == 50 and all(
        flow.verified and flow.group == "arrivals" for flow in result.flows
    )
    assert 60e-6 < result.flows[-1].start_s < 140e-6 and list(result.plugin_hashes) == ["arrivals.py"]
    assert mrclab.run(tmp_path / "run/experiment.yaml").flows == result.flows


def test_the_example_job(tmp_path):
    save_example("own-workload.md", "python", tmp_path / "server.py")
    experiment = save_example("own-workload.md", "yaml", tmp_path / "server.yaml")
    assert command("run", experiment, "--out", tmp_path / "run").status == 0
    (job,) = mrclab.Result.load(tmp_path / "run").jobs
    assert job.verified and set(job.exposed_by_kind_s) == {"gradients", "broadcast"}
    assert "Where server&#39;s time went" in (tmp_path / "run/report.html").read_text()
    assert mrclab.run(tmp_path / "run/experiment.yaml").jobs == [job]
