"""Adds a large file, a database and a link to a directory. Their contents are the same on every run."""

import random
import sqlite3
import sys
from pathlib import Path

MIB = 1 << 20

folder = Path(sys.argv[1])
seeded = random.Random(1)

with (folder / "large.bin").open("wb") as large:
    large.write(bytes(MIB))
    large.write(seeded.randbytes(16 * MIB))
    words = [seeded.randbytes(4).hex().encode() for _ in range(500)]
    large.write(b" ".join(seeded.choices(words, k=MIB)))
    # Where data repeats, many places are equally good for a cut, and each architecture has to choose the same one.
    for period in (1, 3, 17, 1000, 70_001):
        large.write(seeded.randbytes(period) * (MIB // period))

database = sqlite3.connect(folder / "notes.db")
database.execute("create table notes (id integer primary key, body text)")
database.executemany("insert into notes values (?, ?)", [(n, seeded.randbytes(100).hex()) for n in range(5000)])
database.commit()
database.close()

(folder / "link").symlink_to("large.bin")
