"""A view as one HTML page, with no script and nothing to fetch."""

import itertools
from collections.abc import Iterable

from jinja2 import Environment, PackageLoader, StrictUndefined

from thinkmeter.display.blocks import Block
from thinkmeter.display.units import printable

templates = Environment(
    loader=PackageLoader("thinkmeter.display"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: printable(value) if type(value) is str else value,
)


def render(title: str, subtitle: str, blocks: Iterable[Block]) -> str:
    """The page's source, to be saved as UTF-8."""
    runs = [(kind.__name__, list(run)) for kind, run in itertools.groupby(blocks, type)]
    return templates.get_template("page.html").render(title=title, subtitle=subtitle, runs=runs)
