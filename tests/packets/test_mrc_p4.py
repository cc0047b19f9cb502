import shutil

import pytest
from packets.cases import CASES, H1, S1, S2, SEGMENTS, UP, Case, sprayed
from packets.harness import recorded, run_bmv2, run_embedded

from mrclab.compiler import build_program
from mrclab.compiler.sources import shipped_source
from mrclab.engines.mininet.requirements import quick_checks

BMV2_SAID = recorded()


@pytest.fixture(scope="module")
def program(compiler):
    return build_program(compiler=compiler)


@pytest.fixture
def _namespaces():
    for check in quick_checks()[0]:
        if not check.ok:
            pytest.skip(f"{check.name}: {check.detail}")


def packets(answer):
    return {
        name: {int(port): count[0] for port, count in cells.items()}
        for name, cells in answer["counters"].items()
    }


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.expected])
def test_the_program_does_what_it_should(program, name):
    case = CASES[name]
    answer = run_embedded(program, {name: case})[name]
    assert answer["outputs"] == [[[out[0], out[1].hex()]] if out else [] for out in case.expected]
    assert packets(answer) == case.counted


def test_ecmp_spreads_flows_and_keeps_each_on_one_port():
    ports = [port for [[port, _]] in BMV2_SAID["ECMP"]["outputs"]]
    assert ports[: len(SEGMENTS)] == ports[len(SEGMENTS) :]
    assert set(ports) == {S1, S2}
    assert min(ports.count(S1), ports.count(S2)) >= len(ports) / 4


@pytest.mark.parametrize("name", CASES)
def test_the_embedded_switch_answers_as_bmv2_did(program, name):
    assert run_embedded(program, {name: CASES[name]})[name] == BMV2_SAID[name]


@pytest.mark.bmv2
@pytest.mark.usefixtures("_namespaces")
def test_bmv2_still_answers_as_recorded(program):
    assert run_bmv2(program, CASES) == BMV2_SAID


@pytest.mark.usefixtures("_namespaces")
def test_without_the_shift_both_switches_drop_and_say_why(tmp_path, compiler, switch):
    folder = shutil.copytree(shipped_source().parent, tmp_path / "p4")
    usid = folder / "include" / "usid.p4"
    lines = usid.read_text().splitlines()
    kept = [line for line in lines if not line.strip().startswith("ipv6.dst =")]
    assert len(kept) == len(lines) - 1
    usid.write_text("\n".join(kept) + "\n")
    broken = build_program(folder / "mrc.p4", compiler)

    run = run_bmv2 if switch == "bmv2" else run_embedded
    answer = run(broken, {"unshifted": Case([sprayed(UP)], None)})["unshifted"]
    assert answer["outputs"] == [[]]
    assert packets(answer) == {"dropped_no_usid_route": {H1: 1}}
