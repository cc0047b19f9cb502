"""Showing what a launched program prints, with the host at the start of each line."""

from contextlib import suppress

from mrclab.cli.output import say
from mrclab.runs.program import ProgramRun

MAX_BYTES_AT_ONCE = 1 << 16  # from one host


class Relay:
    def __init__(self, program: ProgramRun) -> None:
        self._program = program
        self._shown = dict.fromkeys(program.commands, 0)  # bytes, by host
        self.is_over = False

    def show(self) -> None:
        self.is_over = self._program.done
        for host, shown in self._shown.items():
            with suppress(OSError), self._program.output_path(host).open("rb") as file:
                start = max(file.seek(0, 2) - MAX_BYTES_AT_ONCE, shown)
                file.seek(start)
                fresh = file.read(MAX_BYTES_AT_ONCE)
                if not self.is_over:
                    fresh = fresh[: fresh.rfind(b"\n") + 1]
                self._shown[host] = start + len(fresh)
                if start > shown:
                    say(f"{host}: ({start - shown:,} bytes are left out here. They are in {file.name}.)")
                for line in fresh.decode(errors="replace").splitlines():
                    say(f"{host}: {line}")
