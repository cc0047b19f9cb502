import mrclab

result = mrclab.run("link-flap", engine="sim", set={"faults.uplink.for": "1s"})
assert result.passed
flow, fault = result.flows[0], result.faults[0]
print(f"{flow.source} to {flow.target}: {flow.goodput_bps / 1e6:.1f} Mb/s")
print(f"the link was avoided after {fault.avoided_after_s * 1e3:.0f} ms")
