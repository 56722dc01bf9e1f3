"""Figures as Markdown tables, and as a chart."""

import html
import re
from decimal import Decimal
from pathlib import Path

from lab import Table
from peers import BASELINE
from tools import EARLIER

OURS = "snapkeep"

# The endings of the rows that count bytes or requests. Unlike times and memory, those hardly vary between runs.
STEADY_ROWS = ("stored", "added", "sent", "fetched", "requests")

# A smaller ratio is a tie.
LOSS = 1.05
LOSSES = "losses"
LOSSES_HEAD = "| workload | row | snapkeep | best peer | which | ratio |\n| --- | --- | ---: | ---: | --- | ---: |\n"


def number(value: float | None, row: str = "") -> str:
    """Two significant digits. In a steady row, a whole number keeps all of its own."""
    if value is None:
        return ""
    if value >= 100 and row.endswith(STEADY_ROWS):
        return f"{value:,.0f}"
    if value == int(value) and row.endswith("requests"):
        return f"{value:.0f}"
    rounded = Decimal(f"{value:.1e}")
    return f"{rounded:,f}"


def peers_of(cells: dict[str, float]) -> dict[str, float]:
    return {name: value for name, value in cells.items() if name not in (OURS, EARLIER, BASELINE)}


def ratio(cells: dict[str, float]) -> float | None:
    """snapkeep over the best other tool or, in a table of its own, the last column over the first."""
    if OURS in cells:
        ours, other = cells[OURS], min(peers_of(cells).values(), default=0)
    elif len(cells) == 1:
        return None
    else:
        other, *_, ours = cells.values()
    return ours / other if other else None


def line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def markdown(table: Table) -> str:
    columns = list(dict.fromkeys(column for cells in table.values() for column in cells))
    lines = [["", *columns, "ratio"], ["---", *["---:"] * (len(columns) + 1)]]
    for row, cells in table.items():
        lines.append([row, *(number(cells.get(column), row) for column in columns), number(ratio(cells))])
    return "".join(map(line, lines))


def losses(name: str, table: Table) -> list[str]:
    """One line for each row in which a peer does better than snapkeep."""
    lines = []
    for row, cells in table.items():
        share = ratio(cells)
        if OURS in cells and share is not None and share >= LOSS:
            best, peer = min((value, peer) for peer, value in peers_of(cells).items())
            lines.append(line([f"`{name}`", row, number(cells[OURS], row), number(best, row), peer, number(share)]))
    return lines


def table_after(marker: str) -> re.Pattern[str]:
    """Matches the table that follows a comment with this text."""
    return re.compile(rf"(?<=<!-- {re.escape(marker)} -->\n)(?:\|.*\n)*")


def update_page(page: Path, name: str, table: Table) -> None:
    """Replaces this benchmark's lines among the losses, and its own table if the page has one."""
    text = table_after(name).sub(lambda _: markdown(table), page.read_text())
    found = table_after(LOSSES).search(text)
    if found is None:
        raise SystemExit(f"{page} has no <!-- {LOSSES} -->")
    listed = found[0].removeprefix(LOSSES_HEAD).splitlines(keepends=True)
    lines = [other for other in listed if not other.startswith(f"| `{name}` |")] + losses(name, table)
    lines.sort(key=lambda loss: loss.split("|")[1])
    page.write_text(text[: found.start()] + LOSSES_HEAD + "".join(lines) + text[found.end() :])


def chart(tables: dict[str, Table]) -> str:
    """One panel of bars for each workload and kind of work, each to its own scale."""
    rows = ["first backup, s", "unchanged, s", "restore, s", "first backup, MB stored"]
    width, height = 250, 130
    parts = []
    for down, (name, table) in enumerate(tables.items()):
        for across, row in enumerate(rows):
            cells = {tool: value for tool, value in table[row].items() if tool not in (EARLIER, BASELINE)}
            x, y = 10 + across * width, 20 + down * height
            parts.append(f'<text x="{x}" y="{y}" font-weight="bold">{html.escape(f"{name}: {row}")}</text>')
            for place, (tool, value) in enumerate(cells.items()):
                top, length = y + 8 + place * 19, 125 * value / max(cells.values())
                colour = "#1a6fc4" if tool == OURS else "#b4bac2"
                parts.append(f'<text x="{x}" y="{top + 12}">{tool}</text>')
                parts.append(f'<rect x="{x + 64}" y="{top}" width="{max(length, 1):.1f}" height="15" fill="{colour}"/>')
                parts.append(f'<text x="{x + 68 + length:.1f}" y="{top + 12}">{number(value, row)}</text>')
    size = f'width="{len(rows) * width + 10}" height="{len(tables) * height}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *parts, "</svg>\n"])
