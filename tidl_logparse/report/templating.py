"""The template engine. It escapes every value, and spells out control characters."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from tidl_logparse.views.page import Page
from tidl_logparse.wording import printable

_ENVIRONMENT = Environment(
    loader=PackageLoader("tidl_logparse.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: printable(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
)


def fill(template: str, **values: object) -> str:
    return _ENVIRONMENT.get_template(template).render(values)


def notebook_html(page: Page) -> str:
    return fill("notebook.html", page=page)
