"""A lab in a process of its own, for the tests that signal it or give it a terminal.

Each line of input is one for Mininet's prompt, or `p4 SWITCH`.
"""

import sys
from contextlib import closing, suppress

from mrclab.compiler import build_program
from mrclab.engines.engine import Setup
from mrclab.engines.mininet.engine import MininetEngine
from mrclab.fabric.graph import load_fabric
from mrclab.spec.transport import TransportSpec

setup = Setup(load_fabric("tiny"), build_program(), TransportSpec(), 1, sys.argv[1])
with suppress(KeyboardInterrupt), closing(MininetEngine(setup, print)) as engine:
    assert not {"grpc", "mininet"} & sys.modules.keys()
    engine.start()
    print("<ready>", flush=True)
    # Unbuffered, so that the lines which follow stay where a careless command could take them.
    for line in map(bytes.decode, sys.stdin.buffer.raw):
        if line.startswith("p4 "):
            engine.p4runtime_shell(line.split()[1])
            print(f"<{engine.control.table_writes_after_boot()} writes>")
        else:
            engine.shell(line)
        print("<done>", flush=True)
