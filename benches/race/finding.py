"""Searching all versions, and the web page of a large store."""

import signal
import subprocess
import time
import urllib.request

from data import small_files
from lab import Lab
from measure import check_equal, remove
from tools import Tool

SEARCHES = {
    "grep for a text that is nowhere": "snapkeep grep 'no such text' src || [ $? = 1 ]",
    "grep -i for one with many hits": "snapkeep grep -i deadlock src >/dev/null",
    "grep in the transcripts alone": "snapkeep grep -i deadlock src --path sessions >/dev/null",
    "find": "snapkeep find '*.md' src >/dev/null",
    "du": "snapkeep du src >/dev/null",
}


def search(lab: Lab) -> None:
    """grep, find and du through a year of nights, beside a restore of the last."""
    home, tool = lab.agent_home(), lab.snapkeep()
    tool.backup()
    for _ in range(lab.nights):
        home.age()
        tool.run("snapkeep --quiet snapshot create ./")
    # The first restore pays for a cold disk.
    tool.restore()
    check_equal(lab.source, lab.out)
    for _ in range(3):
        remove(lab.out)
        restore = tool.restore()
        for name, script in SEARCHES.items():
            lab.note_cost(name, "restore of the last night", restore)
            lab.note_cost(name, "measured", tool.run(script))


def time_pages(lab: Lab, tool: Tool, column: str, file: str) -> None:
    pages = {
        "overview": "",
        "timeline": "timeline?in=src",
        "folder": f"files?in=src&path={file.rpartition('/')[0]}",
        "file": f"files?in=src&path={file}",
        "a file's history": f"files?in=src&path={file}&view=history",
        "diff": "compare?in=src&from=v1&to=latest",
        "search": "search?q=nowhere",
        "space": "space?in=src",
    }
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(["snapkeep", "ui", "-q"], env=tool.environment(), stdout=subprocess.PIPE, text=True) as ui:
        try:
            assert ui.stdout is not None
            address = ui.stdout.readline().strip()
            for name, page in list(pages.items()) * 3:
                start = time.perf_counter()
                text = direct.open(address + page).read().decode()
                lab.note(f"{name}, ms", column, (time.perf_counter() - start) * 1000)
                if 'class="notice bad"' in text:
                    raise SystemExit(f"{page} shows an error")
        finally:
            ui.send_signal(signal.SIGINT)


def page(lab: Lab) -> None:
    """The time to serve each page, with 100,000 files in a folder and with 10,000 snapshots."""
    tool = lab.snapkeep()
    small_files(lab.source, 100_000, 100_000)
    file = max(path for path in lab.source.rglob("*") if path.is_file())
    tool.backup()
    file.write_text("changed")
    tool.backup()
    time_pages(lab, tool, "100,000 files in a folder", str(file.relative_to(lab.source)))

    lab.clear()
    tool = lab.snapkeep()
    tool.run("for n in $(seq 10000); do echo $n >>log; snapkeep --quiet snapshot create ./; done")
    time_pages(lab, tool, "10,000 snapshots", "log")
