"""The built-in compiler: P4-16 for v1model, to BMv2 JSON and P4Info. It knows nothing of MRC."""

import json
from pathlib import Path

from mrclab.compiler.check.declarations import check
from mrclab.compiler.emit.bmv2 import bmv2_json
from mrclab.compiler.emit.p4info import p4info_text
from mrclab.compiler.lower.v1model import lower
from mrclab.compiler.output import Output
from mrclab.compiler.parse.parser import parse
from mrclab.compiler.parse.tokens import tokenize
from mrclab.compiler.places import Place
from mrclab.compiler.preprocess import preprocess


def compile_builtin(source: Path) -> Output:
    source = source.resolve()
    start = Place(source, 1, 0, 1, "")
    try:
        checked = check(parse(tokenize(preprocess(source))), start)
        program = lower(checked)
        pipeline = json.dumps(bmv2_json(program, source), indent=1) + "\n"
    except RecursionError:
        raise start.unsupported(
            "a program that is nested this deeply, or a function that calls itself"
        ) from None
    return Output(pipeline, p4info_text(program), "\n".join(checked.warnings))
