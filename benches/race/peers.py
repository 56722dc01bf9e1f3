"""Races against the other tools, which take turns on the same source."""

import subprocess
from collections.abc import Callable, Sequence
from functools import partial

from data import RewrittenJson, mirror, random_file, small_files
from lab import Lab
from measure import check_equal, measure, megabytes, remove, settle
from tools import SMALL_CHUNKS, Tool

BASELINE = "baseline"


def race(lab: Lab, later: str = "", changes: Sequence[Callable[[], object]] = ()) -> None:
    """A first backup, an unchanged one, one after each change, and a restore of the last."""
    settle()
    tools = [Tool(name, lab.path, lab.cold).init() for name in lab.contestants()]
    for tool in tools:
        lab.note_cost("first backup", tool.name, tool.backup())
        lab.note("first backup, MB stored", tool.name, megabytes(tool.store))
        lab.note("unchanged, s", tool.name, tool.backup().seconds)
    before = {tool.name: megabytes(tool.store) for tool in tools}
    spent = dict.fromkeys(before, 0.0)
    for change in changes:
        change()
        settle()
        for tool in tools:
            spent[tool.name] += tool.backup().seconds
    lab.warm_up()
    for tool in tools:
        if changes:
            lab.note(f"{later}, s", tool.name, spent[tool.name])
            lab.note(f"{later}, MB added", tool.name, megabytes(tool.store) - before[tool.name])
        lab.note_cost("restore", tool.name, tool.restore())
        check_equal(lab.source, lab.out)
        remove(lab.out)
        remove(tool.home)
    baselines(lab, later, len(changes))


def baselines(lab: Lab, later: str, changes: int) -> None:
    """What the same work costs without a store: a plain copy, and a walk that only asks for each file's status."""
    environment = Tool("snapkeep", lab.path).environment()
    copy = measure('cp -a . "$OUT"', lab.source, environment, lab.cold).seconds
    walk = measure("find . -size -0", lab.source, environment, lab.cold).seconds
    remove(lab.out)
    lab.note("first backup, s", BASELINE, copy)
    lab.note("restore, s", BASELINE, copy)
    lab.note("unchanged, s", BASELINE, walk)
    if changes:
        lab.note(f"{later}, s", BASELINE, walk * changes)


def tree(lab: Lab) -> None:
    """Any real tree, then each later version of it that was given."""
    mirror(lab.tree(), lab.source)
    race(lab, "upgrade", [partial(mirror, version, lab.source) for version in lab.trees[1:]])


def renamed(lab: Lab) -> None:
    """A real tree, then the same under another name."""
    mirror(lab.tree(), lab.source / "before")
    race(lab, "rename", [lambda: (lab.source / "before").rename(lab.source / "after")])


def tarball(lab: Lab) -> None:
    """A real tree as one tar file."""
    subprocess.run(["tar", "-cf", lab.source / "tree.tar", "-C", lab.tree(), "."], check=True)
    race(lab)


def random(lab: Lab) -> None:
    """One GiB of random bytes."""
    random_file(lab.source / "random.bin", 1024)
    race(lab)


def agent(lab: Lab) -> None:
    """An agent's home, over seven nights."""
    race(lab, "7 nights", [lab.agent_home().age] * 7)


def small_chunks(lab: Lab) -> None:
    """The bytes that `agent` stores, with each peer set to the smallest chunks that make sense."""
    home = lab.agent_home()
    tools = [Tool(name, lab.path).init(SMALL_CHUNKS.get(name, ("", ""))[0]) for name in lab.tools]
    first: dict[str, float] = {}
    for night in range(8):
        if night:
            home.age()
        for tool in tools:
            tool.backup(SMALL_CHUNKS.get(tool.name, ("", ""))[1])
            first.setdefault(tool.name, megabytes(tool.store))
    for tool in tools:
        lab.note("first backup, MB stored", tool.name, first[tool.name])
        lab.note("7 nights, MB added", tool.name, megabytes(tool.store) - first[tool.name])


def million(lab: Lab) -> None:
    """A million small files, in directories of a thousand."""
    small_files(lab.source, round(1_000_000 * lab.scale), 1000)
    race(lab)


def json(lab: Lab) -> None:
    """A JSON file that is rewritten whole on each of seven nights."""
    file = RewrittenJson(lab.source, lab.text)
    file.build()
    race(lab, "7 nights", [file.age] * 7)
