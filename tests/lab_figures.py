"""`make lab-figures`: run the commands of the labs and the model answers, and rewrite the output that they show.

Each line shown is replaced by the printed line that is most like it, figures apart. Its `...` stay, and no line is
added. A command that fails, or a line that is no longer printed, is reported and left for a person.
"""

import os
import re
import sys
import tempfile
from difflib import SequenceMatcher
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from coursework import solve
from walkthrough import PROMPT, run_steps, stands_for

ROOT = Path(__file__).resolve().parent.parent
PAGES = [*sorted(ROOT.glob("labs/[0-9p]*/README.md")), ROOT / "docs/answers.md"]

ELLIPSIS = "..."
FIGURE = re.compile(r"\d+(?:[,.]\d+)*(?: (?:[nµm]?s|[kMGT]?b/s|[KMGT]iB|B)(?!\w)|%|(?!\w))")
TOKEN = re.compile(rf"\.\.\.|{FIGURE.pattern}|\w+|\S")
LEAST_LIKENESS = 0.6


class Reading(NamedTuple):
    """A printed line, taken as the new form of one that is shown."""

    text: str  # with the shown line's `...`
    likeness: float  # 1 if only figures differ
    score: float  # of two that are equally like it, the one that keeps more figures wins


class Outcome(NamedTuple):
    changed: int
    reworded: list[str]  # more than figures changed, so the prose may need to as well
    lost: list[str]


def _blurred(tokens: list[str]) -> list[str]:
    return ["0" if FIGURE.fullmatch(token) else token for token in tokens]


def read_as(shown: str, printed: str) -> Reading:
    if stands_for(shown, printed):
        return Reading(shown if ELLIPSIS in shown else printed, 1, 2)
    ours, found = TOKEN.findall(shown), list(TOKEN.finditer(printed))
    theirs = [token[0] for token in found]
    matcher = SequenceMatcher(None, _blurred(ours), _blurred(theirs), autojunk=False)
    text, tokens, alike = printed, len(ours) - ours.count(ELLIPSIS) + len(theirs), 0
    for kind, our_start, our_end, start, end in reversed(matcher.get_opcodes()):
        if kind == "equal":
            alike += 2 * (end - start)
        elif ELLIPSIS in ours[our_start:our_end] and end > start:
            text = text[: found[start].start()] + ELLIPSIS + text[found[end - 1].end() :]
            tokens -= end - start
    likeness = alike / max(tokens, 1)
    return Reading(
        text, likeness, likeness + SequenceMatcher(None, ours, theirs, autojunk=False).ratio() / 100
    )


def align(shown: list[str], printed: list[str]) -> list[Reading | None]:
    """A printed line for each that is shown, in the same order, and the earliest where several would do."""

    @cache
    def best(index: int, start: int) -> tuple[float, tuple[Reading | None, ...]]:
        if index == len(shown):
            return 0, ()
        options = []
        for place, reading in candidates[index]:
            if place >= start:
                score, rest = best(index + 1, place + 1)
                options.append((score + reading.score, (reading, *rest)))
        score, rest = best(index + 1, start)
        return max([*options, (score, (None, *rest))], key=lambda option: option[0])

    candidates = [
        [
            (place, reading)
            for place, reading in enumerate(read_as(line, other) for other in printed)
            if reading.likeness >= LEAST_LIKENESS
        ]
        for line in shown
    ]
    return list(best(0, 0)[1])


def rewrite(page: Path) -> Outcome:
    """In place, and only once every command has ended as the page says it should."""
    before = page.read_text(encoding="utf-8").split("\n")
    lines, reworded, lost = list(before), [], []
    lab = re.match(r"(\d+)-", page.parent.name)
    with tempfile.TemporaryDirectory() as folder:
        solver = partial(solve, int(lab[1])) if lab else None
        for step, printed in run_steps(page, Path(folder), solver, real_time=False):
            # The lines typed are echoed, which keeps each reply with its own command.
            shown = {index: line for index, line in step.lines.items() if line != ELLIPSIS}
            readings = align(list(shown.values()), [line.rstrip() for line in printed.splitlines()])
            for (index, line), reading in zip(shown.items(), readings, strict=True):
                if PROMPT.match(line):
                    continue
                place = f"{os.path.relpath(page)}:{index + 1}"
                if reading is None:
                    lost.append(f"{place}: `{step.command}` prints nothing like: {line}\n{printed}")
                    continue
                if reading.text != line:
                    lines[index] = reading.text
                if reading.likeness < 1:
                    reworded.append(f"{place}:\n  was: {line}\n  now: {reading.text}")
    if lines != before:
        page.write_text("\n".join(lines), encoding="utf-8")
    return Outcome(sum(new != old for new, old in zip(lines, before, strict=True)), reworded, lost)


def main(names: list[str]) -> int:
    if missing := [name for name in names if not Path(name).is_file()]:
        print(f"error: {missing[0]} is not a file. Give a page, like labs/1-tour/README.md.", file=sys.stderr)
        return 2
    for setting in ("MRCLAB_ENGINE", "MRCLAB_SWITCH", "MRCLAB_COMPILER"):
        os.environ.pop(setting, None)
    status = 0
    for page in [Path(name).resolve() for name in names] or PAGES:
        try:
            outcome = rewrite(page)
        except AssertionError as error:
            print(f"error: {os.path.relpath(page)} is left as it was, since this went wrong: {error}")
            status = 1
            continue
        print(f"{os.path.relpath(page)}: {outcome.changed} lines changed.", flush=True)
        for text in outcome.reworded:
            print(f"Its words changed too, so read the prose around {text}")
        for text in outcome.lost:
            print(f"error: {text}")
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
