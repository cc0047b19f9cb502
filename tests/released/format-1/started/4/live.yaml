description: One write into your responder, in real time.
engine: mininet
topology: default
transport: "responder.py:MyMrc"
timeout: 20s
traffic:
  - {from: h1, to: h3, size: 1MiB}
