"""Writes a page that works offline, and its figures as files."""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from gpumuster import text
from gpumuster.file.output import replacing
from gpumuster.file.results import InputError
from gpumuster.views.report.destination import Destination
from gpumuster.views.report.style import SETTINGS

# A name, a title and a figure. One without a title is only saved as a file.
Figures = Iterable[tuple[str, str, Figure | None]]
# So that the same run gives the same bytes.
NO_METADATA = {
    "png": ["Software"],
    "svg": ["Creator", "Date"],
    "pdf": ["Creator", "Producer", "CreationDate"],
}


def write_page(
    destination: Destination, template: str, draw: Callable[[], Figures], **facts: Any
) -> None:
    shown = []
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        # A name in a script that the font lacks shows as boxes, and whole in the page's text.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for name, title, figure in draw():
            if figure and title:
                shown.append((name, title, base64.b64encode(_image(figure, "png")).decode()))
            if figure and destination.plots:
                form = destination.plot_format
                _save(destination.plots / f"{name}.{form}", _image(figure, form))
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["speed"] = lambda excess: text.speed_share(excess) if excess > -1 else ""
    with replacing(destination.page) as temporary:
        templates.get_template(template).stream(figures=shown, **facts).dump(
            str(temporary), "utf-8", "replace"
        )


def _printable(value: Any) -> Any:
    return text.printable(value) if type(value) is str else value


def _image(figure: Figure, form: str) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format=form, metadata=dict.fromkeys(NO_METADATA[form]))
    return image.getvalue()


def _save(path: Path, image: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot write to {path.parent}: {error.strerror}; give --plots another folder"
        ) from error
    with replacing(path, "--plots") as temporary:
        temporary.write_bytes(image)
