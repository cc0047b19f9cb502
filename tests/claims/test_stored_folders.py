import shutil
from pathlib import Path

from commandline import mrclab

from mrclab.report.page import read_page


def test_the_releases_claims_still_open(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "released/format-1/claims.json", tmp_path)
    assert mrclab("report", tmp_path).status == 0
    page, _ = read_page(tmp_path)
    assert "Holds: 1" in page.lead[0]
    assert {"loss", "meta-loss-share"} <= {chart.name for chart in page.charts}
