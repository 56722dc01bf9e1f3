"""Decodes the records of a snapkeep store, as store-format.md defines them."""

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

T = TypeVar("T")
Extent = tuple[int, bytes, int]  # kind, id or inline bytes, size
Base = tuple[bytes, int]  # id and depth
WHOLE: Base = (b"", 0)  # the base of an object that is no delta
CHUNK, HOLE, LIST, INLINE = range(4)
FILE, DIR, SYMLINK, FIFO, CHAR, BLOCK, GAP = range(7)
PLAIN, DATABASE, UNSTEADY, KEYS = range(4)
NEEDED_TO_READ, FLOOR, ROTATION = 0, 1, 5  # the fields of a state that a reader needs


class Change(IntEnum):
    ADD_PACK = 0
    RETIRE_PACK = 1
    MARK_DAMAGED = 2
    ADD_SEGMENT = 3
    RETIRE_SEGMENT = 4
    ADD_SNAPSHOT = 5
    FORGET = 6
    RESERVE = 7
    FENCE = 8
    REMOVE_KEY = 9
    RECORD_LOSS = 10
    INHERIT = 11
    RELIST = 12
    SET_ON_STORE = 13
    SET_ON_HISTORY = 14


def need(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


class Listing(NamedTuple):
    id: bytes
    version: str
    created: int  # nanoseconds
    files: int


class Entry(NamedTuple):
    mode: int
    owner: tuple[int, int]
    mtime: int
    xattrs: list[tuple[bytes, bytes]]
    node: int
    content: list[Extent]
    form: int
    data: bytes  # a directory's tree, a symbolic link's target or a gap's reason
    device: int
    link: bytes | None


class KeySlot(NamedTuple):
    id: bytes
    store_id: bytes
    cost: tuple[int, int, int] | None  # Argon2id's KiB, passes and lanes; none for a raw key
    salt: bytes
    wrapped: bytes


class Reader:
    """Decodes one record. Python evaluates from left to right, so a tuple of calls reads fields in order."""

    def __init__(self, data: bytes) -> None:
        need(data[:1] in (b"\0", b"\1"), "unknown record version")
        self.data, self.at = data, 1
        self.fields = self.many(lambda: dict(self.many(lambda: (self.uint(), self.blob())))) if data[0] else []

    def field(self, number: int) -> "Reader | None":
        """A reader for the value of one of the record's own fields."""
        return Reader(b"\0" + self.fields[0][number]) if self.fields and number in self.fields[0] else None

    def store_fields(self, position: int) -> list[tuple[Any, ...]]:
        """The fields of a state, as the changes that set them. `position` is their place among the record's."""
        fields = self.fields[position] if position < len(self.fields) else {}
        return [(Change.SET_ON_STORE, number, value) for number, value in fields.items()]

    def take(self, size: int) -> bytes:
        self.at += size
        need(self.at <= len(self.data), "a record ends early")
        return self.data[self.at - size : self.at]

    def uint(self, below: int = 1 << 64) -> int:
        first = self.take(1)[0]
        value = first if first <= 250 else int.from_bytes(self.take(2 << (first - 251)), "little")
        need(first <= 253 and value < below, "a number in a record is out of range")
        return value

    def blob(self) -> bytes:
        return self.take(self.uint())

    def many(self, item: Callable[[], T]) -> list[T]:
        return [item() for _ in range(self.uint())]

    def option(self, item: Callable[[], T]) -> T | None:
        return item() if self.uint(2) else None

    def last(self, value: T) -> T:
        need(self.at == len(self.data), "bytes follow a record")
        return value

    def nanos(self) -> int:
        n = self.uint()
        return ((n >> 1) ^ -(n & 1)) * 10**9 + self.uint(10**9)

    def file_name(self) -> str:
        return f"{self.uint()}-{self.blob().hex()}"

    def source(self) -> str:
        return f"{self.blob().decode()}@{self.blob().decode()}"

    def version(self) -> str:
        return "salvaged" if (kind := self.uint(3)) == 2 else f"{'vu'[kind]}{self.uint()}"

    def listing(self) -> Listing:
        id, version, _, created = self.blob(), self.version(), self.option(self.blob), self.nanos()
        files, *_ = (self.uint() for _ in range(5))
        return Listing(id, version, created, files)

    def pack(self) -> tuple[str, bool]:
        name, _, _ = self.file_name(), self.uint(), self.option(lambda: (self.uint(), self.nanos()))
        return name, bool(self.uint(2))

    def segment(self) -> str:
        return (self.file_name(), self.uint(), self.uint())[0]

    def history(self) -> tuple[str, list[Listing]]:
        source, *_ = self.source(), self.uint(), self.option(self.blob), self.uint(), self.option(self.blob)
        return source, self.many(self.listing)

    def change(self) -> tuple[Any, ...]:
        """A change's kind, and then its fields."""
        fields: dict[Change, list[Callable[[], object]]] = {
            Change.ADD_PACK: [self.pack],
            Change.RETIRE_PACK: [self.file_name],
            Change.MARK_DAMAGED: [self.file_name],
            Change.ADD_SEGMENT: [self.segment],
            Change.RETIRE_SEGMENT: [self.file_name],
            Change.ADD_SNAPSHOT: [self.source, self.listing],
            Change.FORGET: [self.source, self.blob],
            Change.RESERVE: [self.source, self.version],
            Change.FENCE: [self.uint],
            Change.REMOVE_KEY: [self.blob],
            Change.RECORD_LOSS: [self.uint],
            Change.INHERIT: [self.source, self.blob],
            Change.RELIST: [self.source, self.blob, self.listing],
            Change.SET_ON_STORE: [self.uint, lambda: self.option(self.blob)],
            Change.SET_ON_HISTORY: [self.source, self.uint, lambda: self.option(self.blob)],
        }
        kind = Change(self.uint(len(Change)))
        return kind, *(field() for field in fields[kind])

    def state(self) -> list[tuple[Any, ...]]:
        """A state, as the changes that lead to it from the empty one. There is always at least one."""
        return [
            *((Change.ADD_SNAPSHOT, source, one) for source, listings in self.many(self.history) for one in listings),
            *self.many(lambda: (Change.ADD_PACK, self.pack())),
            *self.many(lambda: (Change.ADD_SEGMENT, self.segment())),
            (Change.FENCE, self.uint()),
            *self.many(lambda: (Change.REMOVE_KEY, self.blob())),
            *self.many(lambda: (Change.RECORD_LOSS, self.uint())),
        ]

    def slot(self) -> KeySlot:
        id, store_id, _ = self.blob(), self.blob(), self.nanos()
        cost = self.option(lambda: (self.uint(2**20 + 1), self.uint(17), self.uint()))
        return KeySlot(id, store_id, cost, self.blob(), self.blob())

    def snapshot(self) -> tuple[Entry, list[bytes]]:
        """The root and the gaps outside it. The fields after those are left unread."""
        _ = self.source(), self.option(self.blob), self.nanos(), self.blob()
        if self.uint(3) == 2:  # a safety snapshot's scope
            self.many(self.extent)
        root, _ = self.entry(), [self.uint() for _ in range(3)]
        return root, self.many(self.blob)

    def base(self) -> Base:
        return self.option(lambda: (self.blob(), self.uint(9))) or WHOLE

    def block(self) -> tuple[int, Base, list[tuple[bytes, int, int]]]:
        return self.uint(), self.base(), self.many(lambda: (self.blob(), self.uint(4), self.uint()))

    def extent(self) -> Extent:
        kind = self.uint(4)
        data = b"" if kind == HOLE else self.blob()
        return kind, data, len(data) if kind == INLINE else self.uint()

    def entry(self) -> Entry:
        mode, owner, mtime = self.uint(0o10000), (self.uint(), self.uint()), self.nanos()
        xattrs, node = self.many(lambda: (self.blob(), self.blob())), self.uint(7)
        content, form = (self.many(self.extent), self.uint(4)) if node == FILE else ([], PLAIN)
        if form == KEYS:
            self.many(self.blob)
        data = self.blob() if node in (DIR, SYMLINK, GAP) else b""
        device = self.uint() if node in (CHAR, BLOCK) else 0
        return Entry(mode, owner, mtime, xattrs, node, content, form, data, device, self.option(self.blob))
