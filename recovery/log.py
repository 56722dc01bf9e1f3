"""Finds a store's state from its log, in either format, and applies all that can be read of a damaged one."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from blake3 import blake3
from files import FAILURES, ZEROS, Files
from records import FLOOR, NEEDED_TO_READ, ROTATION, Change, Listing, Reader

Changes = list[tuple[Any, ...]]
LOG_FILE = re.compile(r"log/([0-9]{9})/(\1[0-9]{3})(|\.copy|\.summary|\.base|\.base\.copy)")


class LogEntry(NamedTuple):
    hash: bytes
    previous: bytes
    floor: int
    changes: Changes
    summary: Changes | None


class Log:
    """Problems are kept instead of reported, since around a rotation the log may be tried with the wrong key."""

    def __init__(self, files: Files) -> None:
        self.files = files
        self.problems: list[tuple[str, object]] = []
        self.is_damaged = False  # whether the state may lack something
        self.suffixes: dict[int, set[str]] = defaultdict(set)
        for file in files.root.glob("log/*/*"):
            if match := LOG_FILE.fullmatch(str(file.relative_to(files.root))):
                self.suffixes[int(match[2])].add(match[3])
        self.packs: dict[str, bool] = {}  # whether each live pack is marked damaged
        self.histories: dict[str, dict[bytes, Listing]] = defaultdict(dict)
        self.removed_keys: set[bytes] = set()
        self.master: bytes | None = None  # the master key's fingerprint, if it has been rotated
        for changes in reversed(list(self.walk_back())):
            for change in changes:
                self.apply(change)

    def damaged(self, problem: str) -> None:
        self.is_damaged = True
        self.problems.append(("log", problem))

    def lost(self, first: int, last: int) -> None:
        self.damaged(f"entry {first} is lost" if first == last else f"entries {first} to {last} are lost")

    def walk_back(self) -> Iterator[Changes]:
        """The changes of each entry from the head on, and last those that make the state before them."""
        floor, after, expected = 0, 0, ZEROS
        for number in sorted(self.suffixes, reverse=True):
            if number < floor:
                break
            if after > number + 1:
                self.lost(number + 1, after - 1)
                expected = ZEROS
            after = number
            entry = self.entry(number) if number > floor else None
            if entry and expected not in (ZEROS, entry.hash):
                self.damaged(f"entry {number} is not the one that the next entry names")
            # Where the entry that named the floor is lost, the base itself is the only sign of it.
            state = self.state(number, ".summary", entry.hash) if entry else self.stand_in(number, expected)
            if state := state or (entry.summary if entry else None):
                yield state
                return
            if entry:
                yield entry.changes
                floor = max(floor, entry.floor)
            elif number > floor:
                self.lost(number, number)
            expected = entry.previous if entry else ZEROS
        if floor:
            self.damaged(f"the base that stands for entries 1 to {floor} is lost")
        elif after > 1:
            self.lost(1, after - 1)
        elif not after and any(self.files.root.glob("packs/*")):
            self.damaged("has no entries, although there are packs")

    def records(self, number: int, suffix: str) -> Iterator[tuple[bytes, bytes]]:
        """The hash and the record of each copy of a file that opens."""
        path = f"log/{number // 1000:09}/{number:012}{suffix}"
        has_copy = suffix + ".copy" in self.suffixes[number]
        if has_copy or suffix in self.suffixes[number]:
            for name in (path, path + ".copy") if has_copy else (path,):
                try:
                    data = self.files.read(name)
                    yield blake3(data).digest(), self.files.unseal(path, data[:32], 32, data[32:])
                except FAILURES as error:
                    self.problems.append((name, error if isinstance(error, OSError) else "is damaged"))

    def entry(self, number: int) -> LogEntry | None:
        for hash, record in self.records(number, ""):
            try:
                if record[:1] > b"\1":
                    raise SystemExit(f"log entry {number} is of a later format: use that release's recovery tool")
                r = Reader(record)
                if (needed := r.field(NEEDED_TO_READ)) and (features := needed.many(needed.blob)):
                    raise SystemExit(f"the store needs the feature {features[0]!r}: use a later recovery tool")
                floor = field.uint(number) if (field := r.field(FLOOR)) else 0
                previous, _, changes, summary = r.last((r.blob(), r.nanos(), r.many(r.change), r.option(r.state)))
                if summary:
                    summary += self.fields_of_summary(r, changes)
                return LogEntry(hash, previous, floor, changes, summary)
            except ValueError as error:
                self.problems.append((f"log entry {number}", error))
        return None

    @staticmethod
    def fields_of_summary(r: Reader, changes: Changes) -> Changes:
        """In an entry, the state's fields follow the entry's own and those of each listing in its changes."""
        return r.store_fields(1 + sum(change[0] in (Change.ADD_SNAPSHOT, Change.RELIST) for change in changes))

    def stand_in(self, number: int, hash: bytes) -> Changes | None:
        return self.state(number, ".base", hash) or self.state(number, ".summary", hash)

    def state(self, number: int, suffix: str, hash: bytes) -> Changes | None:
        """The state in a summary or a base, if it is that of the entry with this hash. Zeros accept any."""
        for _, record in self.records(number, suffix):
            try:
                r = Reader(record)
                entry, state = r.last((r.blob(), r.state()))
                if hash in (ZEROS, entry):
                    return state + r.store_fields(0)
            except ValueError as error:
                self.problems.append((f"the summary of log entry {number}", error))
        return None

    def apply(self, change: tuple[Any, ...]) -> None:
        match change:
            case Change.ADD_PACK, (name, damaged):
                self.packs[name] = damaged
            case Change.RETIRE_PACK, name:
                self.packs.pop(name, None)
            case Change.MARK_DAMAGED, name if name in self.packs:
                self.packs[name] = True
            case Change.ADD_SNAPSHOT, source, listing:
                self.histories[source][listing.id] = listing
            case Change.FORGET, source, id:
                self.histories[source].pop(id, None)
            case Change.RELIST, source, id, listing:
                # After damage, the listing that it replaces may have been in a lost entry.
                if self.histories[source].pop(id, None) or self.is_damaged:
                    self.histories[source][listing.id] = listing
            case Change.REMOVE_KEY, id:
                self.removed_keys.add(id)
            case Change.SET_ON_STORE, number, value if number == ROTATION and value:
                r = Reader(b"\0" + value)
                _, self.master = r.uint(), r.blob()
