"""What `mrclab versus` prints of a program's steps."""

import re

from commandline import mrclab as command

PROGRAM = """
from mrclab import verbs

device = verbs.open_device()
qp, region = device.create_qp(), device.register(bytearray(50_000))
(peer,) = (card for card in device.meet([qp.endpoint, region.remote]) if card[0][0] != device.host)
qp.connect(peer[0])
device.meet()
device.record("once", 1)
for step in range(1, 31):
    qp.post_write(bytes(50_000 if step == 4 else 1000), peer[1])
    qp.wait()
    device.record("loss", 1 / step)
    device.record("clock", device.now)
    device.end_step()
device.meet()
"""
EXPERIMENT = """
engine: sim
topology: {planes: 1}
traffic: [{name: job, pattern: program, hosts: [h1, h3], command: python job.py}]
faults: [{step: 4, for: 50ms, link: [p1l1, p1s1], do: down}]
"""


def test_a_long_run_shows_its_faults_and_only_the_values_that_differ_twice(tmp_path):
    (tmp_path / "job.py").write_text(PROGRAM)
    (tmp_path / "job.yaml").write_text(EXPERIMENT)
    done = command("versus", "job.yaml", cwd=tmp_path)
    assert done.status == 0, done.text
    assert re.search(r"job: the time of each step, with faults \(2\d of 30 are shown\)", done.text)
    assert re.search(r"step +clock \(mrc\) +clock \(roce\) +loss \(both\) +mrc +roce +fault", done.text)
    assert re.search(r"\n +4 .* 0\.2500 .* ms .* ms +p1l1-p1s1 down", done.text)
    assert re.search(r"\n +30 .* 0\.03333 ", done.text)
