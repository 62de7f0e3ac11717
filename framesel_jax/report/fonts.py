"""Finds installed fonts with which Matplotlib can draw a text in any writing system."""

import contextlib
import logging

from matplotlib import font_manager

DEFAULT = "DejaVu Sans"
_log = logging.getLogger(__name__)


def drawable(text: str) -> tuple[str, list[str]]:
    """Prepares `text` for drawing in a plot, and returns it with the font families that it needs.

    A character that no installed font has is replaced by its escape sequence, rather than dropped.
    """
    missing, families = set(text), []
    if not text.isascii():  # Matplotlib's own list is cached, and lacks any font installed since.
        listed = {font.fname for font in font_manager.fontManager.ttflist}
        for path in set(font_manager.findSystemFonts()) - listed:
            with contextlib.suppress(RuntimeError, NotImplementedError, OSError):
                font_manager.fontManager.addfont(path)
    fonts = font_manager.fontManager.ttflist
    for font in sorted(fonts, key=lambda font: (font.name != DEFAULT, font.style != "normal")):
        if missing and "Last Resort" not in font.name:
            glyphs = font_manager.get_font(font.fname)
            if covered := {each for each in missing if glyphs.get_char_index(ord(each))}:
                missing -= covered
                families.append(font.name)
    if missing:
        _log.warning(
            "no font has %r, so the picture shows its code; install Noto fonts", min(missing)
        )
    escaped = "".join(ascii(each)[1:-1] if each in missing else each for each in text)
    return escaped, families or [DEFAULT]
