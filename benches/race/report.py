"""Figures as Markdown tables, and as a chart."""

import html
import re
from pathlib import Path

from lab import Table
from peers import FLOOR

OURS = "snapkeep"


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 or value == int(value) else f"{value:.3g}"


def ratio(cells: dict[str, float]) -> float | None:
    """snapkeep over the best other tool or, in a table of its own, the last column over the first."""
    if OURS in cells:
        ours, other = cells[OURS], min((value for name, value in cells.items() if name not in (OURS, FLOOR)), default=0)
    else:
        other, *_, ours = cells.values()
    return ours / other if other else None


def markdown(table: Table) -> str:
    columns = list(dict.fromkeys(column for cells in table.values() for column in cells))
    lines = [["", *columns, "ratio"], ["---", *["---:"] * (len(columns) + 1)]]
    for row, cells in table.items():
        share = ratio(cells)
        lines.append([row, *(number(cells.get(column)) for column in columns), "" if share is None else f"{share:.3g}"])
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def update_page(page: Path, name: str, table: Table) -> None:
    """Replaces the table that follows the comment with this benchmark's name."""
    marker = f"<!-- {name} -->\n"
    text, found = re.subn(re.escape(marker) + r"(\|.*\n)*", lambda _: marker + markdown(table), page.read_text())
    if not found:
        raise SystemExit(f"{page} has no {marker}")
    page.write_text(text)


def chart(tables: dict[str, Table]) -> str:
    """One panel of bars for each workload and kind of work, each to its own scale."""
    rows = ["first backup, s", "unchanged, s", "restore, s", "first backup, MB stored"]
    width, height = 250, 130
    parts = []
    for down, (name, table) in enumerate(tables.items()):
        for across, row in enumerate(rows):
            cells = {tool: value for tool, value in table[row].items() if tool != FLOOR}
            x, y = 10 + across * width, 20 + down * height
            parts.append(f'<text x="{x}" y="{y}" font-weight="bold">{html.escape(f"{name}: {row}")}</text>')
            for place, (tool, value) in enumerate(cells.items()):
                top, length = y + 8 + place * 19, 125 * value / max(cells.values())
                colour = "#1a6fc4" if tool == OURS else "#b4bac2"
                parts.append(f'<text x="{x}" y="{top + 12}">{tool}</text>')
                parts.append(f'<rect x="{x + 64}" y="{top}" width="{max(length, 1):.1f}" height="15" fill="{colour}"/>')
                parts.append(f'<text x="{x + 68 + length:.1f}" y="{top + 12}">{number(value)}</text>')
    size = f'width="{len(rows) * width + 10}" height="{len(tables) * height}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
