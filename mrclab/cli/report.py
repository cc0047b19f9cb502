"""`mrclab report` and `mrclab compare`."""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mrclab.cli.output import say
from mrclab.errors import InputError, suggest
from mrclab.inputs.document import user_path
from mrclab.report.contenders import MANIFEST, Contender, manifest
from mrclab.report.content import Page
from mrclab.report.page import FORMATS, exports, page_bytes, read_page, reading, save, write_report

ExportOption = Annotated[
    list[str] | None,
    Option(
        metavar="pdf,svg,png,csv", help="Also save each figure, or its data, in figures/ beside the page."
    ),
]
ColumnsOption = Annotated[
    int, Option(min=1, max=2, metavar="1|2", help="The width of exported figures, in columns of a paper.")
]
ForceOption = Annotated[bool, Option("--force", help="Replace files that are in the way.")]


def report(
    folder: Annotated[
        Path, Argument(metavar="RUN", help="The folder of a run, a sweep, a versus or the claims.")
    ],
    export: ExportOption = None,
    metric: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="For a sweep: plot this metric, in metrics.html. May repeat."),
    ] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: the run's own folder.")] = None,
    force: ForceOption = False,
    columns: ColumnsOption = 2,
) -> None:
    """Rebuild a run's report.html, and export its figures and data."""
    formats = _formats(export, out)
    page, path = read_page(user_path(folder), metric or ())
    target = user_path(out) / ("report.html" if metric else path.name) if out else path
    _publish(page, target, _figures(page, formats, columns), force, rebuilt=path)


def compare(
    folders: Annotated[list[Path], Argument(metavar="RUN...", help="The folders of 2 to 8 runs.")],
    export: ExportOption = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Default: a new folder in runs/.")] = None,
    force: ForceOption = False,
    columns: ColumnsOption = 2,
) -> None:
    """Overlay runs on one page, compare.html."""
    from mrclab.cli.run import new_folder
    from mrclab.report.compare import compare_page

    formats = _formats(export, out)
    folders = [user_path(folder) for folder in folders]
    with reading(*folders):
        page = compare_page(folders)
    _publish(
        page,
        user_path(out or new_folder("compare")) / "compare.html",
        _figures(page, formats, columns),
        force,
    )


def save_versus(folder: Path, contenders: Sequence[Contender]) -> None:
    save({folder / MANIFEST: manifest(contenders)})
    write_report(folder)
    say(f"\nSaved in {folder}")
    if (page := folder / "report.html").exists():
        say(f"Open {page} in a browser to see it.")


def _formats(given: list[str] | None, out: Path | None) -> list[str]:
    if out and user_path(out).is_file():
        raise InputError(f"--out {out}: that is a file. Give a folder.")
    formats = [word.strip().lower() for words in given or () for word in words.split(",")]
    for word in formats:
        if word not in FORMATS:
            raise InputError(f"--export: '{word}' is not a format. {suggest(word, FORMATS)}")
    return list(dict.fromkeys(formats))


def _figures(page: Page, formats: Sequence[str], columns: int) -> dict[str, bytes]:
    from mrclab.report.plotting import MissingLettersWarning

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        figures = exports(page, formats, columns)
    if letters := dict.fromkeys(
        "".join(str(w.message) for w in caught if w.category is MissingLettersWarning)
    ):
        say(
            f"warning: the font of PDF and PNG figures has no {' '.join(letters)}, so they show as boxes. "
            "Export SVG, or use other names.",
            "yellow",
        )
    return figures


def _publish(
    page: Page, path: Path, figures: Mapping[str, bytes], force: bool, rebuilt: Path | None = None
) -> None:
    source = Path(os.path.relpath((rebuilt or path).parent.resolve(), path.parent.resolve())).as_posix()
    files = {path.parent / "figures" / name: content for name, content in figures.items()}
    save({path: page_bytes(page, source), **files}, force, rebuilt)
    for alert in page.alerts:
        say(alert, "bold red")
    for text in page.lead:
        say(text)
    say(f"Saved {path}" + (f", and {len(figures)} files in {path.parent / 'figures'}" if figures else ""))
