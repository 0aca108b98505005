"""The frame of every report: a title, a table of facts, and sections, in one file that needs no network."""

from collections.abc import Mapping
from pathlib import Path

import plotly.graph_objects as go
from jinja2 import Environment, PackageLoader
from markupsafe import Markup

TEMPLATES = Environment(loader=PackageLoader("drive_stack.reports"), autoescape=True)


def render(template: str, **values: object) -> Markup:
    """A file of `templates/` as a section. Values are escaped, so users' text stays text."""
    return Markup(TEMPLATES.get_template(template).render(**values))


def write_page(path: Path, title: str, facts: Mapping[str, object], sections: Mapping[str, go.Figure | Markup]) -> None:
    """Write a report. Each section is a plotly figure or rendered HTML, under its heading."""
    bodies, plotly_included = {}, False
    for heading, section in sections.items():
        if isinstance(section, go.Figure):
            section.update_layout(template="plotly_white", margin={"l": 60, "r": 20, "t": 30, "b": 50})
            html = section.to_html(full_html=False, include_plotlyjs=not plotly_included, config={"displaylogo": False})
            section, plotly_included = Markup(html), True
        bodies[heading] = section
    path.write_text(render("page.html", title=title, facts=facts, sections=bodies), encoding="utf-8")
