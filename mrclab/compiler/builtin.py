"""The built-in compiler: P4-16 for v1model, to BMv2 JSON and P4Info. It knows nothing of MRC."""

import json
from pathlib import Path

from mrclab.compiler.check.annotations import ignored_annotations
from mrclab.compiler.check.declarations import check
from mrclab.compiler.emit.bmv2 import bmv2_json
from mrclab.compiler.emit.p4info import p4info_text
from mrclab.compiler.lower.v1model import lower
from mrclab.compiler.output import Output
from mrclab.compiler.parse.parser import parse
from mrclab.compiler.parse.tokens import tokenize
from mrclab.compiler.places import Place
from mrclab.compiler.preprocess import preprocess
from mrclab.compiler.sources import NO_OPTIONS, Preprocessing


def compile_builtin(source: Path, options: Preprocessing = NO_OPTIONS) -> Output:
    source = source.resolve()
    start = Place(source, 1, 0, 1, "")
    try:
        tokens = tokenize(preprocess(source, options))
        checked = check(parse(tokens), start)
        program = lower(checked)
        pipeline = json.dumps(bmv2_json(program, source), indent=1) + "\n"
    except RecursionError:
        raise start.unsupported(
            "a program that is nested this deeply, or a function that calls itself"
        ) from None
    return Output(
        pipeline,
        p4info_text(program),
        "\n".join([*ignored_annotations(tokens), *checked.warnings, *program.warnings]),
    )
