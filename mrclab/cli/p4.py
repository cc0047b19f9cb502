"""`mrclab compile` and `mrclab stf`."""

from pathlib import Path
from typing import Annotated

from rich.text import Text
from typer import Argument, Exit, Option

from mrclab.cli.options import CompilerOption
from mrclab.cli.output import bad, console, good, say
from mrclab.errors import InputError
from mrclab.fabric.program import Program

SourceArgument = Annotated[Path, Argument(metavar="PROG.p4", help="A P4-16 program for v1model.")]
DefineOption = Annotated[
    list[str] | None, Option("-D", metavar="NAME[=VALUE]", help="Define a macro. Can be repeated.")
]
IncludeOption = Annotated[
    list[Path] | None, Option("-I", metavar="DIR", help="Look for included files here too. Can be repeated.")
]
TRACE_COLUMN = 64


def print_warnings(program: Program) -> None:
    if program.warnings:
        console(stderr=True).print(program.warnings, style="yellow", soft_wrap=True)


def compile_program(
    source: SourceArgument,
    out: Annotated[Path, Option("--out", "-o", metavar="DIR", help="Where the two files go.")] = Path(),
    compiler: CompilerOption = None,
    defines: DefineOption = None,
    include_folders: IncludeOption = None,
) -> None:
    """Compile a P4 program to PROG.json, for BMv2, and PROG.p4info.txtpb."""
    from mrclab.compiler import build_program

    program = build_program(source, compiler, defines=defines or (), include_folders=include_folders or ())
    print_warnings(program)
    # What each file must contain, if one of that name may be replaced.
    outputs = {
        out / f"{source.stem}.json": (program.json_path, b'"header_types"'),
        out / f"{source.stem}.p4info.txtpb": (program.p4info_path, b"pkg_info"),
    }
    try:
        for target, (_, sign) in outputs.items():
            if target.exists() and sign not in target.read_bytes():
                raise InputError(
                    f"{target} is there already, and no compiler wrote it. Move it, or choose another -o."
                )
        out.mkdir(parents=True, exist_ok=True)
        for target, (built, _) in outputs.items():
            target.write_bytes(built.read_bytes())
    except OSError as error:
        raise InputError(
            f"cannot write to {error.filename or out}: {error.strerror}. Choose another folder with -o."
        ) from None
    say(f"Wrote {' and '.join(map(str, outputs))} (compiler {program.compiler}).")


def stf(
    source: Annotated[Path, Argument(metavar="PROG.p4", help="A P4 program, or its BMv2 JSON.")],
    test: Annotated[Path, Argument(metavar="TEST.stf", help="Table entries, packets, and what to expect.")],
    trace: Annotated[bool, Option("--trace", help="Explain what happens to each packet.")] = False,
    compiler: CompilerOption = None,
    defines: DefineOption = None,
    include_folders: IncludeOption = None,
) -> None:
    """Run a packet test with no network. Exits 0 on a pass, 1 on a wrong packet and 2 on a refusal."""
    from mrclab.compiler import build_program
    from mrclab.report.words import count
    from mrclab.stf.runner import run_script
    from mrclab.stf.script import read_script
    from mrclab.stf.trace import Tracer
    from mrclab.switch import Switch, load_pipeline

    commands = read_script(test)
    if not any(command.name in ("packet", "check_counter") for command in commands):
        say(f"warning: {test} sends no packet, so it tests only that the program loads.", "yellow")
    compiled = source
    if source.suffix.lower() != ".json":
        program = build_program(
            source, compiler, defines=defines or (), include_folders=include_folders or ()
        )
        print_warnings(program)
        compiled = program.json_path
    elif defines or include_folders:
        raise InputError(f"{source} is compiled already, so -D and -I can do nothing. Give the .p4 file.")
    try:
        pipeline = compiled.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"{compiled}: cannot read it: {error.strerror}. Check the path.") from None
    if trace:
        tracer = Tracer(pipeline, source, _print_step)
        verdict = run_script(tracer.switch, commands, tracer.send)
    else:
        verdict = run_script(Switch(load_pipeline(pipeline, str(source))), commands)
    for problem in verdict.problems:
        say(problem)
    totals = f"{count(verdict.sent, 'packet')} in, {verdict.received:,} out"
    say(
        bad(f"FAILED: {totals}, {count(len(verdict.problems), 'problem')}.")
        if verdict.problems
        else good(f"Passed: {totals}.")
    )
    raise Exit(1 if verdict.problems else 0)


def _print_step(text: str, place: str) -> None:
    style = "" if text.startswith(" ") else "bold"
    say(Text.assemble((text.ljust(TRACE_COLUMN) if place else text, style), (place and f"  {place}", "dim")))
