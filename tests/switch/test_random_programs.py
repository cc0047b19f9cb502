"""The optimiser against a plain interpreter, on random programs and packets."""

import operator
import random
from collections import defaultdict

import pytest
from switch.programs import DROP, Program, assign, call, extract, op, typed, when

from mrclab.switch.generator import propagate

ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
}
COMPARISONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def wrapped(number, width):
    """A negative width is signed."""
    number &= (1 << abs(width)) - 1
    return number - (1 << -width) if width < 0 and number >> -width - 1 else number


OPERATORS = {
    **ARITHMETIC,
    **COMPARISONS,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "and": lambda a, b: a and b,
    "or": lambda a, b: a or b,
    "not": lambda _, b: not b,
    "~": lambda _, b: ~b,
    "b2d": lambda _, b: int(b),
    "d2b": lambda _, b: b != 0,
    "two_comp_mod": lambda a, width: wrapped(a, -width),
    "usat_cast": lambda a, width: min(max(a, 0), 2**width - 1),
    "sat_cast": lambda a, width: min(max(a, -(2 ** (width - 1))), 2 ** (width - 1) - 1),
}


class Author:
    def __init__(self, seed):
        self.random = random.Random(seed)
        shared = self.fields()
        self.headers = {"a": {"kind": 8} | self.fields(), "b": shared, "c": shared, "d": self.fields()}
        self.widths = {f"{h}.{f}": w for h, fields in self.headers.items() for f, w in fields.items()}
        self.meta = self.fields()
        self.widths |= {f"meta.{name}": width for name, width in self.meta.items()}

    def fields(self):
        widths = self.random.choices([1, 2, 4, 6, 8, 8, 12, 16, 20, 32, 48, 64, 72, 128, -5, -8, -32], k=3)
        widths.append(-sum(map(abs, widths)) % 8 or 8)
        return {f"f{i}": width for i, width in enumerate(widths)}

    def field(self):
        return self.random.choice(list(self.widths))

    def number(self, depth=3):
        pick = self.random.choice
        width = pick([1, 3, 4, 8, 9, 16, 24, 32, 64, 80])
        if depth == 0 or self.random.random() < 0.15:
            return (
                self.field()
                if self.random.random() < 0.7
                else pick([0, 1, 2, -1, -7, 2**width - 1, 2**width])
            )
        left = self.number(depth - 1)
        return pick(
            [
                lambda: op(pick(list(ARITHMETIC)), left, self.number(depth - 1)),
                lambda: op("&", left, (2**width - 1) << pick([0, 0, 4, 16])),
                lambda: op(pick(["<<", ">>"]), left, pick([width, op("&", self.field(), 7)])),
                lambda: op("|", op("<<", left, width), op("&", self.number(depth - 1), 2**width - 1)),
                lambda: op(pick(["two_comp_mod", "sat_cast", "usat_cast"]), left, width),
                lambda: op("?", left, self.number(depth - 1), cond=self.test(depth - 1)),
                lambda: pick([op("~", left), op("b2d", self.test(depth - 1))]),
            ]
        )()

    def test(self, depth=2):
        pick = self.random.choice
        if depth and self.random.random() < 0.4:
            return op(pick(["and", "or"]), self.test(depth - 1), op("not", self.test(depth - 1)))
        few = op("&", self.field(), 3)
        return pick(
            [
                op(pick(list(COMPARISONS)), self.number(depth), self.number(depth)),
                op("or", op("==", few, pick(range(5))), op("==", few, pick(range(5)))),
                op(pick(["==", "!="]), self.field(), pick([0, 1])),
                op("d2b", pick(list(self.headers)) + ".$valid$"),
            ]
        )

    def steps(self, depth=2):
        steps = []
        for _ in range(self.random.randrange(6)):
            header = typed("header", self.random.choice(list(self.headers)))
            options = {
                10: assign(self.field(), self.number(self.random.randrange(4))),
                6: when(self.test(), self.steps(depth - 1), self.steps(depth - 1)) if depth else None,
                2: call(self.random.choice(["add_header", "remove_header"]), header),
                1: call("assign_header", *(typed("header", name) for name in self.random.sample("bc", 2))),
                0.5: self.random.choice([DROP, call("exit"), call("truncate", self.random.randrange(60))]),
            }
            steps += filter(None, self.random.choices(list(options.values()), list(options)))
        return steps

    def program(self):
        program = Program(meta=self.meta, **self.headers)
        program.state("start", [extract("a")], ["a.kind"], [(0, 3, None), (1, 3, "b"), (2, 3, "c")], "d")
        program.state("b", [extract("b")], default="c")
        program.state("c", [extract("c")], default="d")
        program.state("d", [extract("d")])
        program.ingress = self.steps() + self.steps()
        program.egress = [*self.steps(1), assign("a.kind", "std.packet_length")]
        return program


