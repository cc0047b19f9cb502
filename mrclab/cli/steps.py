"""A program's steps in several runs, side by side: what it recorded in each step, and how long that took."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from mrclab.cli.output import say, table
from mrclab.inputs.units import format_time
from mrclab.results.result import ProgramResult, Result

MOST_ROWS = 24  # besides those of faults and of the slowest steps
MOST_SERIES = 3

Column = tuple[str, list[str]]  # its heading, and a cell for each step


def print_steps(runs: Sequence[tuple[str, Result]]) -> None:
    """The runs have labels, and are of the same traffic and faults."""
    for name in dict.fromkeys(each.name for _, run in runs for each in run.programs if each.step_seconds):
        sides = [(label, each) for label, run in runs for each in run.programs if each.name == name]
        steps = max(len(program.step_seconds) for _, program in sides)
        faults = _faults_by_step(runs[0][1], name)
        columns = _value_columns(sides)
        columns += [(label, list(map(format_time, each.step_seconds))) for label, each in sides]
        shown = _steps_to_show(steps, faults, [program for _, program in sides])

        title = f"{name}: the time of each step{', with faults' if runs[0][1].faults else ''}"
        say(title if len(shown) == steps else f"{title} ({len(shown)} of {steps:,} are shown)")
        headings = [">step", *(f">{heading}" for heading, _ in columns), *(["fault"] if faults else [])]
        rows = []
        for step in shown:
            row = [f"{step:,}", *(cells[step - 1] if step <= len(cells) else "-" for _, cells in columns)]
            rows.append([*row, ", ".join(faults.get(step, ()))] if faults else row)
        table(headings, rows)
        say()


def _value_columns(sides: Sequence[tuple[str, ProgramResult]]) -> list[Column]:
    """Only of what was recorded once in each step. A series that is exactly the same in all runs is shown once."""
    names = dict.fromkeys(
        name
        for _, each in sides
        for name, values in each.values.items()
        if len(values) == len(each.step_seconds)
    )
    columns: list[Column] = []
    for name in list(names)[:MOST_SERIES]:
        series = [(f"{name} ({label})", program.values.get(name, [])) for label, program in sides]
        if all(values == series[0][1] for _, values in series):
            series = [(f"{name} ({'both' if len(sides) == 2 else 'all'})", series[0][1])]
        for heading, values in series:
            columns.append(
                (heading, ["not finite" if value is None else f"{value:#.4g}" for value in values])
            )
    return columns


def _faults_by_step(run: Result, program: str) -> dict[int, list[str]]:
    faults = defaultdict(list)
    for fault in run.faults:
        if "step" in fault.fault and fault.fault.get("job", program) == program:
            faults[fault.fault["step"]].append(f"{fault.target} {fault.do}")
    return faults


def _steps_to_show(steps: int, faults: Mapping[int, object], programs: Sequence[ProgramResult]) -> list[int]:
    if steps <= MOST_ROWS:
        return list(range(1, steps + 1))
    spread = {1 + (steps - 1) * row // (MOST_ROWS - 1) for row in range(MOST_ROWS)}
    slowest = {1 + each.step_seconds.index(max(each.step_seconds)) for each in programs if each.step_seconds}
    return sorted(spread | slowest | {step for step in faults if step <= steps})
