"""A checkpoint before each of an agent's steps, beside the shadow git repository that agents use for that."""

import os
import statistics
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from random import Random

from lab import Lab
from measure import settle

TURNS = 150
# An agent keeps coming back to a few files.
WORKING_SET = 30
# The small project, and the large one, as parts of Linux's source.
PROJECTS = {"small": ["fs"], "large": ["arch", "Documentation", "fs", "include", "net", "sound", "tools"]}


def commands(tool: str, home: Path) -> list[list[str]]:
    if tool == "snapkeep":
        return [["snapkeep", "checkpoint", "--quiet"]]
    git = ["git", "--git-dir", str(home / "shadow"), "--work-tree", ".", "-c", "core.untrackedCache=true"]
    return [[*git, "add", "--all"], [*git, "write-tree"]]


def step(tool: str, project: Path, home: Path) -> float:
    """Takes one checkpoint, and returns the milliseconds."""
    environment = {"PATH": os.environ["PATH"], "HOME": str(home)}
    start = time.perf_counter()
    for command in commands(tool, home):
        subprocess.run(command, cwd=project, env=environment, stdout=subprocess.DEVNULL, check=True)
    return (time.perf_counter() - start) * 1000


def kilobytes_on_disk(home: Path) -> float:
    """Thinning may be deleting files meanwhile, which makes `du` complain and go on."""
    counted = subprocess.run(["du", "--summarize", "--block-size=1", home], capture_output=True, check=False)
    return int(counted.stdout.split()[0]) / 1000


def edit(files: list[Path], dice: Random) -> None:
    for file in dice.sample(files, dice.randint(1, 3)):
        lines = file.read_text(errors="replace").splitlines(keepends=True)
        lines[dice.randrange(len(lines)) : 0] = [f"\tcheck({dice.getrandbits(32)});\n"] * 5
        file.write_text("".join(lines))


@contextmanager
def watching(project: Path, home: Path) -> Iterator[None]:
    environment = {"PATH": os.environ["PATH"], "HOME": str(home)}
    with subprocess.Popen(["snapkeep", "watch", "--quiet"], cwd=project, env=environment) as watch:
        try:
            # Its first two checkpoints walk.
            time.sleep(3)
            yield
        finally:
            watch.terminate()


def race_on(lab: Lab, size: str, is_watched: bool) -> None:
    project = lab.path / size
    project.mkdir()
    subprocess.run(["cp", "--archive", *PROJECTS[size], project], cwd=lab.tree(), check=True)
    homes = {tool: lab.path / f"{size}-{tool}" for tool in ("snapkeep", "git")}
    for home in homes.values():
        home.mkdir()
    subprocess.run(["git", "init", "--quiet", "--bare", homes["git"] / "shadow"], check=True)
    os.sync()
    settle()

    at_first = {}
    for tool, home in homes.items():
        lab.note(f"{size}: first checkpoint, ms", tool, step(tool, project, home))
        os.sync()
        at_first[tool] = kilobytes_on_disk(home)

    dice = Random(1)
    files = dice.sample(sorted((project / "fs").rglob("*.c")), WORKING_SET)
    times = defaultdict(list)
    with watching(project, homes["snapkeep"]) if is_watched else nullcontext():
        for turn in range(TURNS):
            is_idle = turn % 3 == 2
            if not is_idle:
                edit(files, dice)
            for tool in dice.sample(list(homes), len(homes)):
                kind = "an idle turn" if is_idle else "a turn with edits"
                times[kind, tool].append(step(tool, project, homes[tool]))
    for (kind, tool), taken in times.items():
        lab.note(f"{size}: {kind}, ms", tool, statistics.median(taken))
    for tool, home in homes.items():
        lab.note(f"{size}: disk for each turn, kB", tool, (kilobytes_on_disk(home) - at_first[tool]) / TURNS)


def turns(lab: Lab) -> None:
    """150 checkpoints of two parts of Linux's source, of which two in three follow edits, beside shadow git."""
    for size in PROJECTS:
        race_on(lab, size, is_watched=False)


def turns_watched(lab: Lab) -> None:
    """The same while `snapkeep watch` runs."""
    for size in PROJECTS:
        race_on(lab, size, is_watched=True)
