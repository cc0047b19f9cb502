"""Writes small BMv2 JSON programs and their P4Info, so that the switch is tested without a compiler."""

import json

from mrclab.switch import Switch, load_pipeline

STANDARD = {
    "ingress_port": 9,
    "egress_spec": 9,
    "egress_port": 9,
    "instance_type": 32,
    "packet_length": 32,
    "ingress_global_timestamp": 48,
    "mcast_grp": 16,
    "egress_rid": 16,
    "checksum_error": 1,
    "parser_error": 32,
    "priority": 3,
    "_padding": 1,
}
INTRINSIC = ("ingress_global_timestamp", "mcast_grp", "egress_rid", "priority")
ERRORS = ["NoError", "PacketTooShort", "NoMatch", "StackOutOfBounds", "HeaderTooShort", "ParserTimeout"]


def reference(name):
    header, member = name.rsplit(".", 1)
    return ["standard_metadata" if header == "std" else header, member]


def value(item):
    """A number, a 'header.field', or something that is JSON already."""
    if isinstance(item, int):
        return {"type": "hexstr", "value": hex(item)}
    return {"type": "field", "value": reference(item)} if isinstance(item, str) else item


def typed(kind, name):
    return {"type": kind, "value": name}


def op(name, left, right=None, **more):
    operands = {"left": None, "right": left} if right is None else {"left": left, "right": right}
    return typed("expression", {"op": name} | {key: value(item) for key, item in (operands | more).items()})


def call(name, *parameters):
    values = [value(parameter) for parameter in parameters]
    # As a parameter, an expression is wrapped twice.
    return {
        "op": name,
        "parameters": [typed("expression", v) if v["type"] == "expression" else v for v in values],
    }


def assign(target, source):
    return call("assign", target, source)


def extract(name, kind="regular"):
    return call("extract", typed(kind, name))


def when(test, then, otherwise=()):
    return {"test": value(test), "then": then, "otherwise": otherwise}


DROP = call("mark_to_drop", typed("header", "standard_metadata"))


