"""Writing the page of a folder, and exporting its figures. The plotting library is imported only when needed."""

import contextlib
import csv
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from mrclab.errors import InputError, MrclabError
from mrclab.report.contenders import contenders_in
from mrclab.report.content import Page
from mrclab.report.spreadsheet import csv_text
from mrclab.results.folders import new_folders, remedy
from mrclab.results.reader import LOG

FORMATS = ("pdf", "svg", "png", "csv")
SIGNATURE = b'<meta name="generator" content="mrclab">'


@contextlib.contextmanager
def reading(*folders: Path) -> Iterator[None]:
    """Files that were edited or damaged get an error, not a traceback."""
    for folder in folders:
        if not folder.is_dir():
            problem = "is not a folder" if folder.exists() else "does not exist"
            raise InputError(f"{folder} {problem}. Give the folder that a run was saved in.")
    try:
        yield
    except MrclabError:
        raise
    except (LookupError, TypeError, ValueError, StopIteration, csv.Error) as error:
        raise InputError(
            f"{' or '.join(map(str, folders))}: its files are not as mrclab wrote them "
            f"({type(error).__name__}: {error}). Restore them, or run it again."
        ) from error


def read_page(folder: Path, metrics: Sequence[str] = ()) -> tuple[Page, Path]:
    """The page of a run, a sweep, a `versus` or the claims, and the file that it belongs in."""
    from mrclab.report import claims, modelled, run, sweep, versus

    with reading(folder):
        if (folder / "sweep.json").exists():
            return sweep.sweep_page(folder, metrics), folder / ("metrics.html" if metrics else "report.html")
        if metrics:
            raise InputError(f"--metric chooses a sweep's plots, and {folder} is not a sweep. Leave it out.")
        if (folder / "claims.json").exists():
            return claims.claims_page(folder), folder / "claims.html"
        if not (folder / LOG).exists() and (contenders := contenders_in(folder)):
            return versus.versus_page(folder, contenders), folder / "report.html"
        make = modelled.model_page if modelled.is_model(folder) else run.run_page
        return make(folder), folder / "report.html"


def page_bytes(page: Page, source: str = ".") -> bytes:
    from mrclab.report.html import to_html

    return to_html(page, source).encode(errors="replace")


def exports(page: Page, formats: Sequence[str], columns: int = 2) -> dict[str, bytes]:
    """By file name. Figures are as wide as so many columns of a paper."""
    from mrclab.report.plotting import render
    from mrclab.report.sheets import PAPER

    files: dict[str, bytes] = {}
    for kind in formats:
        if kind == "csv":
            tables = {**{chart.name: chart.rows() for chart in page.charts}, **page.data}
            files |= {f"{name}.csv": csv_text(rows).encode(errors="replace") for name, rows in tables.items()}
            continue
        for chart in page.charts:
            name = f"{chart.name}{'-column' * (columns == 1)}.{kind}"
            files[name] = render(chart, kind, PAPER[columns], page.stamp)
            files[f"{chart.name}.txt"] = f"{chart.title}. {chart.caption}\n".encode(errors="replace")
    return files


def is_ours(path: Path) -> bool:
    with contextlib.suppress(OSError), path.open("rb") as file:
        return SIGNATURE in file.read(256)
    return False


def save(files: Mapping[Path, bytes], force: bool = False, rebuilt: Path | None = None) -> None:
    """Write nothing if any file would be lost. Only `rebuilt` may replace an earlier page of ours."""
    for path, content in files.items():
        replaceable = force or not os.path.lexists(path) or (path == rebuilt and is_ours(path))
        if not replaceable and not (path.is_file() and path.read_bytes() == content):
            raise InputError(
                f"{path} already exists. Replace it with --force, or choose another place with --out."
            )
    for path, content in files.items():
        # By a rename, so that a full disk leaves the old file and not half of the new one.
        draft = path.with_name(f".{path.name}.{os.getpid()}.draft")
        try:
            new_folders(path.parent)
            draft.write_bytes(content)
            draft.replace(path)
        except OSError as error:
            raise MrclabError(f"cannot write {path}: {error.strerror}. {remedy(error)}") from None
        finally:
            with contextlib.suppress(OSError):
                draft.unlink()


def write_report(folder: Path) -> None:
    """Never raises: the results are saved already, and matter more than their page."""
    try:
        page, path = read_page(folder)
        save({path: page_bytes(page)}, rebuilt=path)
    except Exception as error:
        cause = error if isinstance(error, MrclabError) else f"{type(error).__name__}: {error}."
        print(
            f"warning: no page was written: {cause} The results are safe; `mrclab report {folder}` tries again.",
            file=sys.stderr,
        )