class Interpreter:
    def __init__(self, author, frame):
        self.headers = author.headers
        self.widths = author.widths
        self.values = defaultdict(int)
        self.length = len(frame)
        self.payload = frame
        self.limit = None
        self.dropped = False
        if self.extract("a"):
            all(self.extract(name) for name in ["", "bcd", "cd", "d"][self.values["a.kind"] & 3])

    def size(self, header):
        return sum(map(abs, self.headers[header].values())) // 8

    def extract(self, header):
        if len(self.payload) < (size := self.size(header)):
            return False
        number, self.payload = int.from_bytes(self.payload[:size]), self.payload[size:]
        for name, width in reversed(self.headers[header].items()):
            self.values[f"{header}.{name}"] = wrapped(number, width)
            number >>= abs(width)
        self.values[f"{header}.$valid$"] = 1
        return True

    def evaluate(self, node):
        if node is None:
            return None
        body = node["value"]
        if node["type"] != "expression":
            return int(body, 16) if node["type"] == "hexstr" else self.values[".".join(body)]
        if "op" not in body:
            return self.evaluate(body)
        left, right = self.evaluate(body["left"]), self.evaluate(body["right"])
        if body["op"] == "?":
            return left if self.evaluate(body["cond"]) else right
        return OPERATORS[body["op"]](left, right)

    def run(self, steps):
        """False once the control has exited."""
        return all(
            self.run(step["then"] if self.evaluate(step["test"]) else step["otherwise"])
            if "test" in step
            else self.call(step["op"], *step["parameters"])
            for step in steps
        )

    def call(self, name, first=None, second=None):
        values, header = self.values, first and first["value"]
        if name == "assign":
            target = ".".join(first["value"])
            values[target] = wrapped(self.evaluate(second), self.widths[target])
        elif name == "add_header" and not values[f"{header}.$valid$"]:
            values |= {f"{header}.{field}": 0 for field in self.headers[header]} | {f"{header}.$valid$": 1}
            self.length += self.size(header)
        elif name == "remove_header" and values[f"{header}.$valid$"]:
            values[f"{header}.$valid$"] = 0
            self.length -= self.size(header)
        elif name == "assign_header":
            source = second["value"]
            for field in ["$valid$", *(self.headers[header] if values[f"{source}.$valid$"] else ())]:
                values[f"{header}.{field}"] = values[f"{source}.{field}"]
        elif name == "truncate":
            self.limit = min(self.evaluate(first), 1000 if self.limit is None else self.limit)
        self.dropped |= name == "mark_to_drop"
        return name != "exit"

    def output(self, program):
        self.run(program.ingress)
        self.values["standard_metadata.packet_length"] = self.length
        self.run(program.egress)
        frame = b""
        for header, fields in self.headers.items():
            number = 0
            for name, width in fields.items():
                number = number << abs(width) | wrapped(self.values[f"{header}.{name}"], abs(width))
            frame += number.to_bytes(self.size(header)) * self.values[f"{header}.$valid$"]
        return [] if self.dropped else [(0, 0, (frame + self.payload)[: self.limit])]


def check(seed):
    author = Author(seed)
    program = author.program()
    switch = program.switch()
    for _ in range(25):
        size = author.random.choice([200, 200, author.random.randrange(120)])
        alphabet = author.random.choice([range(256), [0, 0, 0, 1, 255]])
        frame = bytes(author.random.choices(alphabet, k=size))
        assert list(switch.process(frame, 0, 0)) == Interpreter(author, frame).output(program)


@pytest.mark.parametrize("seed", range(80))
def test_generated_code_agrees_with_an_interpreter(seed, monkeypatch):
    # Small budgets make the optimiser merge paths, as it must in large programs.
    monkeypatch.setattr(propagate, "COPY_BUDGET", [0, 600, 1500, 3000][seed % 4])
    check(seed)
