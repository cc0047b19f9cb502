"""A page as one HTML file that asks the network for nothing."""

import re
from importlib.resources import files

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from mrclab.report.content import Chart, Page
from mrclab.report.plotting import render


def _inline(chart: Chart) -> Markup:
    svg = render(chart, "svg", titled=False).decode()
    # Its style sheet and the names of its groups would apply to the whole page.
    return Markup(re.sub(r'<style.*?</style>|(?<=<g) id="[^"]*"', "", svg[svg.index("<svg") :]))


def to_html(page: Page) -> str:
    assets = files("mrclab.report") / "assets"
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = environment.from_string((assets / "page.html").read_text(encoding="utf-8"))
    return template.render(
        page=page,
        sections=[section for section in page.sections if section.blocks],
        style=Markup((assets / "page.css").read_text(encoding="utf-8")),
        inline=_inline,
        kind=lambda block: type(block).__name__,
    )
