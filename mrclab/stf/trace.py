"""Explaining what a program does to each packet.

The switch has no tracing of its own, which would slow it. Instead the compiled program, from either compiler,
gets a `log_msg` at each step, and the log is read back.
"""

import json
import logging
import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

from mrclab.errors import InputError
from mrclab.inputs.document import read_text
from mrclab.stf.script import Command
from mrclab.switch import Switch, load_pipeline
from mrclab.switch.replication import Output
from mrclab.switch.schema import Key, Row
from mrclab.switch.switch import State

Json = dict[str, Any]
Tell = Callable[[str, str], None]  # what happened, and the place in the source

_MARK = "\0trace "
# Which parameter each primitive writes.
_WRITES = {"execute_meter": 2} | dict.fromkeys(
    ("assign", "set", "register_read", "modify_field_rng_uniform", "modify_field_with_hash_based_offset"), 0
)
_SAYINGS = {
    "extract": "extract {}",
    "extract_VL": "extract {}",
    "add_header": "{} becomes valid",
    "remove_header": "{} becomes invalid",
    "assign_header": "{} = {}",
    "push": "push_front on {}",
    "pop": "pop_front on {}",
    "count": "count {}[{}]",
    "register_write": "{}[{}] = {}",
    "truncate": "truncate to {} bytes",
    "mark_to_drop": "mark to drop",
    "clone_ingress_pkt_to_egress": "clone to session {}",
    "clone_egress_pkt_to_egress": "clone to session {}",
    "generate_digest": "digest",
    "resubmit": "resubmit",
    "recirculate": "recirculate",
}
# The names of each compiler's own variables.
_OUR_TEMPORARY = re.compile(r"tmp\$.*")
_P4C_TEMPORARY = re.compile(
    r"((\w+_)?(tmp|retval|hasReturned|hasExited)|(switch_\d+_)?key|hsiVar)(_\d+)*(\..*)?"
)
# By standard_metadata.instance_type, in the egress.
_COPIES = {1: " (the clone)", 2: " (the clone)", 5: " (a multicast copy)"}
MAX_LINES = 1000  # for one packet


def _shown(value: int) -> str:
    return str(value) if -1024 < value < 1024 else hex(value)


def _name(operand: Json) -> str:
    value = operand["value"]
    if stack := re.search(r'"header_stack", "value": "([^"]*)"', json.dumps(value)):
        return f"a field in {stack[1]}"  # at an index that the packet decides
    return ".".join(value).removeprefix("scalars.") if isinstance(value, list) else str(value)


