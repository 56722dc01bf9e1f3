"""A store that takes a snapshot after every step of an agent, 100,000 times over."""

import random
import statistics
import subprocess
import time
from pathlib import Path

from lab import Lab
from measure import megabytes
from tools import Tool

SNAPSHOTS = 100_000
# So many snapshots are made between two runs of gc, are kept by thinning, and go into each median.
BATCH = 1000


def command(tool: Tool, *words: str) -> float:
    """Runs snapkeep without a shell, whose start would hide a part of so short a time. Returns the milliseconds."""
    environment = tool.environment()
    start = time.perf_counter()
    subprocess.run(["snapkeep", "--quiet", *words], cwd=tool.lab / "src", env=environment, check=True)
    return (time.perf_counter() - start) * 1000


def steps(tool: Tool, dice: random.Random, count: int) -> list[float]:
    """Adds a line to the transcript and saves it, so many times. Returns the time of each create."""
    times = []
    for _ in range(count):
        with (tool.lab / "src/transcript.jsonl").open("a") as transcript:
            transcript.write(f'{{"role":"tool","text":"{dice.randbytes(8).hex()}"}}\n')
        times.append(command(tool, "snapshot", "create", "./"))
    return times


def note_size(lab: Lab, column: str, store: Path) -> None:
    lab.note("store, MB", column, megabytes(store))
    lab.note("store, files", column, sum(path.is_file() for path in store.rglob("*")))
    lab.note("log, MB", column, megabytes(store / "log"))


def grow(lab: Lab, thinned: bool) -> None:
    tool, dice = lab.snapkeep(), random.Random(1)
    batches = round(SNAPSHOTS * lab.scale) // BATCH
    for batch in range(1, batches + 1):
        times = steps(tool, dice, BATCH)
        if thinned:
            command(tool, "forget", "src", "--keep-last", str(BATCH), "--yes")
        collecting = command(tool, "gc")
        if batch in (1, batches // 10, batches // 2, batches):
            column = f"after {batch * BATCH:,}"
            lab.note("create, median ms", column, statistics.median(times))
            lab.note("create, mean ms", column, statistics.mean(times))
            lab.note("gc, ms", column, collecting)
            lab.note("list, ms", column, tool.run("snapkeep snapshot list --json >/dev/null").seconds * 1000)
            note_size(lab, column, tool.store)
    command(tool, "verify")

    if thinned:
        command(tool, "remote", "add", "new", str(tool.home / "new"), "--create")
        command(tool, "push", "new")
        note_size(lab, "a new store of the same", tool.home / "new")
    times = steps(lab.snapkeep(), dice, BATCH)
    lab.note("create, median ms", "the last transcript in an empty store", statistics.median(times))
    lab.note("create, mean ms", "the last transcript in an empty store", statistics.mean(times))


def thinned(lab: Lab) -> None:
    """100,000 snapshots of a growing transcript, thinned as they go to the last thousand."""
    grow(lab, thinned=True)


def all_kept(lab: Lab) -> None:
    """The same with none forgotten."""
    grow(lab, thinned=False)
