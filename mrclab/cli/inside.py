"""The prompt's commands for a switch's P4 program. Each docstring is its help: usage, then what it does."""

from collections import deque

from mrclab.cli.commands import UsageError
from mrclab.cli.entries import assignments, number, parse_entries
from mrclab.cli.output import say, table
from mrclab.engines.parts import MOST_LOG_LINES
from mrclab.errors import InputError
from mrclab.fabric.program import CPU_PORT
from mrclab.results.events import DigestSent, EntryIdle, LogLine, PacketIn, SwitchMessage
from mrclab.runs.lab import Lab
from mrclab.runs.messages import log_text

SHOWN = 20  # lines, unless more are asked for
MOST_REGISTER_ROWS = 200
SHOWN_BYTES = 32
_LOG_IS_FULL = f"log_msg has reached its cap of {MOST_LOG_LINES:,} lines. Later lines are lost."


def _fields(values: dict[str, int]) -> str:
    return "".join(f" {name}={value if value < 2**16 else hex(value)}" for name, value in values.items())


def _describe(message: SwitchMessage) -> str:
    start = f"{message.t:.9f} {message.node}"
    if isinstance(message, LogLine):
        return log_text(message)
    if isinstance(message, DigestSent):
        return f"{start} digest {message.name}{_fields(message.fields)}"
    if isinstance(message, EntryIdle):
        return f"{start} idle {message.table} {message.entry.key_text}"
    assert isinstance(message, PacketIn)
    payload = message.payload
    shown = payload[:SHOWN_BYTES].hex() + ("..." if len(payload) > SHOWN_BYTES else "")
    return f"{start} packet-in{_fields(message.metadata)}, {len(payload)} bytes: {shown}"


class InsideCommands:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self._news: deque[SwitchMessage] = deque(maxlen=SHOWN)  # since the last prompt
        self._news_count = 0
        self._followed: set[str] = set()  # the switches whose log lines are news
        self._is_listening = self._cap_told = False

    def listen(self) -> None:
        if not self._is_listening:
            self._is_listening = True
            for inbox in (self.lab.p4_log, self.lab.digests, self.lab.idle_entries, self.lab.packets_in):
                inbox.subscribe(self._hear)

    def _hear(self, message: SwitchMessage) -> None:
        if not isinstance(message, LogLine) or message.node in self._followed:
            self._news.append(message)
            self._news_count += 1

    def show_news(self) -> None:
        with self.lab.engine.lock:
            news, skipped = list(self._news), self._news_count - len(self._news)
            self._news.clear()
            self._news_count = 0
        if skipped:
            say(f"({skipped:,} earlier lines are left out. `log N` and `messages N` show more.)", "dim")
        for message in news:
            say(_describe(message))
        if self.lab.messages.log_is_full and not self._cap_told:
            self._cap_told = True
            say(f"warning: {_LOG_IS_FULL}", "yellow")

    def _switches(self, words: tuple[str, ...]) -> set[str]:
        return {self.lab.fabric.switch(word).name for word in words} or set(self.lab.fabric.switches)

    def _show_last(self, messages: list[SwitchMessage], words: tuple[str, ...], nothing: str) -> None:
        count = SHOWN
        if words and words[-1].isdecimal():
            count, words = int(words[-1][:12]), words[:-1]
        switches = self._switches(words)
        chosen = [message for message in messages if message.node in switches]
        say("\n".join(map(_describe, chosen[max(len(chosen) - count, 0) :])) if chosen else nothing)

    def do_log(self, *words: str) -> None:
        """log [SWITCH...] [N] | log follow [SWITCH...] | log stop
        the last lines of the P4 program's log_msg; or show new ones before each prompt"""
        if words == ("stop",):
            self._followed = set()
        elif not self.lab.setup.program.log_formats():
            raise InputError(
                "this P4 program never calls log_msg. Start the lab with --p4 and one that does."
            )
        elif words[:1] == ("follow",):
            self._followed = self._switches(words[1:])
            self.listen()
            say("New lines will be shown before each prompt, until `log stop`.")
        else:
            self.lab.sleep(0)
            self._show_last(list(self.lab.p4_log), words, "Nothing has been logged there yet.")
            if self.lab.messages.log_is_full:
                say(f"warning: {_LOG_IS_FULL}", "yellow")

    def do_messages(self, *words: str) -> None:
        """messages [SWITCH...] [N]
        the last packet-ins, digests and idle entries that switches have sent"""
        lab = self.lab
        lab.sleep(0)
        messages = sorted([*lab.packets_in, *lab.digests, *lab.idle_entries], key=lambda message: message.t)
        self._show_last(messages, words, f"No digest, idle entry or packet for port {CPU_PORT} has come yet.")

    def do_registers(self, switch: str, name: str = "", index: str = "") -> None:
        """registers SWITCH [NAME [INDEX]]
        read one cell of a register, or all those that are not zero"""
        if index:
            say(str(self.lab.register_value(switch.lower(), name, number(index))))
            return
        registers = self.lab.registers(switch.lower(), name or None)
        cells = [(register, *cell) for register, each in registers.items() for cell in each.items()]
        if not cells:
            say(f"Every cell is zero, in {', '.join(registers)}." if registers else "It has no registers.")
            return
        rows = [
            [name, str(index), str(value), hex(value)] for name, index, value in cells[:MOST_REGISTER_ROWS]
        ]
        table(["register", ">index", ">value", ">in hex"], rows)
        if len(cells) > len(rows):
            say(f"...and {len(cells) - len(rows):,} more. Name a register and an index.")

    def do_entry(self, verb: str, switch: str, *words: str) -> None:
        """entry add|change|delete SWITCH TABLE KEY=VALUE... [ACTION NAME=VALUE...]
        write to a table; `priority N` and `idle TIME` may follow"""
        lab, verb, switch = self.lab, verb.lower(), switch.lower()
        writers = {"add": lab.add_entries, "change": lab.change_entries, "delete": lab.delete_entries}
        if verb not in writers or not words:
            raise UsageError
        entries = parse_entries(" ".join(words))
        if verb != "delete" and not entries[0].action:
            raise InputError("the entry needs an action after its keys, like: forward port=2")
        writers[verb](switch, *entries)
        say(f"{verb.capitalize().removesuffix('e')}ed the entry in {entries[0].table} of {switch}.")

    def do_packetout(self, switch: str, *words: str) -> None:
        """packetout SWITCH [FIELD=VALUE...] HEX
        send bytes into a switch's CPU port, behind its packet_out header"""
        rest = list(words)
        metadata = {name: number(value) for name, value in assignments(rest).items()}
        if not rest:
            raise UsageError
        try:
            payload = bytes.fromhex("".join(rest))
        except ValueError:
            raise InputError("give the packet last, as pairs of hexadecimal digits, like 02ff86dd.") from None
        self.lab.packet_out(switch.lower(), payload, **metadata)
        when = "" if self.lab.traits.real_time else " It moves when time does: try `sleep 1ms`."
        say(f"Sent {len(payload):,} bytes to {switch}.{when}")
