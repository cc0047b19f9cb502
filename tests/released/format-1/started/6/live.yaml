description: An uplink is dead for a second in real time, over your paths.py.
engine: mininet
topology: {link_rate: 5Mbps}
transport: paths.py:MyMrc
traffic:
  - {pattern: write, from: h1, to: h3, duration: 3s}
faults:
  - {name: uplink, at: 500ms, for: 1s, link: [p1l1, p1s1], do: down}
