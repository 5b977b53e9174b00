"""The data of templates/explorer.html."""

import base64
import gzip
from functools import cache
from importlib.resources import files
from typing import Any

from sweeper.report.explorer.catalogue import Catalogue
from sweeper.report.explorer.embedding import embedded


def explorer_data(catalogue: Catalogue, live: bool) -> dict[str, Any]:
    """A live page holds no text, as it asks the server."""
    texts = None if live else embedded(catalogue)
    return catalogue.json() | {"files": texts, "katex": packed_katex() if live or texts else None}


@cache
def packed_katex() -> str:
    """The library, under its licence, compressed."""
    folder = files("sweeper.report.explorer") / "katex"
    licence, code = ((folder / name).read_bytes() for name in ("LICENSE", "katex.min.js"))
    return base64.b64encode(gzip.compress(b"/*\n%s*/\n%s" % (licence, code), 6, mtime=0)).decode()