class Tracer(logging.Handler):
    def __init__(self, pipeline_json: str, source: Path, tell: Tell) -> None:
        super().__init__()
        self._folder, self._print = source.parent, tell
        self._told = 0  # lines about this packet
        self._was_parsed = False
        self._notes: list[Callable[..., None]] = []
        self._lines = cache(lambda name: read_text(self._folder / name).splitlines())
        self._hit: bool | None = None
        load_pipeline(pipeline_json, str(source))  # so that what follows meets only a sound program
        self._program = program = json.loads(pipeline_json)
        try:
            is_ours = program.get("__meta__", {}).get("compiler") == "mrclab"
            self._is_temporary = (_OUR_TEMPORARY if is_ours else _P4C_TEMPORARY).fullmatch
            self._errors = {number: name for name, number in program["errors"]}
            self._actions = {action["id"]: action for action in program["actions"]}
            self._instrument()
        except (LookupError, TypeError, ValueError, AttributeError):
            # The switch makes do without parts that both compilers always write.
            raise InputError(
                f"{source}: this is not JSON as a compiler writes it, so it cannot be traced. Leave out --trace."
            ) from None
        pipeline = load_pipeline(json.dumps(program), str(source))
        self.switch = Switch(pipeline, state=self._watched(State(pipeline, 0)))

    # While a packet runs

    def send(self, command: Command, frame: bytes, port: int, now: int) -> Sequence[Output]:
        self._told, self._was_parsed = 0, False
        self._print(f"packet of {len(frame)} bytes into port {port}", command.place)
        logger = logging.getLogger("mrclab.switch")
        level = logger.level
        logger.addHandler(self)
        logger.setLevel(logging.INFO)
        try:
            outputs = self.switch.process(frame, port, now)
        finally:
            logger.removeHandler(self)
            logger.setLevel(level)
        for out, _, sent in outputs:
            self._print(
                f"  out of port {out}: {sent[:64].hex()}{'...' * (len(sent) > 64)} ({len(sent)} bytes)", ""
            )
        if not outputs:
            self._print("  dropped", "")
        return outputs

    def _tell(self, text: str, place: str) -> None:
        self._told += 1
        if self._told <= MAX_LINES:
            self._print(text, place)
        elif self._told == MAX_LINES + 1:
            self._print("  The rest is left out. Does the packet go round a loop?", "")

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if message.startswith(_MARK):
            note, *values = (int(word, 0) for word in message.removeprefix(_MARK).split())
            self._notes[note](*values)
        else:
            self._tell(f"    log: {message}", "")

    def _watched(self, state: State) -> State:
        def look_up(lookup: Callable[[Key], Row | None], key: Key) -> Row | None:
            row = lookup(key)
            self._hit = row is not None
            return row

        state.lookups = {number: partial(look_up, lookup) for number, lookup in state.lookups.items()}
        return state

    # Before

    def _place(self, node: Json) -> str:
        try:
            info = node["source_info"]
            if not (self._folder / info["filename"]).is_file():
                return ""
            text = self._lines(info["filename"])[info["line"] - 1].strip()
        except (LookupError, TypeError, ValueError, OSError):
            return ""
        return f"{Path(info['filename']).as_posix()}:{info['line']}: {text}"

    def _log(self, note: Callable[..., None], *values: Json) -> Json:
        self._notes.append(note)
        template = {"type": "string", "value": f"{_MARK}{len(self._notes) - 1}{' {}' * len(values)}"}
        return {"op": "log_msg", "parameters": [template, {"type": "parameters_vector", "value": values}]}

    def _saying(self, text: str, place: str = "", *values: Json) -> Json:
        def say(*found: int) -> None:
            line = text
            for value in found:
                line = line.replace("{}", _shown(value), 1)
            self._tell(line, place)

        return self._log(say, *values)

    def _explained(self, step: Json) -> tuple[list[Json], list[Json]]:
        """What to log before a primitive or a parser's operation, and after."""
        name, operands, place = step["op"], step["parameters"], self._place(step)
        if name == "primitive":
            return self._explained({**step, **operands[0]})
        if name in _WRITES and (target := operands[_WRITES[name]])["type"] in ("field", "expression"):
            if self._is_temporary(field := _name(target)):
                return [], []
            old = [0]

            def changed(new: int) -> None:
                if new != old[0]:
                    self._tell(f"    {field}: {_shown(old[0])} -> {_shown(new)}", place)

            return [self._log(partial(old.__setitem__, 0), target)], [self._log(changed, target)]
        if name not in _SAYINGS:
            return [], []
        shown = operands[: _SAYINGS[name].count("{}")]
        is_number = [
            operand["type"] in ("field", "hexstr", "expression", "runtime_data") for operand in shown
        ]
        words = ["{}" if number else _name(operand) for operand, number in zip(shown, is_number, strict=True)]
        if "header" in name and (shown[0]["type"] != "header" or self._is_temporary(words[0])):
            return [], []
        values = [operand for operand, number in zip(shown, is_number, strict=True) if number]
        saying = [self._saying("    " + _SAYINGS[name].format(*words), place, *values)]
        return ([], saying) if name.startswith("extract") else (saying, [])

    def _instrument(self) -> None:
        parser = self._program["parsers"][0]
        for state in parser["parse_states"]:
            is_named = "." not in state["name"]  # the others are parts of a state that branches
            steps = [self._saying(f"  state {state['name']}", self._place(state))] if is_named else []
            for step in state["parser_ops"]:
                before, after = self._explained(step)
                steps += [*before, step, *after]
            state["parser_ops"] = [
                {"op": "primitive", "parameters": [s]} if s["op"] == "log_msg" else s for s in steps
            ]
        entry = {"op": "primitive", "parameters": [self._log(self._report_parsing)]}
        onward = {"type": "default", "value": None, "mask": None, "next_state": parser["init_state"]}
        parser["init_state"] = "trace$"
        parser["parse_states"].append({"name": "trace$", "parser_ops": [entry], "transitions": [onward]})
        for action in self._program["actions"]:
            action["primitives"] = self._traced_action(action["primitives"])
        for pipeline in self._program["pipelines"]:
            for table in list(pipeline["tables"]):
                self._announce_table(table)
            for condition in pipeline["conditionals"]:
                for side, word in (("true_next", "true"), ("false_next", "false")):
                    saying = self._saying(f"    if: {word}", self._place(condition))
                    if not self._is_hidden(condition):
                        condition[side] = self._insert(pipeline, [saying], condition[side])
            first = [self._entering(pipeline["name"])]
            pipeline["init_table"] = self._insert(pipeline, first, pipeline["init_table"])

    def _is_hidden(self, condition: Json) -> bool:
        """Whether it tests only a compiler's own flags, for `return` and `exit`."""
        fields = re.findall(
            r'"field", "value": \["([^"]*)", "([^"]*)"\]', json.dumps(condition["expression"])
        )
        return all(header == "scalars" and self._is_temporary(name) for header, name in fields)

    def _report_parsing(self) -> None:
        if self._was_parsed:
            self._tell("  back to the parser, for a clone or another pass", "")
        self._was_parsed = True

    def _entering(self, pipeline: str) -> Json:
        def ingress(error: int) -> None:
            if self._errors.get(error) != "NoError":
                self._tell(f"  the parser stopped with error.{self._errors.get(error, error)}", "")
            self._tell("  ingress", "")

        def egress(port: int, kind: int) -> None:
            self._tell(f"  egress to port {port}{_COPIES.get(kind, '')}", "")

        names = ["parser_error"] if pipeline == "ingress" else ["egress_port", "instance_type"]
        fields = ({"type": "field", "value": ["standard_metadata", name]} for name in names)
        return self._log(ingress if pipeline == "ingress" else egress, *fields)

    def _traced_action(self, primitives: list[Json], first: Sequence[Json] = ()) -> list[Json]:
        steps, moved = list(first), []
        for step in primitives:
            before, after = self._explained(step) if not first else ([], [])
            moved.append(len(steps))
            steps += [*before, step, *after]
        moved.append(len(steps))

        def retargeted(jump: Json) -> Json:
            *test, target = jump["parameters"]
            to = moved[min(int(target["value"], 16), len(primitives))]
            return {**jump, "parameters": [*test, {"type": "hexstr", "value": hex(to)}]}

        return [retargeted(step) if step["op"].startswith("_jump") else step for step in steps]

    def _announce_table(self, table: Json) -> None:
        """Each of its actions says, first, that it was chosen."""
        if not table["key"] and table["name"].startswith("tbl_"):
            return  # a compiler's wrapping round plain statements
        if re.fullmatch(r"switch_\d+_table", table["name"]):
            return  # how p4c writes a switch statement
        keys = [{"type": "field", "value": key["target"]} for key in table["key"]]
        names = [key.get("name") or _name(field) for key, field in zip(table["key"], keys, strict=True)]
        for action in (self._actions[number] for number in table["action_ids"]):
            labels = [*names, *(parameter["name"] for parameter in action["runtime_data"])]
            data = [{"type": "runtime_data", "value": at} for at in range(len(action["runtime_data"]))]
            note = partial(self._report_table, table, action["name"], labels)
            action["primitives"] = self._traced_action(action["primitives"], [self._log(note, *keys, *data)])

    def _report_table(self, table: Json, action: str, labels: list[str], *values: int) -> None:
        pairs = [f"{label}={_shown(value)}" for label, value in zip(labels, values, strict=True)]
        keys, data = ", ".join(pairs[: len(table["key"])]), ", ".join(pairs[len(table["key"]) :])
        outcome = "hit" if keys and self._hit else "miss"
        self._tell(
            f"    table {table['name']}({keys}): {outcome}, {action.rpartition('.')[2]}({data})",
            self._place(table),
        )

    def _insert(self, pipeline: Json, primitives: list[Json], then: str | None) -> str:
        """A new node, which runs these and goes on."""
        number = max(self._actions, default=0) + 1
        name = f"trace${number}"
        self._actions[number] = {"name": name, "id": number, "runtime_data": [], "primitives": primitives}
        self._program["actions"].append(self._actions[number])
        default: Json = {"action_id": number, "action_data": [], "action_entry_const": True}
        table = {
            "name": name,
            "type": "simple",
            "key": [],
            "max_size": 1,
            "action_ids": [number],
            "actions": [name],
        }
        pipeline["tables"].append(
            table | {"next_tables": {name: then}, "base_default_next": then, "default_entry": default}
        )
        return name
