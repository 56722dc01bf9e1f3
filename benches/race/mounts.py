"""Reading through each tool's mount. Every measurement has a new mount, so no cache of an earlier one helps it."""

import os
import random
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from data import random_file
from lab import Lab
from measure import measure, remove
from tools import Tool

# How each tool mounts in the foreground, and where its only snapshot then is.
MOUNTS = {
    "snapkeep": (["snapkeep", "mount"], "src/v1"),
    "restic": (["restic", "mount"], "snapshots/latest"),
    "borg": (["borg", "mount", "--foreground", "::1"], "."),
}

READ_TREE = "find . -type f -print0 | sort -z | xargs -0 cat | cksum"
PAGE = 4096

# The time is noted after each of these numbers of reads. The first shows what a read costs before any cache is warm.
READ_COUNTS = (200, 2000)

MOUNT_TIMEOUT = 120


@dataclass(frozen=True)
class Mounted:
    snapshot: Path
    pid: int

    def cpu(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        user, system = fields[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


@contextmanager
def mounted(tool: Tool) -> Iterator[Mounted]:
    """Waits until the snapshot can be listed, so that opening the store is no part of any time."""
    command, inside = MOUNTS[tool.name]
    point = tool.lab / "mount"
    point.mkdir(exist_ok=True)
    with subprocess.Popen([*command, point], env=tool.environment(), stdout=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + MOUNT_TIMEOUT
            while not point.is_mount():
                if server.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"{tool.name} did not mount")
                time.sleep(0.05)
            os.listdir(point / inside)
            yield Mounted((point / inside).resolve(), server.pid)
        finally:
            if subprocess.run(["fusermount3", "-uz", point], check=False).returncode:
                server.send_signal(signal.SIGINT)


def saved_by_each(lab: Lab) -> Iterator[Tool]:
    for name in lab.tools:
        if name in MOUNTS:
            tool = Tool(name, lab.path).init()
            tool.backup()
            yield tool
            remove(tool.home)


def mount_tree(lab: Lab) -> None:
    """every file of --tree, read through a mount"""
    subprocess.run(["cp", "-aT", lab.tree(), lab.source], check=True)
    env = {"PATH": os.environ["PATH"], "LC_ALL": "C"}
    expected = measure(READ_TREE, lab.source, env).stdout
    for tool in saved_by_each(lab):
        with mounted(tool) as mount:
            cpu_before = mount.cpu()
            cost = measure(READ_TREE, mount.snapshot, env, lab.cold)
            if cost.stdout != expected:
                raise SystemExit(f"{tool.name}'s mount differs from the source")
            lab.note("the tree, s", tool.name, cost.seconds)
            lab.note("the tree, CPU s", tool.name, mount.cpu() - cpu_before)
            lab.note("the tree, peak MB", tool.name, mount.peak_mb())


def mount_random(lab: Lab) -> None:
    """random reads of 4 KiB through a mount, in a tar file of --tree and in one GiB of noise"""
    subprocess.run(["tar", "--sort=name", "-cf", lab.source / "tarball", "-C", lab.tree(), "."], check=True)
    random_file(lab.source / "noise", 1024)
    for tool in saved_by_each(lab):
        for name in ("tarball", "noise"):
            with mounted(tool) as mount:
                read_at_random(lab, tool, mount, name)


def read_at_random(lab: Lab, tool: Tool, mount: Mounted, name: str) -> None:
    original = lab.source / name
    rng = random.Random(0)
    offsets = [PAGE * rng.randrange(original.stat().st_size // PAGE) for _ in range(max(READ_COUNTS))]
    pages = []
    cpu_before = mount.cpu()
    start = time.perf_counter()
    with (mount.snapshot / name).open("rb", buffering=0) as file:
        for offset in offsets:
            pages.append(os.pread(file.fileno(), PAGE, offset))
            if len(pages) in READ_COUNTS:
                lab.note(f"{name}: {len(pages):,} reads, s", tool.name, time.perf_counter() - start)
    lab.note(f"{name}: CPU s", tool.name, mount.cpu() - cpu_before)
    lab.note(f"{name}: peak MB", tool.name, mount.peak_mb())
    with original.open("rb", buffering=0) as file:
        if pages != [os.pread(file.fileno(), PAGE, offset) for offset in offsets]:
            raise SystemExit(f"{tool.name}'s mount differs from {original}")
