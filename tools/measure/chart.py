"""A bar chart of ratios, as SVG."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from html import escape

_TOP, _WIDTH, _BAR, _GAP = 56, 440, 10, 8
_COLOURS = ("#1f6fb2", "#e8923a")


def bar_chart(
    title: str, series: Sequence[str], rows: Mapping[str, Sequence[float | None]], left: int = 200
) -> str:
    """One bar for each series in each row, with a line at 1. `left` is the room for the names."""
    scale = _WIDTH / max([1.0, *(value or 0 for values in rows.values() for value in values)])
    pitch = len(series) * _BAR + _GAP
    height, parts = _TOP + len(rows) * pitch, []

    def text(x: float, y: float, words: str, style: str = "") -> None:
        parts.append(f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>')

    def bar(x: float, y: float, width: float, colour: str) -> None:
        size = f'width="{width:.0f}" height="{_BAR - 1}"'
        parts.append(f'<rect x="{x:.0f}" y="{y:.0f}" {size} fill="{colour}"/>')

    text(left, 20, title, 'font-weight="bold"')
    for index, name in enumerate(series):
        bar(left + 120 * index, 31, _BAR, _COLOURS[index])
        text(left + 120 * index + 15, 40, name)
    for row, (name, values) in enumerate(rows.items()):
        top = _TOP + row * pitch
        text(left - 8, top + pitch / 2, name, 'text-anchor="end"')
        for index, value in enumerate(values):
            if value is None:
                continue
            bar(left, top + index * _BAR, value * scale, _COLOURS[index])
            text(left + value * scale + 4, top + index * _BAR + 8, f"{value:.2f}", 'font-size="9"')
    line = f"M{left + scale:.0f} {_TOP - 6}V{height}"
    parts.append(f'<path d="{line}" stroke="#555" stroke-dasharray="3"/>')
    size = f'width="{left + _WIDTH + 40}" height="{height + 8}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    )
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
