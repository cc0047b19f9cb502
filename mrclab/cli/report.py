"""`mrclab report` and `mrclab compare`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mrclab.cli.output import say
from mrclab.errors import InputError, suggest
from mrclab.inputs.document import user_path
from mrclab.report.content import Page
from mrclab.report.page import FORMATS, exports, page_bytes, read_page, reading, save

ExportOption = Annotated[
    list[str] | None,
    Option(
        metavar="pdf,svg,png,csv", help="Also save each figure, or its data, in figures/ beside the page."
    ),
]
ForceOption = Annotated[bool, Option("--force", help="Replace files that are in the way.")]


def report(
    folder: Annotated[Path, Argument(metavar="RUN", help="The folder of a run, a sweep or the claims.")],
    export: ExportOption = None,
    metric: Annotated[
        list[str] | None, Option(metavar="NAME", help="For a sweep: plot this metric. May repeat.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: the run's own folder.")] = None,
    force: ForceOption = False,
) -> None:
    """Rebuild a run's report.html, and export its figures and data."""
    formats = _formats(export, out)
    page, path = read_page(user_path(folder), metric or ())
    _publish(page, user_path(out) / path.name if out else path, formats, force, rebuilt=path)


def compare(
    folders: Annotated[list[Path], Argument(metavar="RUN...", help="The folders of 2 to 8 runs.")],
    export: ExportOption = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: a new folder in runs/.")] = None,
    force: ForceOption = False,
) -> None:
    """Overlay runs on one page, compare.html."""
    from mrclab.cli.run import new_folder
    from mrclab.report.compare import compare_page

    formats = _formats(export, out)
    folders = [user_path(folder) for folder in folders]
    with reading(*folders):
        page = compare_page(folders)
    _publish(page, user_path(out or new_folder("compare")) / "compare.html", formats, force)


def _formats(given: list[str] | None, out: Path | None) -> list[str]:
    if out and user_path(out).is_file():
        raise InputError(f"--out {out}: that is a file. Give a folder.")
    formats = [word.strip().lower() for words in given or () for word in words.split(",")]
    for word in formats:
        if word not in FORMATS:
            raise InputError(f"--export: '{word}' is not a format. {suggest(word, FORMATS)}")
    return list(dict.fromkeys(formats))


def _publish(
    page: Page, path: Path, formats: Sequence[str], force: bool, rebuilt: Path | None = None
) -> None:
    figures = {path.parent / "figures" / name: content for name, content in exports(page, formats).items()}
    save({path: page_bytes(page), **figures}, force, rebuilt)
    for alert in page.alerts:
        say(alert, "bold red")
    for text in page.lead:
        say(text)
    say(f"Saved {path}" + (f", and {len(figures)} files in {path.parent / 'figures'}" if figures else ""))