class Program:
    """Each keyword is a header: {field: width}, where a negative width is signed. `meta` is metadata.

    The parser extracts the headers in order until `state` says otherwise. A control is a list of calls,
    of `when`s and of tables.
    """

    def __init__(self, **headers):
        self.ingress, self.egress, self.states, self.tables = [], [], [], {}
        self.profiles = []
        self.json = {
            "__meta__": {"version": [2, 23]},
            "errors": [[name, number] for number, name in enumerate(ERRORS)],
            "field_aliases": [[f"intrinsic_metadata.{n}", ["standard_metadata", n]] for n in INTRINSIC],
            "deparsers": [{"name": "deparser", "id": 0, "order": []}],
            "actions": [],
        }
        self.header("standard_metadata", STANDARD)
        for name, fields in headers.items():
            self.header(name, fields)

    def add(self, section, name, **members):
        items = self.json.setdefault(section, [])
        items.append({"name": name, "id": len(items), **members})
        return items[-1]["id"]

    def header(self, name, fields, type_name=None, **more):
        type_name = type_name or f"{name}_t"
        if all(known["name"] != type_name for known in self.json.get("header_types", [])):
            members = [[n, w] if w == "*" else [n, abs(w), w < 0] for n, w in fields.items()]
            self.add("header_types", type_name, fields=members, **more)
        is_metadata = name in ("meta", "standard_metadata")
        if not is_metadata:
            self.json["deparsers"][0]["order"].append(name)
        return self.add("headers", name, header_type=type_name, metadata=is_metadata)

    def stack(self, name, fields, size):
        ids = [self.header(f"{name}[{i}]", fields, f"{name}_t") for i in range(size)]
        self.add("header_stacks", name, header_type=f"{name}_t", size=size, header_ids=ids)

    def state(self, name, operations, key=(), cases=(), default=None):
        """Each case is (value, mask, next state)."""
        transitions = [
            {"type": "hexstr", "value": hex(wanted), "mask": mask and hex(mask), "next_state": following}
            for wanted, mask, following in cases
        ]
        transitions.append({"type": "default", "value": None, "mask": None, "next_state": default})
        self.states.append(
            {
                "name": name,
                "id": len(self.states),
                "parser_ops": operations,
                "transition_key": [value(part) for part in key],
                "transitions": transitions,
            }
        )

    def action(self, name, calls, **parameters):
        data = [{"name": n, "bitwidth": width} for n, width in parameters.items()]
        return name, self.add("actions", name, runtime_data=data, primitives=calls)

    def table(self, name, keys, actions, default=(), const_default=False, **more):
        """`keys` is {field: kind}. The last action is the default, and `default` its arguments."""
        kinds = set(keys.values())
        self.tables[name] = {
            "name": name,
            "type": "simple",
            "match_type": next(k for k in ("range", "ternary", "lpm", "exact") if k in kinds | {"exact"}),
            "max_size": 64,
            "with_counters": False,
            "key": [
                {"match_type": k, "name": f, "target": reference(f), "mask": None} for f, k in keys.items()
            ],
            "actions": [action for action, _ in actions],
            "action_ids": [number for _, number in actions],
            "default_entry": {
                "action_id": actions[-1][1],
                "action_data": [hex(argument) for argument in default],
                "action_const": const_default,
                "action_entry_const": const_default,
            },
        } | more
        if "action_profile" in more:
            del self.tables[name]["default_entry"]
        return self.tables[name]

    def profile(self, name, algorithm=None, fields=()):
        """An action profile, or with an algorithm a selector. Gives the options of a table that uses it."""
        selector = {"algo": algorithm, "input": [value(field) for field in fields]}
        node = {"name": name, "id": len(self.profiles), "max_size": 64}
        self.profiles.append(node | ({"selector": selector} if algorithm else {}))
        return {"type": "indirect_ws" if algorithm else "indirect", "action_profile": name}

    def digest(self, name, *fields):
        """The call that sends it."""
        lists = self.json.setdefault("learn_lists", [])
        lists.append({"name": name, "id": len(lists) + 1, "elements": [value(field) for field in fields]})
        return call("generate_digest", 0, len(lists))

    def _link(self, steps, following, control):
        for step in reversed(steps):
            name = f"{control['name']}_{len(self.json['actions'])}_{len(control['conditionals'])}"
            if "test" in step:
                node = {"name": name, "id": len(control["conditionals"]), "expression": step["test"]}
                control["conditionals"].append(node)
                node["true_next"] = self._link(step["then"], following, control)
                node["false_next"] = self._link(step["otherwise"], following, control)
            else:
                node = step if "key" in step else self.table(name, {}, [self.action(name, [step])], (), True)
                branches = {k: self._link(v, following, control) for k, v in node.pop("branches", {}).items()}
                every = {} if "__HIT__" in branches else dict.fromkeys(node["actions"], following)
                node |= {"id": list(self.tables).index(node["name"]), "base_default_next": following}
                control["tables"].append(node | {"next_tables": every | branches})
            following = node["name"]
        return following

    def document(self):
        if "pipelines" not in self.json:
            if not self.states:
                self.state("start", [extract(name) for name in self.json["deparsers"][0]["order"]])
            self.add("parsers", "parser", init_state="start", parse_states=self.states)
            for name, steps in ("ingress", self.ingress), ("egress", self.egress):
                self.add("pipelines", name, tables=[], conditionals=[], action_profiles=[])
                control = self.json["pipelines"][-1]
                control["init_table"] = self._link(steps, None, control)
            self.json["pipelines"][0]["action_profiles"] = self.profiles
        return self.json

    def text(self):
        return json.dumps(self.document())

    def switch(self, **options):
        return Switch(load_pipeline(self.text()), **options)


def frames(switch, frame, port=0, now=0):
    return [sent for _, _, sent in switch.process(frame, port, now)]
