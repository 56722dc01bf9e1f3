"""snapkeep against itself: how its costs grow with age, cores, files, bytes and the store."""

import io
import sqlite3
import statistics
import subprocess
import tarfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from data import mirror, random_file, small_files
from lab import Lab
from measure import Cost, check_equal, megabytes, remove, settle
from tools import EARLIER, Tool

# A smaller file would lie in its tree, and be no object.
OBJECT_SIZE = 300


def typical(tool: Tool, script: str) -> Cost:
    """The median of several runs, for commands so short that one says little."""
    costs = sorted((tool.run(script) for _ in range(9)), key=lambda cost: cost.seconds)
    return costs[len(costs) // 2]


def checked_restore(lab: Lab, tool: Tool) -> Cost:
    cost = tool.restore()
    check_equal(lab.source, lab.out)
    remove(lab.out)
    return cost


@contextmanager
def being_written(database: Path) -> Iterator[None]:
    """Keeps a database open, and commits a small change to it a hundred times a second."""
    stop, started = threading.Event(), threading.Event()

    def write() -> None:
        with closing(sqlite3.connect(database, isolation_level=None)) as db:
            db.execute("PRAGMA synchronous = NORMAL")
            while not stop.wait(0.01):
                db.execute("UPDATE events SET seen = seen + 1 WHERE n = 1")
                started.set()

    writer = threading.Thread(target=write)
    writer.start()
    started.wait()
    try:
        yield
    finally:
        stop.set()
        writer.join()


def open_database(lab: Lab) -> None:
    """Seven nights with the database closed, and seven with it open and being written, taking turns."""
    home, tool = lab.agent_home(), lab.snapkeep()
    settle()
    tool.backup()
    nights: dict[str, list[tuple[float, float]]] = {"closed": [], "open": []}
    for state in ["closed", "open"] * 7:
        home.age()
        settle()
        before = megabytes(tool.store)
        if state == "open":
            with being_written(home.database):
                cost = tool.backup()
        else:
            cost = tool.backup()
        nights[state].append((cost.seconds, megabytes(tool.store) - before))
    for state, figures in nights.items():
        lab.note("a night, s", state, statistics.median(seconds for seconds, _ in figures))
        lab.note("seven nights, MB added", state, sum(added for _, added in figures))


def cores(lab: Lab) -> None:
    """A first backup of a real tree and of its tar file, on one core and on two."""
    for what in ("tree", "tarball"):
        lab.clear()
        if what == "tree":
            mirror(lab.tree(), lab.source)
        else:
            subprocess.run(["tar", "-cf", lab.source / "tree.tar", "-C", lab.tree(), "."], check=True)
        for column, cpus in [("two cores", "0,1"), ("one core", "0")] * 3:
            cost = lab.snapkeep().run(f"taskset -c {cpus} snapkeep snapshot create ./")
            lab.note(f"{what}, s", column, cost.seconds)
            lab.note(f"{what}, CPU s", column, cost.cpu)


def files(lab: Lab) -> None:
    """A hundred thousand small files and a million, in directories of a thousand."""
    for count in (100_000, 1_000_000):
        measure_files(lab, count, 1000)


def one_directory(lab: Lab) -> None:
    """The same, all in one directory."""
    for count in (100_000, 1_000_000):
        measure_files(lab, count, count)


def measure_files(lab: Lab, count: int, per_directory: int) -> None:
    lab.clear()
    small_files(lab.source, count, per_directory)
    settle()
    tool = lab.snapkeep()
    costs = {"first backup": tool.backup(), "unchanged": tool.backup()}
    lab.warm_up()
    costs["restore"] = checked_restore(lab, tool)
    for what, cost in costs.items():
        lab.note(f"{what}, s", f"{count:,} files", cost.seconds)
        lab.note(f"{what}, peak MB", f"{count:,} files", cost.peak_mb)


def in_place(lab: Lab) -> None:
    """The memory that a restore in place takes for each path, when 20,000 and then 100,000 small files have changed."""
    for name in lab.contestants(["snapkeep", EARLIER]):
        peaks = {}
        for count in (20_000, 100_000):
            lab.clear()
            small_files(lab.source, count, 1000, lines=50)
            tool = Tool(name, lab.path).init()
            tool.backup()
            for file in lab.source.glob("*/*"):
                with file.open("a") as text:
                    text.write("changed\n")
            peaks[count] = tool.run(f"{name} snapshot restore src --yes --quiet").peak_mb
        lab.note("100,000 paths, peak MB", name, peaks[100_000])
        lab.note("each further path, B", name, (peaks[100_000] - peaks[20_000]) * 1e6 / 80_000)


def large_file(lab: Lab) -> None:
    """A file of one GiB and one of ten. Each MiB is one 16 KiB of noise repeated, to spare the disk a large store."""
    for gibibytes in (1, 10):
        lab.clear()
        path = lab.source / "large.bin"
        random_file(path, 16 * gibibytes)
        noise = path.read_bytes()
        with path.open("wb") as file:
            for start in range(0, len(noise), 16 << 10):
                file.write(noise[start : start + (16 << 10)] * 64)
        tool = lab.snapkeep()
        lab.note("backup, peak MB", f"{gibibytes} GiB", tool.backup().peak_mb)
        digest = tool.run("cksum <large.bin; rm large.bin").stdout
        lab.note("restore, peak MB", f"{gibibytes} GiB", tool.restore().peak_mb)
        if tool.run('cksum <"$OUT/large.bin"').stdout != digest:
            raise SystemExit("the large file was restored wrongly")


def import_objects(tool: Tool, batch: int, count: int) -> None:
    """Adds `count` distinct objects to the store, as a tar stream of small files."""
    command = ["snapkeep", "import", f"filler{batch}", "-", "--quiet"]
    with subprocess.Popen(command, env=tool.environment(), stdin=subprocess.PIPE) as importer:
        assert importer.stdin is not None
        headers = []
        for number in range(1000):
            member = tarfile.TarInfo(f"0000/{number:03}")
            member.size = OBJECT_SIZE
            headers.append(member.tobuf(tarfile.USTAR_FORMAT))
        for directory in range(count // 1000):
            # The directory's digits replace the zeros in each header, and raise its checksum by their sum.
            name, extra, stream = b"%04d" % directory, sum(map(int, str(directory))), io.BytesIO()
            for number, header in enumerate(headers):
                checksum = b"%06o" % (int(header[148:154], 8) + extra)
                stream.write(name + header[4:148] + checksum + header[154:])
                stream.write((b"%04d%s%08d" % (batch, name, number)).ljust(512, b"\0"))
            importer.stdin.write(stream.getvalue())
        importer.stdin.write(bytes(1024))
    if importer.returncode:
        raise SystemExit("import failed")


def many_objects(lab: Lab) -> None:
    """A create of a hundred small files, ten of them new, in an empty store and in one of ten million objects."""
    small_files(lab.source, 100, 100)
    tool = lab.snapkeep()
    create = 'for n in 0 1 2 3 4 5 6 7 8 9; do echo "$$ $n" >"new$n"; done; snapkeep snapshot create ./'
    for column, batches in (("empty store", 0), ("10 million objects", 10)):
        for batch in range(batches):
            import_objects(tool, batch, 1_000_000)
        cost = typical(tool, create)
        lab.note("small create, ms", column, cost.seconds * 1000)
        lab.note("small create, peak MB", column, cost.peak_mb)


def many_snapshots(lab: Lab) -> None:
    """A list and an unchanged create, with ten snapshots of the source in the store and with ten thousand."""
    small_files(lab.source, 100, 100)
    settle()
    tool = lab.snapkeep()
    for column, more in (("10 snapshots", 10), ("10,000 snapshots", 9981)):
        tool.run(f"for n in $(seq {more}); do snapkeep snapshot create ./ --quiet; done")
        lab.note("list, ms", column, typical(tool, "snapkeep snapshot list src >/dev/null").seconds * 1000)
        lab.note("unchanged create, ms", column, typical(tool, "snapkeep snapshot create ./").seconds * 1000)


def upkeep(lab: Lab) -> None:
    """On a real tree: a full verify beside a restore, and one file put right in place beside an unchanged create."""
    mirror(lab.tree(), lab.source)
    settle()
    tool = lab.snapkeep()
    tool.backup()
    lab.note("verify, against a restore, s", "reference", checked_restore(lab, tool).seconds)
    lab.note("verify, against a restore, s", "measured", tool.run("snapkeep verify").seconds)
    row = "one file restored in place, against an unchanged create, s"
    lab.note(row, "reference", typical(tool, "snapkeep snapshot create ./").seconds)
    victim = next(path for path in sorted(lab.source.rglob("*")) if path.is_file())
    for _ in range(5):
        victim.write_text(f"spoilt at {time.time()}")
        lab.note(row, "measured", tool.run("snapkeep snapshot restore src --yes").seconds)
    check_equal(lab.tree(), lab.source)
