import pytest

from mrclab.errors import InputError
from mrclab.fabric.graph import load_fabric


@pytest.mark.parametrize(
    ("dscp", "said"),
    [
        ("{control: 12}", "dscp.control: trimmed is also 12 by default"),
        ("{trimmable: 46}", "dscp.trimmable: control is also 46 by default"),
        ("{no_trim: 5, resent: 5}", "dscp.resent: no_trim is also 5, and"),
        ("{resent: 16}", "dscp.resent: trimmed_last_hop is also 16"),
        ("{no_trim: 1, trimmed: 0}", "dscp.trimmed: ordinary traffic"),
        ("{control: 64}", "dscp.control: .* 63"),
        ("{trimed: 47}", "Did you mean 'trimmed'"),
        ("46", "dscp: expected 'key: value' pairs"),
    ],
)
def test_numbers_that_cannot_work_are_refused(tmp_path, dscp, said):
    (tmp_path / "mine.yaml").write_text(f"planes: 1\ndscp: {dscp}\n")
    with pytest.raises(InputError, match=f"mine.yaml:2:.*{said}"):
        load_fabric(tmp_path / "mine.yaml")


def test_an_optional_class_may_share_a_number():
    dscps = load_fabric({"dscp": {"resent": 4, "trimmed": 47, "trimmed_last_hop": 47}}).topology.dscp
    assert (dscps.may_be_trimmed, dscps.high_priority) == ({4}, {46, 47})
    assert dscps.name_of(47) == "trimmed"


def test_only_other_numbers_are_saved():
    assert "dscp" not in load_fabric({"dscp": {"control": 46}}).topology.plain()
    topology = load_fabric({"dscp": {"control": 48}}).topology
    assert load_fabric(topology.plain()).topology.dscp == topology.dscp
