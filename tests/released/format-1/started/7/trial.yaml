# Your brief. The check draws it again from your id, so a change here does not count.
#   hosts            29
#   switch capacity  500Gbps
#   budget           $775,000
#   slowest flow     at least 17 Gb/s, with the fault below
engine: sim
topology: design.yaml
timeout: 1ms
faults:
- {at: 15us, plane: 1, do: down}
expect:
  flows.*.goodput_bps: {min: 17Gbps}
traffic:
- {from: h1, to: h15, size: 512KiB}
- {from: h2, to: h16, size: 512KiB}
- {from: h3, to: h17, size: 512KiB}
- {from: h4, to: h18, size: 512KiB}
- {from: h5, to: h19, size: 512KiB}
- {from: h6, to: h20, size: 512KiB}
- {from: h7, to: h21, size: 512KiB}
- {from: h8, to: h22, size: 512KiB}
- {from: h9, to: h23, size: 512KiB}
- {from: h10, to: h24, size: 512KiB}
- {from: h11, to: h25, size: 512KiB}
- {from: h12, to: h26, size: 512KiB}
- {from: h13, to: h27, size: 512KiB}
- {from: h14, to: h28, size: 512KiB}
- {from: h15, to: h29, size: 512KiB}
- {from: h16, to: h1, size: 512KiB}
- {from: h17, to: h2, size: 512KiB}
- {from: h18, to: h3, size: 512KiB}
- {from: h19, to: h4, size: 512KiB}
- {from: h20, to: h5, size: 512KiB}
- {from: h21, to: h6, size: 512KiB}
- {from: h22, to: h7, size: 512KiB}
- {from: h23, to: h8, size: 512KiB}
- {from: h24, to: h9, size: 512KiB}
- {from: h25, to: h10, size: 512KiB}
- {from: h26, to: h11, size: 512KiB}
- {from: h27, to: h12, size: 512KiB}
- {from: h28, to: h13, size: 512KiB}
- {from: h29, to: h14, size: 512KiB}
