"""A terminal's screen, drawn as a picture."""

from contextlib import suppress
from functools import cache, lru_cache

from PIL import Image, ImageDraw, ImageFont
from pyte.screens import Char, Screen

WIDTH, HEIGHT = 16, 30  # of a cell, so that 1280x720 is 80 columns and 24 rows
_SIZE, _BASELINE = 26, 23
_FONTS = ("DejaVuSansMono", "LiberationMono-Regular", "NotoSansMono-Regular", "Menlo")
_INK, _PAPER = "#d8d8d8", "#000000"
_NAMES = ("black", "red", "green", "brown", "blue", "magenta", "cyan", "white")
_DARK = ("#000000", "#cd3131", "#0dbc79", "#e5c510", "#2472c8", "#bc3fbc", "#11a8cd", "#e5e5e5")
_BRIGHT = ("#767676", "#f14c4c", "#23d18b", "#f5f543", "#3b8eea", "#d670d6", "#29b8db", "#ffffff")
_COLOURS = dict(zip((*_NAMES, *(f"bright{name}" for name in _NAMES)), _DARK + _BRIGHT, strict=True))


def draw(screen: Screen) -> Image.Image:
    picture = Image.new("RGB", (screen.columns * WIDTH, screen.lines * HEIGHT), _PAPER)
    cursor = None if screen.cursor.hidden else (screen.cursor.x, screen.cursor.y)
    for y in range(screen.lines):
        for x in reversed(range(screen.columns)):  # A wide letter covers the cell after it.
            cell = screen.buffer[y][x]
            if (x, y) == cursor:
                cell = cell._replace(reverse=not cell.reverse)
            if cell != screen.default_char:
                wide = not screen.buffer[y][x + 1].data
                picture.paste(_cell(cell, 1 + wide), (x * WIDTH, y * HEIGHT))
    return picture


@lru_cache(4096)
def _cell(cell: Char, columns: int) -> Image.Image:
    ink, paper = _colour(cell.fg, _INK), _colour(cell.bg, _PAPER)
    if cell.reverse:
        ink, paper = paper, ink
    tile = Image.new("RGB", (WIDTH * columns, HEIGHT), paper)
    pen = ImageDraw.Draw(tile)
    for offset in range(1 + cell.bold):
        pen.text((tile.width / 2 + offset, _BASELINE), cell.data, ink, _font(), anchor="ms")
    if cell.underscore:
        pen.line((0, HEIGHT - 3, tile.width, HEIGHT - 3), ink)
    return tile


def _colour(name: str, default: str) -> str:
    """pyte gives a name, or six hex digits."""
    is_hex = len(name) == 6 and not name.strip("0123456789abcdef")
    return f"#{name}" if is_hex else _COLOURS.get(name, default)


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in _FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, _SIZE)
    return ImageFont.load_default(_SIZE - 6)
