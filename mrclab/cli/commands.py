"""The lab's own commands at the prompt. Each docstring is its help: usage, then what it does."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from mrclab.cli import views
from mrclab.cli.output import say
from mrclab.cli.relay import Relay
from mrclab.cli.summary import describe_flow, describe_job, describe_program, print_health, print_validity
from mrclab.errors import InputError, suggest
from mrclab.fabric.health import check_frames
from mrclab.faults.entry import key_for_node, kinds_called
from mrclab.inputs.units import exact_time, format_time, parse_size, parse_time
from mrclab.runs.fault import Fault
from mrclab.runs.flow import Flow
from mrclab.runs.job import Job
from mrclab.runs.lab import Lab, Task
from mrclab.runs.program import ProgramRun


def round_trips(lab: Lab, count: int) -> str:
    """A round figure near that many base RTTs, as one would type it."""
    return exact_time(float(f"{count * lab.fabric.base_rtt_s:.1g}"))


RELAY_EVERY_S = 0.1


class UsageError(InputError):
    """The words do not fit the command. The prompt answers with its usage."""


def _amount(text: str) -> dict[str, str]:
    for key, parse in (("size", parse_size), ("duration", parse_time)):
        try:
            parse(text)
        except InputError:
            continue
        return {key: text}
    raise InputError(f"'{text}' is neither a size, like 16MiB, nor a time, like 30s.")


def _take(words: list[str], keyword: str) -> str | None:
    """Remove `keyword VALUE` from the words, and return the value."""
    if keyword not in words[:-1]:
        return None
    index = words.index(keyword)
    return [words.pop(index), words.pop(index)][1]


def _take_amount(words: list[str]) -> str:
    """Remove the rate or the fraction: the first number that does not belong to a keyword."""
    for index, word in enumerate(words):
        if index and word[0] in "0123456789.-" and words[index - 1] not in ("for", "plane"):
            return words.pop(index)
    raise UsageError


def _describe(task: Task) -> str:
    if isinstance(task, ProgramRun):
        return describe_program(task.wait())
    return describe_job(task.wait()) if isinstance(task, Job) else describe_flow(task.wait())


class Commands:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.background = False  # whether the current line ended in &
        self.directed = False  # whether it joined its nodes by an arrow
        self._unreported: list[Task] = []
        self._relays: list[Relay] = []
        self._validity_told = False

    def report_finished(self) -> None:
        self.lab.sleep(0)  # raises whatever went wrong in the background
        finished = [flow for flow in self._unreported if flow.done]
        self._show_output()
        for flow in finished:
            self._unreported.remove(flow)
            say(f"[{flow.name}] {_describe(flow)}")
        if finished and not self._validity_told and (problem := self.lab.engine.fidelity().problem):
            self._validity_told = True
            print_validity(problem)

    # Traffic

    def _start(self, amount: str, **entry: Any) -> None:
        self._follow(self.lab.traffic(**entry, **_amount(amount)))

    def _follow(self, flows: Sequence[Task]) -> None:
        self._unreported += flows
        if self.background:
            say(f"[{flows[0].group}] started. `paths`, `flows`, `wait` and `stop` follow it.")
            return
        try:
            for flow in flows:
                flow.wait()
        except KeyboardInterrupt:
            for flow in flows:
                flow.stop()
            raise

    def do_write(self, source: str, target: str, amount: str = "1MiB") -> None:
        """write FROM TO [SIZE|TIME] [&]
        RDMA Write of test data; & runs it in the background"""
        self._start(amount, pattern="write", from_=source, to=target)

    def do_incast(self, target: str, amount: str = "1MiB") -> None:
        """incast TO [SIZE|TIME] [&]
        every other host writes to one"""
        self._start(amount, pattern="incast", to=target)

    def do_permutation(self, amount: str = "1MiB") -> None:
        """permutation [SIZE|TIME] [&]
        every host writes to a different one"""
        self._start(amount, pattern="permutation")

    def do_allreduce(self, size: str = "1MiB", steps: str = "1") -> None:
        """allreduce [SIZE [STEPS]] [&]
        a ring all-reduce over every host, with its sums checked"""
        self._follow([self.lab.job(pattern="allreduce", size=size, steps=steps)])

    def do_launch(self, hosts: str, command: str) -> None:
        """launch HOSTS COMMAND [&]
        run a real program on hosts, like h1,h3 or all"""
        program = self.lab.launch(command, hosts)
        self._relays.append(Relay(program))
        if self.background:
            self._follow([program])
            return
        self._unreported.append(program)
        try:
            self._wait(lambda: program.done)
        except KeyboardInterrupt:
            program.stop()
            raise

    def _wait(self, done: Callable[[], bool]) -> None:
        """Meanwhile, show what programs print."""
        lab, start_s = self.lab, self.lab.now
        while not done():
            step_s = (
                RELAY_EVERY_S if lab.traits.real_time else max(lab.now - start_s, lab.fabric.base_rtt_s) / 16
            )
            lab.session.wait(done, lab.now + step_s)
            self._show_output()

    def _show_output(self) -> None:
        for relay in self._relays:
            relay.show()
        self._relays = [relay for relay in self._relays if not relay.is_over]

    def do_flows(self) -> None:
        """flows
        list the traffic, running and ended"""
        views.show_flows(self.lab)

    def do_wait(self) -> None:
        """wait
        wait for the background traffic to end"""
        self._wait(lambda: all(program.done for program in self.lab.programs.values()))
        self.lab.wait()

    def do_stop(self, name: str = "", target: str = "") -> None:
        """stop [FLOW|FROM TO]
        stop one flow, those between two hosts, or all"""
        flows = [task for task in self.lab.tasks if not task.done]
        if target:
            pair = self.lab.fabric.host(name).name, self.lab.fabric.host(target).name
            flows = [flow for flow in flows if isinstance(flow, Flow) and (flow.source, flow.target) == pair]
            if not flows:
                raise InputError(f"no write from {name} to {target} is running. `flows` lists them.")
        elif name not in ("", "all"):
            # A job's flows end only with the job.
            job = self.lab.flows[name].group if name in self.lab.flows else None
            flows = [
                f for f in flows if name in (f.name, f.group) or (not isinstance(f, Flow) and f.name == job)
            ]
            if not flows:
                raise InputError(f"no flow called '{name}' is running. `flows` lists them.")
        for flow in flows:
            flow.stop()

    def do_sleep(self, time: str) -> None:
        """sleep TIME
        let time pass, like 2s or 50us"""
        self.lab.sleep(time)

    def do_advance(self, time: str) -> None:
        """advance TIME
        let time pass, and say what time it is: virtual time moves only when asked"""
        self.lab.sleep(time)
        say(f"The time is {format_time(self.lab.now)}.")

    # Faults

    def _inject(self, words: list[str], **entry: Any) -> None:
        takes_path = any("path" in kind.targets for kind in kinds_called(entry["do"]))
        # A path is printed with arrows, and a denial always holds both ways.
        one_way = "one-way" in words or (self.directed and entry["do"] != "deny")
        entry |= {"for_": _take(words, "for"), "one_way": one_way or None}
        words = [word for word in words if word not in ("one-way", "host", "switch")]
        if plane := _take(words, "plane"):
            entry["plane"] = plane
        elif len(words) == 2 or words in (["all"], ["uplinks"], ["hosts"]):
            entry["link"] = words
        elif len(words) == 1 and (key := key_for_node(entry["do"], words[0], self.lab.fabric)):
            entry[key] = words[0]
        elif words and takes_path:
            entry["path"] = words
        else:
            raise UsageError
        self._announce(self.lab.fault(**entry))

    def _rtts(self, count: int) -> str:
        return round_trips(self.lab, count)

    @staticmethod
    def _announce(fault: Fault) -> None:
        spec = fault.spec
        until = f"for {format_time(spec.duration)}" if spec.duration else "until `repair`"
        say(f"[{fault.name}] {spec.target}: {spec.do} {until}.")

    def do_fail(self, *words: str) -> None:
        """fail A B|NODE|plane N [one-way] [for TIME]
        cut a link, stop a switch or a whole plane, or unplug a host"""
        self._inject(list(words), do="down")

    def do_flap(self, *words: str) -> None:
        """flap A B [every TIME] [for TIME]
        take a link down and up, again and again"""
        rest = list(words)
        period = _take(rest, "every") or self._rtts(70)
        self._inject(rest, do="flap", period=period)

    def do_loss(self, *words: str) -> None:
        """loss A B|all FRACTION [one-way] [for TIME]
        make a link lose a share of its packets, like 5%"""
        rest = list(words)
        fraction = _take_amount(rest)
        self._inject(rest, do="loss", fraction=fraction)

    def do_slow(self, *words: str) -> None:
        """slow A B|all RATE [one-way] [for TIME]
        make a link slower, like 2Mbps"""
        rest = list(words)
        rate = _take_amount(rest)
        self._inject(rest, do="slow", rate=rate)

    def do_reboot(self, switch: str, *words: str) -> None:
        """reboot SWITCH [for TIME]
        turn a switch off; it is programmed once more as it boots"""
        if words and words[0] != "for":
            raise UsageError
        self._inject([switch, *(words or ("for", self._rtts(70)))], do="reboot")

    def do_storm(self, *words: str) -> None:
        """storm [every TIME] [for TIME]
        flap random uplinks"""
        rest = list(words)
        period = _take(rest, "every") or self._rtts(35)
        self._inject(["uplinks", *(word for word in rest if word != "uplinks")], do="storm", period=period)

    def do_deny(self, *words: str) -> None:
        """deny SWITCH|A B|A B C [for TIME]
        as an operator, forbid the paths through a switch, link or path"""
        self._inject(list(words), do="deny")

    def do_repair(self, *words: str) -> None:
        """repair [A B|NODE|plane N|FAULT]
        end the faults there, or all of them"""
        repaired = [fault for fault in self._faults_at(words) if fault.state != "repaired"]
        for fault in repaired:
            fault.repair()
            say(f"[{fault.name}] {fault.spec.target}: repaired.")
        if not repaired:
            say("Nothing there needs repair. `faults` lists the faults.")

    def _faults_at(self, words: tuple[str, ...]) -> list[Fault]:
        fabric, faults = self.lab.fabric, list(self.lab.faults.values())
        if words in ((), ("all",)):
            return faults
        if len(words) == 1 and words[0] in self.lab.faults:
            return [self.lab.faults[words[0]]]
        if words[0] == "plane":
            return [fault for fault in faults if fault.spec.target == " ".join(words)]
        if len(words) == 1 and words[0] not in ("uplinks", *fabric.hosts):
            fabric.switch(words[0])
        for hop in pairwise(words):
            fabric.wire(*hop)
        if self.directed:
            faults = [fault for fault in faults if not fault.spec.is_one_way or fault.spec.nodes == words]
        return [fault for fault in faults if set(fault.spec.nodes) == set(words)]

    def do_link(self, a: str, b: str, state: str) -> None:
        """link A B down|up
        Mininet's words for fail and repair, of a link"""
        if state not in ("down", "up"):
            raise UsageError
        (self.do_fail if state == "down" else self.do_repair)(a, b)

    def do_switch(self, switch: str, state: str) -> None:
        """switch SWITCH stop|start
        Mininet's words for fail and repair, of a switch"""
        if state not in ("stop", "start"):
            raise UsageError
        (self.do_fail if state == "stop" else self.do_repair)(switch)

    def do_faults(self) -> None:
        """faults
        list the faults, and what each did"""
        views.show_faults(self.lab)

    # Looking

    def do_links(self, *nodes: str) -> None:
        """links [NODE|A B]
        list the links, with their rates and the faults on them"""
        fabric = self.lab.fabric
        if len(nodes) > 2:
            raise UsageError
        if len(nodes) == 2:
            fabric.wire(*nodes)
        elif nodes and nodes[0] not in fabric.wires:
            raise InputError(f"there is no node '{nodes[0]}'. {suggest(nodes[0], fabric.wires)}")
        views.show_links(self.lab, [link for link in fabric.links if {*nodes} <= {link.node, link.peer}])

    def do_paths(self, *hosts: str) -> None:
        """paths [FROM TO|FLOW]
        list the paths between two hosts, with their states"""
        if len(hosts) == 1 and (named := self.lab.flows.get(hosts[0])):
            views.show_paths(self.lab.fabric, named.source, named.target, named)
            return
        if len(hosts) not in (0, 2) or len(set(hosts)) != len(hosts):
            raise UsageError
        fabric = self.lab.fabric
        names = [fabric.host(host).name for host in hosts]
        flows = [f for f in self.lab.flows.values() if not names or [f.source, f.target] == names]
        flow = max(reversed(flows), key=lambda flow: not flow.done, default=None)
        source, target = (flow.source, flow.target) if flow else names or ("h1", list(fabric.hosts)[-1])
        views.show_paths(fabric, source, target, flow)

    def do_health(self, frames: str | None = None) -> None:
        """health [FRAMES]
        have the hosts probe every switch, and name what is broken from that alone"""
        count = None if frames is None else check_frames(int(frames) if frames.isdecimal() else frames)
        print_health(self.lab.health(frames=count).wait())

    def do_tables(self, switch: str) -> None:
        """tables SWITCH
        read a switch's tables"""
        views.show_tables(self.lab, switch)

    def do_counters(self, *nodes: str) -> None:
        """counters [NODE...]
        packets forwarded, marked, trimmed and dropped, per port"""
        views.show_counters(
            self.lab, list(nodes) or [*self.lab.fabric.switches, *self.lab.fabric.agent_hosts]
        )

    def do_p4rt(self, switch: str) -> None:
        """p4rt SWITCH
        open p4runtime-shell on a switch"""
        if not self.lab.is_on(switch):
            raise InputError(f"{switch} is rebooting. Try again when `faults` shows it repaired.")
        self.lab.engine.p4runtime_shell(switch)
