"""Running a page's commands as a reader would, and holding the page to what they print.

In a `console` block, a line that starts with `$ ` is a command, and the lines after it are its output: each must
be printed, in that order. `...` stands for anything, within a line or as a whole line. A line that starts with a
prompt (`mrclab> ` or `mininet> `) is typed into the `mrclab topo` before it. An `sh` block is only commands.

A comment on the line before a block changes how it runs:

    <!-- test: exit 1 -->              each mrclab command's exit status
    <!-- test: solved -->              first, put the solution and the right answers in the folder
    <!-- test: add --set a=b -->       make a long command smaller; its output is then not compared
    <!-- test: mininet -->             it needs real time; its output is not compared
"""

import re
import shlex
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from unittest import mock

from commandline import mrclab

BLOCK = re.compile(r"(?:<!-- test: ([^\n]*?) -->\n+)?^ *```(console|sh)\n(.*?)^ *```", re.M | re.S)
PROMPT = re.compile(r"(?:mrclab|mininet)> ")


@dataclass
class Step:
    command: str
    notes: list[str]
    typed: list[str] = field(default_factory=list)
    shown: list[str] = field(default_factory=list)

    def note(self, word):
        return next((note[len(word) :].strip() for note in self.notes if note.startswith(word)), None)


def steps_of(page):
    steps = []
    for notes, kind, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        notes = [note.strip() for note in notes.split(";")]
        for line in map(str.strip, block.splitlines()):
            if line.startswith("$ ") or (kind == "sh" and line):
                steps.append(Step(line.removeprefix("$ "), notes))
                notes = [note for note in notes if note != "solved"]
            elif prompt := PROMPT.match(line):
                steps[-1].typed.append(line[prompt.end() :])
            elif line:
                steps[-1].shown.append(line)
    return steps


def assert_shown(step, printed):
    lines = iter(" ".join(line.split()) for line in printed.splitlines())
    for shown in step.shown:
        pattern = ".*".join(map(re.escape, re.split(r" ?\.\.\. ?", " ".join(shown.split()))))
        if shown != "...":
            assert any(re.fullmatch(pattern, line) for line in lines), (
                f"{step.command}\nlacks: {shown}\n\n{printed}"
            )


def walk(page, folder, solve=None, real_time=True):
    """Gives the number of commands run. `solve` takes the working directory."""
    steps = steps_of(page)
    for step in steps:
        words = shlex.split(step.command, comments=True)
        if step.note("solved") is not None:
            solve(folder)
        if step.note("mininet") is not None and not real_time:
            continue
        if words[0] == "cd":
            folder = (folder / words[1]).resolve()
            continue
        if words[0] == "mrclab":
            words = [str(match) for word in words for match in _expanded(word, folder)]
            # Drawing each run's report would double the time; the pages that ask for one still get it.
            with mock.patch("mrclab.report.page.write_report") if words[1] != "report" else mock.MagicMock():
                extra = shlex.split(step.note("add") or "")
                status, printed = mrclab(
                    *words[1:], *extra, cwd=folder, stdin="".join(f"{t}\n" for t in step.typed)
                )
            assert status == int(step.note("exit") or 0), f"{step.command}\n{printed}"
            assert not (step.typed and "error:" in printed), f"{step.command}\n{printed}"
        else:
            printed = subprocess.run(
                step.command, shell=True, cwd=folder, check=True, capture_output=True, text=True
            ).stdout
        if step.note("add") is None and step.note("mininet") is None:
            assert_shown(step, printed)
    return len(steps)


def _expanded(word, folder):
    matches = sorted(Path(folder).glob(word)) if word.endswith("/*") else []
    return [match.relative_to(folder) for match in matches] or [word]
