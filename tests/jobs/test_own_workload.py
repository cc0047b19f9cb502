"""A workload given as file.py:Class."""

import pytest
from commandline import mrclab as command

import mrclab

SOURCE = """from mrclab import InputError
from mrclab.inputs.units import Time
from mrclab.workloads import Send, Traffic
class Mine(Traffic):
    count: int = 1
    file: str | None = None
    gap: Time = "2ms"
    def check_values(self):
        if self.count == 13:
            raise InputError("that is unlucky.")
    def sends(self, fabric, rng):
        return {sends}
class Empty(Traffic): pass
"""


def write(folder, sends, entry="pattern: 'my.py:Mine'"):
    (folder / "my.py").write_text(SOURCE.format(sends=sends))
    (folder / "a.yaml").write_text(f"engine: sim\ntraffic:\n  - {{{entry}}}\n")
    return folder / "a.yaml"


def test_sizes_streams_and_a_start_beyond_the_usual_timeout(tmp_path):
    sends = "[Send('h1', 'h3', 5000), Send('h1', 'h3', duration_s=0.05), Send('h4', 'h2', 1, at_s=90)]"
    result = mrclab.run(write(tmp_path, sends, "pattern: 'my.py:Mine', at: 1s"))
    assert [flow.name for flow in result.flows] == ["mine/h1-h3", "mine/h1-h3/2", "mine/h4-h2"]
    assert [flow.start_s for flow in result.flows] == [1, 1, 91]
    assert all(flow.verified for flow in result.flows) and result.flows[0].bytes == 5000


def test_numpys_numbers_capitals_and_a_default_with_a_unit(tmp_path):
    sends = "[Send('H1', 'h3', __import__('numpy').int64(9), at_s=self.gap)]"
    (flow,) = mrclab.run(write(tmp_path, sends)).flows
    assert (flow.source, flow.bytes, flow.start_s) == ("h1", 9, 0.002)


def test_it_reads_a_file_beside_the_experiment(tmp_path):
    (tmp_path / "size.txt").write_text("777")
    sends = "[Send('h1', 'h3', int(open(self.file).read()))]"
    assert mrclab.run(write(tmp_path, sends, "pattern: 'my.py:Mine', file: size.txt")).flows[0].bytes == 777


def test_a_sweep_varies_its_keys_and_notices_a_change_to_its_code(tmp_path):
    path = write(tmp_path, "[Send('h1', 'h3', 100)] * self.count")
    arguments = ("sweep", path, "--over", "traffic.0.count=1,3", "--jobs", 1, "--out", tmp_path / "out")
    assert command(*arguments).status == 0
    write(tmp_path, "[Send('h1', 'h3', 200)] * self.count")
    refused = command(*arguments)
    assert refused.status == 2 and "my.py" in refused.text


def test_a_lab_starts_it(tmp_path):
    write(tmp_path, "[Send('h1', 'h3', 100)] * self.count")
    with mrclab.Lab(engine="sim") as lab:
        flows = lab.traffic(pattern=f"{tmp_path}/my.py:Mine", count=2)
        assert [flow.wait().bytes for flow in flows] == [100, 100]


@pytest.mark.parametrize(
    ("sends", "said"),
    [
        ("[]", "from 1 to 100,000 connections"),
        ("iter(lambda: Send('h1', 'h2', 1), None)", "from 1 to 100,000 connections"),
        ("None", "sends failed"),
        ("[('h1', 'h2', 1)]", "Give Send(source, target, size)"),
        ("[Send('h1', 'h9', 1)]", "the hosts are h1 to h4"),
        ("[Send('h1', 'h1', 1)]", "cannot write to itself"),
        ("[Send('h1', 'h2')]", "either a size or a duration_s"),
        ("[Send('h1', 'h2', 1.5)]", "a size is an int"),
        ("[Send('h1', 'h2', 1, at_s=-1)]", "at_s is a number of seconds"),
        ("[Send('h1', 'h2', 1, at_s=__import__('random').random())]", "Draw only from its `rng`"),
        ("1 / 0", "my.py:12: ZeroDivisionError"),
    ],
)
def test_bad_sends_are_refused_before_anything_boots(tmp_path, sends, said):
    done = command("run", write(tmp_path, sends), cwd=tmp_path)
    assert done.status == 2 and "a.yaml:3:" in done.text and said in done.text
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("pattern: 'my.py:Mine', cuont: 2", "Did you mean 'count'?"),
        ("pattern: 'my.py:Mine', size: 2", "takes no 'size'"),
        ("pattern: 'my.py:Mine', count: many", "expected a whole number"),
        ("pattern: 'my.py:Mine', count: 13", "that is unlucky."),
        ("pattern: 'my.py:Empty'", "must define sends"),
        ("pattern: 'my.py:Send'", "must be a subclass"),
        ("pattern: 'gone.py:Mine'", "gone.py"),
    ],
)
def test_bad_entries(tmp_path, entry, said):
    done = command("run", write(tmp_path, "[]", entry), cwd=tmp_path)
    assert done.status == 2 and "a.yaml:3:" in done.text and said in done.text
