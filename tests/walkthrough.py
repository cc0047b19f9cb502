"""Running a page's commands as a reader would, and holding the page to what they print.

In a `console` block, a line that starts with `$ ` is a command, and the lines after it are its output: each must
be printed, in that order. `...` stands for anything, within a line or as a whole line. A line that starts with a
prompt (`mrclab> ` or `mininet> `) is typed into the `mrclab topo` before it. An `sh` block is only commands.

A comment on the line before a block changes how it runs:

    <!-- test: exit 1 -->              each mrclab command's exit status
    <!-- test: solved -->              first, put the solution and the right answers in the folder
    <!-- test: add --set a=b -->       make a long command smaller; its output is then not compared
    <!-- test: mininet -->             it needs real time; its output is not compared

`lab_figures.py` rewrites a page's output from the same runs.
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
    lines: dict[int, str] = field(default_factory=dict)  # typed and shown, by their index in the page

    @property
    def typed(self):
        return [line[prompt.end() :] for line in self.lines.values() if (prompt := PROMPT.match(line))]

    @property
    def shown(self):
        return [line for line in self.lines.values() if not PROMPT.match(line)]

    @property
    def is_compared(self):
        return self.note("add") is None and self.note("mininet") is None

    def note(self, word):
        return next((note[len(word) :].strip() for note in self.notes if note.startswith(word)), None)


def steps_of(page):
    steps, text = [], page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        notes, kind = [note.strip() for note in (block[1] or "").split(";")], block[2]
        for index, line in enumerate(
            map(str.strip, block[3].splitlines()), text.count("\n", 0, block.start(3))
        ):
            if line.startswith("$ ") or (kind == "sh" and line):
                steps.append(Step(line.removeprefix("$ "), notes))
                notes = [note for note in notes if note != "solved"]
            elif line:
                steps[-1].lines[index] = line
    return steps


def stands_for(shown, printed):
    """Whether a line of the page is that printed line, but for its spacing and its `...`."""
    pattern = ".*".join(map(re.escape, re.split(r" ?\.\.\. ?", " ".join(shown.split()))))
    return re.fullmatch(pattern, " ".join(printed.split())) is not None


def assert_shown(step, printed):
    lines = iter(printed.splitlines())
    for shown in step.shown:
        if shown != "...":
            assert any(stands_for(shown, line) for line in lines), (
                f"{step.command}\nlacks: {shown}\n\n{printed}\nIf that is right, run `make lab-figures`."
            )


def walk(page, folder, solve=None, real_time=True):
    """Gives the number of commands on the page. `solve` takes the working directory."""
    for step, printed in run_steps(page, folder, solve, real_time):
        assert_shown(step, printed)
    return len(steps_of(page))


def run_steps(page, folder, solve=None, real_time=True):
    """Runs them all. Gives each whose output is to be compared, with what it printed."""
    for step in steps_of(page):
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
        if step.is_compared:
            yield step, printed


def _expanded(word, folder):
    matches = sorted(Path(folder).glob(word)) if word.endswith("/*") else []
    return [match.relative_to(folder) for match in matches] or [word]
