"""The template engine. It escapes every value, and spells out control characters."""

import re
from collections.abc import Mapping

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


_CODE_OR_LAYER = re.compile(r"`([^`]+)`|(?<=\blayer )(\d+(?::\d+)?)\b")


def _marked_up(text: str, links: Mapping[str, str]) -> Markup:
    """Commands as code, and each layer that has a row as a link to it. `links` is by the layers' labels."""
    html, end = Markup(), 0
    text = printable(text)
    for found in _CODE_OR_LAYER.finditer(text):
        command, label = found.groups()
        if command:
            html += text[end : found.start()] + Markup("<code>{}</code>").format(command)
        elif label in links:
            html += text[end : found.start()] + Markup('<a href="#{}">{}</a>').format(links[label], label)
        else:
            continue
        end = found.end()
    return html + text[end:]


_ENVIRONMENT.filters["marked_up"] = _marked_up


def fill(template: str, **values: object) -> str:
    return _ENVIRONMENT.get_template(template).render(values)


def notebook_html(page: Page) -> str:
    return fill("notebook.html", page=page)
