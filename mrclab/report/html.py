"""A page as one HTML file that asks the network for nothing."""

import re
from importlib.resources import files
from urllib.parse import quote

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from mrclab.report.content import Chart, Page


def _asset(name: str) -> str:
    return (files("mrclab.report") / "assets" / name).read_text(encoding="utf-8")


def _inline(chart: Chart, is_narrow: bool) -> Markup:
    from mrclab.report import plotting, sheets

    svg = plotting.render(chart, "svg", sheets.PHONE if is_narrow else sheets.SCREEN).decode()
    # Its style sheet and the names of its groups would apply to the whole page.
    return Markup(re.sub(r'<style.*?</style>|(?<=<g) id="[^"]*"', "", svg[svg.index("<svg") :]))


def _fill(template: str, page: Page, source: str) -> str:
    environment = Environment(
        loader=FunctionLoader(_asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(template).render(
        page=page,
        sections=[section for section in page.sections if section.blocks],
        style=Markup(_asset("page.css")),
        inline=_inline,
        kind=lambda block: type(block).__name__,
        address=lambda link: quote(f"{source}/{link.target}", errors="surrogateescape"),
        is_whole=template == "page.html",
    )


def to_html(page: Page, source: str = ".") -> str:
    """`source` is the way from the file's folder to the one that the page is about."""
    return _fill("page.html", page, source)


def to_fragment(page: Page) -> str:
    """For a notebook."""
    return _fill("content.html", page, ".")
