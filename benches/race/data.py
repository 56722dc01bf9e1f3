"""The data that the benchmarks make for themselves. The same arguments always give the same content."""

import json
import random
import sqlite3
import subprocess
import uuid
from contextlib import closing
from pathlib import Path


def mirror(tree: Path, source: Path) -> None:
    """Makes `source` equal to `tree`, touching only the files that differ, as an upgrade would."""
    subprocess.run(["rsync", "-rlpc", "--inplace", "--delete", f"{tree}/", source], check=True)


def random_file(path: Path, mebibytes: int) -> None:
    rng = random.Random(mebibytes)
    with path.open("wb") as file:
        for _ in range(mebibytes):
            file.write(rng.randbytes(1 << 20))


def small_files(root: Path, count: int, per_directory: int, lines: int = 20) -> None:
    for number in range(count):
        directory = root / f"d{number // per_directory:04}"
        if number % per_directory == 0:
            directory.mkdir()
        (directory / f"note-{number:07}.txt").write_text(f"note {number}\n" * lines)


class AgentHome:
    """Transcripts, notes and a SQLite database, about 250 MB times `scale`, which age a night at a time.

    The text is cut from the C and Python files under `text`.
    """

    def __init__(self, root: Path, text: Path, scale: float = 1) -> None:
        self.root = root
        self.rows, self.transcripts = round(120_000 * scale), max(20, round(300 * scale))
        self.database = root / "state.db"
        self.samples = sorted(path for path in text.rglob("*") if path.suffix in {".c", ".h", ".py"} and path.is_file())
        self.rng = random.Random(0)
        self.night = 0

    def text(self, shortest: int, longest: int) -> str:
        length = self.rng.randrange(shortest, longest)
        whole = self.rng.choice(self.samples).read_text(errors="replace")
        start = self.rng.randrange(max(1, len(whole) - length))
        return whole[start : start + length]

    def key(self) -> str:
        return str(uuid.UUID(int=self.rng.getrandbits(128)))

    def talk(self, transcript: Path | None, fewest: int, most: int) -> None:
        with (transcript or self.root / "sessions" / f"{self.key()}.jsonl").open("a") as file:
            for turn in range(self.rng.randrange(fewest, most)):
                message = {
                    "role": self.rng.choice(["user", "assistant", "toolResult"]),
                    "content": self.text(200, 4000),
                }
                event = {
                    "type": "message",
                    "id": self.key(),
                    "timestamp": self.night * 86400 + turn,
                    "message": message,
                }
                file.write(json.dumps(event) + "\n")

    def record(self, db: sqlite3.Connection, count: int) -> None:
        rows = [(self.key(), self.rng.randrange(500), self.night, self.text(100, 1500)) for _ in range(count)]
        db.executemany("INSERT INTO events (id, session, seen, body) VALUES (?, ?, ?, ?)", rows)

    def build(self) -> None:
        for name in ("sessions", "memory"):
            (self.root / name).mkdir(parents=True)
        with closing(sqlite3.connect(self.database)) as db, db:
            db.execute("PRAGMA journal_mode = WAL")
            db.execute("CREATE TABLE events (n INTEGER PRIMARY KEY, id TEXT UNIQUE, session INT, seen INT, body TEXT)")
            db.execute("CREATE INDEX by_session ON events (session)")
            self.record(db, self.rows)
        for _ in range(self.transcripts):
            self.talk(None, 10, 400)
        for number in range(1000):
            (self.root / "memory" / f"{number:04}.md").write_text(self.text(500, 8000))

    def age(self) -> None:
        """Adds 500 rows and updates 200, extends 20 transcripts and 10 notes, and starts 3 transcripts."""
        self.night += 1
        with closing(sqlite3.connect(self.database)) as db, db:
            self.record(db, 500)
            seen = [(self.night, self.rng.randrange(1, self.rows)) for _ in range(200)]
            db.executemany("UPDATE events SET seen = ? WHERE n = ?", seen)
        for transcript in self.rng.sample(sorted((self.root / "sessions").iterdir()), 20):
            self.talk(transcript, 2, 20)
        for _ in range(3):
            self.talk(None, 10, 60)
        for note in self.rng.sample(sorted((self.root / "memory").iterdir()), 10):
            with note.open("a") as file:
                file.write(self.text(200, 201))


class RewrittenJson:
    """A 30 MB JSON file that is written out whole each night, with a few records changed, added and dropped."""

    def __init__(self, root: Path, text: Path) -> None:
        self.path = root / "memory.json"
        self.source = AgentHome(root, text)
        self.records: list[dict[str, str]] = []

    def entry(self) -> dict[str, str]:
        return {"id": self.source.key(), "text": self.source.text(200, 2000)}

    def build(self) -> None:
        self.records = [self.entry() for _ in range(25_000)]
        self.path.write_text(json.dumps(self.records, indent=1))

    def age(self) -> None:
        rng = self.source.rng
        for _ in range(50):
            self.records[rng.randrange(len(self.records))] = self.entry()
            self.records.insert(rng.randrange(len(self.records)), self.entry())
            del self.records[rng.randrange(len(self.records))]
        self.path.write_text(json.dumps(self.records, indent=1))
