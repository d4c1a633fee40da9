"""Renders the HTML templates. Every page is one file that runs no script and fetches nothing."""

from base64 import b64encode
from collections.abc import Iterator
from functools import partial
from hashlib import sha256
from itertools import islice
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from trajectories.util.text import one_line

_TEMPLATES = Path(__file__).with_name("templates")
_PIECES_PER_CHUNK = 50  # a template yields many tiny pieces, which are slow to write one by one

_environment = Environment(
    loader=FileSystemLoader(_TEMPLATES),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_environment.filters["one_line"] = partial(one_line, limit=2000)


def render_page(template: str, *, stylesheet: str | None = None, **values: object) -> Iterator[bytes]:
    """Yield a page piece by piece, so that a template can loop over more than fits in memory.

    `stylesheet` names a file in `templates/` that is added to `page.css`.
    """
    style = "".join((_TEMPLATES / name).read_text("utf-8") for name in ("page.css", stylesheet) if name)
    style_hash = b64encode(sha256(style.encode()).digest()).decode()
    pieces = _environment.get_template(template).generate(values, style=style, style_hash=style_hash)
    while batch := list(islice(pieces, _PIECES_PER_CHUNK)):
        yield "".join(batch).encode()
