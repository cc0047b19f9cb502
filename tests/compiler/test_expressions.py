"""Random expressions, against P4's arithmetic written out in Python."""

import operator
from random import Random

import pytest
from compiler.running import REST, run_on

from mrclab.compiler import build_program

WIDTHS = (1, 3, 8, 13, 32, 64, 71)
TYPES = [(width, signed) for width in WIDTHS for signed in (False, True) if width > 1 or not signed]
INPUTS = [
    (f"{'s' if signed else 'u'}{width}_{n}", (width, signed)) for width, signed in TYPES for n in (0, 1)
]
PADDING = -sum(width for _, (width, _) in INPUTS) % 8 + 8
RESULT_BITS, EXPRESSIONS, PACKETS = 72, 40, 20
WRAPPING = {"+": "add", "-": "sub", "*": "mul", "&": "and_", "|": "or_", "^": "xor"}
COMPARING = {"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}


def spelt(width, signed):
    return f"{'int' if signed else 'bit'}<{width}>"


def limits(width, signed):
    least = -(2 ** (width - 1)) if signed else 0
    return least, least + 2**width - 1


def wrapped(value, width, signed):
    least, _ = limits(width, signed)
    return (value - least) % 2**width + least


def draw(random, type_):
    least, most = limits(*type_)
    return random.choice([least, most, 0, 1, random.randint(least, most), random.randint(least, most)])


def condition(random, depth):
    if depth > 0 and random.random() < 0.4:
        (left, f), (right, g) = condition(random, depth - 1), condition(random, depth - 1)
        return random.choice(
            [
                (f"({left} && {right})", lambda v: f(v) and g(v)),
                (f"({left} || {right})", lambda v: f(v) or g(v)),
                (f"(!{left})", lambda v: not f(v)),
                (f"({left} == {right})", lambda v: f(v) == g(v)),
            ]
        )
    type_, (sign, name) = random.choice(TYPES), random.choice(list(COMPARING.items()))
    (left, f), (right, g) = expression(random, type_, depth - 1), expression(random, type_, depth - 1)
    return f"({left} {sign} {right})", lambda v: getattr(operator, name)(f(v), g(v))


def expression(random, type_, depth):
    """Its text, and the function that gives its value from the inputs."""
    text, exact = unwrapped(random, type_, depth)
    return f"({text})", lambda v: wrapped(exact(v), *type_)


def unwrapped(random, type_, depth):
    width, signed = type_
    cast = f"({spelt(*type_)})"
    if depth <= 0:
        if random.random() < 0.3:
            value = draw(random, type_)
            return f"{cast} {width}w{value % 2**width}", lambda v: value
        name = random.choice([name for name, each in INPUTS if each == type_])
        return f"hdr.given.{name}", lambda v: v[name]

    def operand(of=type_):
        return expression(random, of, depth - random.randint(1, 2))

    (left, f), (right, g) = operand(), operand()
    least, most = limits(*type_)
    match random.choice(
        ["wrap", "wrap", "clamp", "unary", "shift", "cast", "slice", "join", "choose", "divide"]
    ):
        case "clamp":
            sign = random.choice("+-")
            exact = getattr(operator, WRAPPING[sign])
            return f"{left} |{sign}| {right}", lambda v: min(max(exact(f(v), g(v)), least), most)
        case "unary":
            return random.choice([(f"~{left}", lambda v: ~f(v)), (f"-{left}", lambda v: -f(v))])
        case "shift":
            fixed = random.randint(0, width + 1)
            by, h = random.choice([operand((3, False)), operand((8, False)), (fixed, lambda v: fixed)])
            return random.choice(
                [(f"{left} << {by}", lambda v: f(v) << h(v)), (f"{left} >> {by}", lambda v: f(v) >> h(v))]
            )
        case "cast":
            inner, h = operand(
                random.choice([each for each in TYPES if each[0] == width or each[1] == signed])
            )
            return f"{cast} {inner}", h
        case "slice":
            whole = random.choice([each for each in TYPES if each[0] >= width])
            (inner, h), low = operand(whole), random.randint(0, whole[0] - width)
            return f"{cast} {inner}[{low + width - 1}:{low}]", lambda v: h(v) >> low
        case "join":
            tail = random.choice(TYPES)
            inner, h = operand(tail)
            return (
                f"{cast} (({left} ++ {inner}) >> 2)",
                lambda v: (f(v) << tail[0] | h(v) % 2 ** tail[0]) >> 2,
            )
        case "choose":
            test, h = condition(random, depth - 1)
            return f"{test} ? {left} : {right}", lambda v: f(v) if h(v) else g(v)
        case "divide" if not signed:
            by = 2 ** random.randrange(width)
            return random.choice(
                [(f"{left} / {by}", lambda v: f(v) // by), (f"{left} % {by}", lambda v: f(v) % by)]
            )
    sign, name = random.choice(list(WRAPPING.items()))
    return f"{left} {sign} {right}", lambda v: getattr(operator, name)(f(v), g(v))


def write_case(folder, seed):
    """Half of the expressions are worked out in the parser, where BMv2 has other rules."""
    random = Random(seed)
    types = [random.choice(TYPES) for _ in range(EXPRESSIONS)]
    drawn = [expression(random, type_, 3) for type_ in types]
    steps = [
        f"hdr.found.r{n} = (bit<{RESULT_BITS}>) ({spelt(RESULT_BITS, signed)}) {text};"
        for n, ((_, signed), (text, _)) in enumerate(zip(types, drawn, strict=True))
    ]
    early, late = "\n".join(steps[::2]), "\n".join(steps[1::2])
    (folder / "random.p4").write_text(f"""#include <v1model.p4>
header given_t {{ {" ".join(f"{spelt(*type_)} {name};" for name, type_ in INPUTS)} bit<{PADDING}> padding; }}
header found_t {{ {" ".join(f"bit<{RESULT_BITS}> r{n};" for n in range(EXPRESSIONS))} }}
struct headers_t {{ given_t given; found_t found; }}
struct meta_t {{ }}
parser Read(packet_in packet, out headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {{
    state start {{ packet.extract(hdr.given); hdr.found.setValid(); {early} transition accept; }}
}}
control In(inout headers_t hdr, inout meta_t meta, inout standard_metadata_t std) {{
    apply {{ {late} hdr.given.setInvalid(); }}
}}
{REST}""")
    lines = []
    for _ in range(PACKETS):
        values = {name: draw(random, type_) for name, type_ in INPUTS}
        bits = "".join(f"{values[name] % 2**width:0{width}b}" for name, (width, _) in INPUTS) + "0" * PADDING
        results = (f"{value(values) % 2**RESULT_BITS:0{RESULT_BITS // 4}x}" for _, value in drawn)
        lines += [f"packet 0 {int(bits, 2):0{len(bits) // 4}x}", f"expect 0 {' '.join(results)} $"]
    (folder / "random.stf").write_text("\n".join(lines))
    return folder / "random.p4", folder / "random.stf"


@pytest.mark.parametrize("seed", range(6))
def test_random_expressions(seed, switch, tmp_path):
    source, test = write_case(tmp_path, seed)
    verdict = run_on(switch, build_program(source, "builtin"), test)
    assert (verdict.problems, verdict.received) == ([], PACKETS)
