from mrclab import Lab

with Lab("8x100g", engine="sim") as lab:
    flow = lab.write("h1", "h9", duration="400us")
    lab.sleep("20us")
    lab.fail("p1l1", "p1s1")
    lab.sleep("100us")
    assert [path.switches for path in flow.paths() if path.state == "bad"] == [("p1l1", "p1s1", "p1l2")]
    lab.repair()
    result = flow.wait()
    assert result.verified and result.restorations == 1
