"""What would keep a create or a restore from using sixteen cores, as far as fewer cores can show it."""

import re
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from data import mirror, random_file
from lab import Lab
from measure import check_equal, remove, settle
from tools import COMMANDS, Tool

THREADS = 16
SAMPLE_PAUSE = 0.004
WAIT = re.compile(r"waited for a lock.* at=(\S+) micros=(\d+)")


def runnable_threads(pid: int) -> int:
    """How many threads of a process are running, or would be if there were a core for them."""
    count = 0
    for task in Path(f"/proc/{pid}/task").iterdir():
        try:
            count += (task / "stat").read_text().rpartition(") ")[2].startswith("R")
        except OSError:
            continue
    return count


def cpu_ticks(pid: int) -> int:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return int(fields[11]) + int(fields[12])


def observe(lab: Lab, tool: Tool, what: str, command: str) -> None:
    """Books the CPU time between two samples to the number of threads that could run then."""
    variables = tool.environment() | {"SNAPKEEP_LOG": "snapkeep::base::threads=trace", "NO_COLOR": "1"}
    ticks: Counter[int] = Counter()
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        arguments = ["sh", "-c", f"exec {command} --quiet --threads {THREADS}"]
        with subprocess.Popen(arguments, cwd=lab.source, env=variables, stderr=log) as process:
            booked = 0
            while process.poll() is None:
                total = cpu_ticks(process.pid)
                ticks[min(max(runnable_threads(process.pid), 1), THREADS)] += total - booked
                booked = total
                time.sleep(SAMPLE_PAUSE)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise SystemExit(f"`{command}` failed")
        log.seek(0)
        waits: Counter[str] = Counter()
        for place, micros in WAIT.findall(log.read()):
            waits[place] += int(micros)
    print(what, "waited longest at", waits.most_common(3))
    parallelism = ticks.total() / sum(spent / count for count, spent in ticks.items())
    lab.note(f"{what}, serial share, %", "measured", 100 * ticks[1] / ticks.total())
    lab.note(f"{what}, waiting for locks, %", "measured", 100 * waits.total() / 1e6 / (seconds * THREADS))
    lab.note(f"{what}, threads that could run", "measured", parallelism)


def threads(lab: Lab) -> None:
    """A create and a restore with sixteen threads: of a real tree, of its tar file, and of noise."""
    for data in ("tree", "tarball", "noise"):
        lab.clear()
        if data == "tree":
            mirror(lab.tree(), lab.source)
        elif data == "tarball":
            subprocess.run(["tar", "-cf", lab.source / "tree.tar", "-C", lab.tree(), "."], check=True)
        else:
            random_file(lab.source / "random.bin", 1024)
        settle()
        tool = lab.snapkeep()
        _, create, restore = COMMANDS["snapkeep"]
        observe(lab, tool, f"{data}: create", create)
        observe(lab, tool, f"{data}: restore", restore)
        check_equal(lab.source, lab.out)
        remove(lab.out)
