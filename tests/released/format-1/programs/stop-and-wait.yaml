engine: sim
transport: stop_and_wait.py:StopAndWait
traffic:
  - {from: h1, to: h3, size: 100001}
