#!/usr/bin/env python3
"""List and extract the snapshots of a local snapkeep store. Written from store-format.md; see docs/recovery.md."""

import argparse
import getpass
import json
import os
import re
import signal
import stat
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, TypeVar

import zstandard
from blake3 import blake3
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id

T = TypeVar("T")
Extent = tuple[int, bytes, int]  # kind, id, size
Base = tuple[bytes, int]  # id and depth; empty and 0 for a whole object
Copy = tuple[tuple[str, int, int, Base], int, int]  # (pack, offset, length, base), start, size
MAX_CONTENT, ZEROS = 64 << 20, bytes(32)
CHUNK, HOLE, LIST = range(3)
FILE, DIR, SYMLINK, FIFO, CHAR, BLOCK, GAP = range(7)
FAILURES = (ValueError, OverflowError, OSError, zstandard.ZstdError)
exit_code = 0


def report(subject: str | bytes, problem: object, code: int = 3) -> None:
    """Name a problem on one line. Code 0 is for a remark."""
    global exit_code
    exit_code = code or exit_code
    line = f"{os.fsdecode(subject)}: {getattr(problem, 'strerror', None) or problem}"
    print("".join(c if c.isprintable() else repr(os.fsencode(c))[2:-1] for c in line), file=sys.stderr)


def need(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


class Listing(NamedTuple):
    id: bytes
    version: str
    created: int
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


class Reader:
    """Decodes one record. Python evaluates from left to right, so a tuple of calls reads fields in order."""

    def __init__(self, data: bytes) -> None:
        need(data[:1] == b"\0", "unknown record version")
        self.data, self.at = data, 1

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
        return Listing(id, version, created // 10**9, files)

    def pack(self) -> tuple[str, bool]:
        name, _, _ = self.file_name(), self.uint(), self.option(lambda: (self.uint(), self.nanos()))
        return name, bool(self.uint(2))

    def segment(self) -> str:
        return (self.file_name(), self.uint(), self.uint())[0]

    def history(self) -> tuple[str, list[Listing]]:
        source, *_ = self.source(), self.uint(), self.option(self.blob), self.uint(), self.option(self.blob)
        return source, self.many(self.listing)

    def change(self) -> tuple[Any, ...]:
        fields: list[list[Callable[[], object]]] = [[self.pack], [self.file_name], [self.file_name], [self.segment]]
        fields += [[self.file_name], [self.source, self.listing], [self.source, self.blob], [self.source, self.version]]
        fields += [[self.uint], [self.blob], [self.uint], [self.source, self.blob]]
        return (kind := self.uint(len(fields))), *(field() for field in fields[kind])

    def summary(self) -> list[tuple[Any, ...]]:
        """A state, as the changes that lead to it from the empty one."""
        changes: list[tuple[Any, ...]] = [(5, name, one) for name, each in self.many(self.history) for one in each]
        changes += self.many(lambda: (0, self.pack())) + self.many(lambda: (3, self.segment()))
        changes += [(8, self.uint()), *self.many(lambda: (9, self.blob())), *self.many(lambda: (10, self.uint()))]
        return changes

    def base(self) -> Base:
        return self.option(lambda: (self.blob(), self.uint(9))) or (b"", 0)

    def block(self) -> tuple[int, Base, list[tuple[bytes, int, int]]]:
        return self.uint(), self.base(), self.many(lambda: (self.blob(), self.uint(4), self.uint()))

    def extent(self) -> Extent:
        return (kind := self.uint(3)), b"" if kind == HOLE else self.blob(), self.uint()

    def entry(self) -> Entry:
        mode, owner, mtime = self.uint(0o10000), (self.uint(), self.uint()), self.nanos()
        xattrs, node = self.many(lambda: (self.blob(), self.blob())), self.uint(7)
        content, form = (self.many(self.extent), self.uint(4)) if node == FILE else ([], 0)
        if form == 3:
            self.many(self.blob)
        data = self.blob() if node in (DIR, SYMLINK, GAP) else b""
        device = self.uint() if node in (CHAR, BLOCK) else 0
        return Entry(mode, owner, mtime, xattrs, node, content, form, data, device, self.option(self.blob))


class Store:
    def __init__(self, root: Path, key_file: Path | None) -> None:
        self.root, self.master = root.absolute(), ZEROS
        self.copies: dict[bytes, list[Copy]] = defaultdict(list)
        self.block = lru_cache(maxsize=16)(self.read_block)
        body = self.either("config", lambda b: b[:-66] if b[-65:-1] == blake3(b[:-66]).hexdigest().encode() else b"")
        need(body, "not a snapkeep store, or neither copy of its config can be read")
        line, authenticator = body.split(b"\n")
        config = json.loads(line)
        need(config["format"] == 1, f"unknown format {config['format']}")
        need(not config["features"], f"unknown features {config['features']}")
        self.id, self.encrypted = bytes.fromhex(config["id"]), config["encrypted"]
        need(self.encrypted or not key_file, "a key file was given, but the store is not encrypted")
        for slot, self.master in self.unlock(key_file) if self.encrypted else [(b"", ZEROS)]:
            expected = blake3(line, key=self.key(self.master, "config", ZEROS)).hexdigest()
            need(authenticator == expected.encode(), "config has been altered")
            if slot not in self.read_log():
                return
        raise ValueError("no key of the store opens with this key file or password")

    def read(self, path: str, offset: int = 0, length: int = MAX_CONTENT + 49) -> bytes:
        need(offset >= 0 and length <= MAX_CONTENT + 49, "a frame's length is out of range")
        with open(self.root / path, "rb") as file:
            return os.pread(file.fileno(), min(length, os.fstat(file.fileno()).st_size), offset)

    def either(self, path: str, checked: Callable[[bytes], bytes]) -> bytes:
        """The body of a file that is stored twice, or nothing if neither passes its checksum."""
        for name in (path, path + ".copy"):
            with suppress(OSError):
                if body := checked(self.read(name, 0, 64 << 10)):
                    return body
                report(name, "fails its checksum")
        return b""

    def key(self, master: bytes, path: str, salt: bytes) -> bytes:
        return blake3(master + self.id + salt + path.encode(), derive_key_context="snapkeep 1 file key").digest()

    def unlock(self, key_file: Path | None) -> Iterator[tuple[bytes, bytes]]:
        """The id of each slot that the secret opens, with the master key."""
        secret = key_file.read_bytes() if key_file else os.environb.get(b"SNAPKEEP_PASSWORD")
        if secret is None:
            need(sys.stdin.isatty(), "the store is encrypted: give --key-file or set SNAPKEEP_PASSWORD")
            secret = os.fsencode(getpass.getpass())
        secret = secret.removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n")
        for path in sorted({f"keys/{file.stem}" for file in self.root.glob("keys/" + "[0-9a-f]" * 16 + "*")}):
            with suppress(InvalidTag, *FAILURES):  # a slot that does not fit: try the next
                r = Reader(self.either(path, lambda b: b[:-32] if b[-32:] == blake3(b[:-32]).digest() else b""))
                slot, store_id, _ = r.blob(), r.blob(), r.nanos()
                cost = r.option(lambda: (r.uint(2**20 + 1), r.uint(17), r.uint()))
                salt, wrapped = r.last((r.blob(), r.blob()))
                need(store_id == self.id and (cost or len(secret.strip()) == 64), "not this slot")
                kdf = cost and Argon2id(salt=salt, length=32, memory_cost=cost[0], iterations=cost[1], lanes=cost[2])
                wrapping = kdf.derive(secret) if kdf else bytes.fromhex(secret.decode())
                yield slot, AESGCM(self.key(wrapping, path, salt)).decrypt(bytes(12), wrapped, None)

    def unseal(self, path: str, salt: bytes, offset: int, frame: bytes, base: bytes = b"") -> bytes:
        key, position, inside = self.key(self.master, path, salt), offset.to_bytes(8, "little"), b""
        if self.encrypted:
            with suppress(InvalidTag):
                inside = AESGCM(key).decrypt(position + bytes(4), frame, None)
        elif blake3(frame[:-16] + position, key=key).digest(16) == frame[-16:]:
            inside = frame[:-16]
        need(inside[-1:] in (b"\0", b"\1"), f"the frame at {offset} of {path} is damaged")
        if inside[-1] == 0:
            return inside[:-1]
        need(0 <= zstandard.frame_content_size(inside) <= MAX_CONTENT, "a frame's content is too large")
        prefix = zstandard.ZstdCompressionDict(base, dict_type=zstandard.DICT_TYPE_RAWCONTENT) if base else None
        return zstandard.ZstdDecompressor(dict_data=prefix).decompress(inside[:-1])

    def read_log(self) -> set[bytes]:
        """Find the state, and return the removed keys."""
        names = (str(file.relative_to(self.root)) for file in self.root.glob("log/*/*"))
        paths = sorted((name for name in names if re.fullmatch(r"log/([0-9]{9})/\1[0-9]{3}", name)), reverse=True)
        changes: list[tuple[Any, ...]] = []  # the newest first
        after, expected = None, ZEROS
        for path in paths:
            if after and after != int(path[-12:]) + 1:
                report("log", f"entries {int(path[-12:]) + 1} to {after - 1} are missing")
                expected = ZEROS
            after, wanted, expected = int(path[-12:]), expected, ZEROS
            try:
                data = self.read(path)
                r = Reader(self.unseal(path, data[:32], 32, data[32:]))
                expected, _, own, summary = r.last((r.blob(), r.nanos(), r.many(r.change), r.option(r.summary)))
            except FAILURES as error:
                report(path, error)
                continue
            if wanted not in (ZEROS, blake3(data).digest()):
                report(path, "is not the entry that the next one names")
            changes += reversed(summary or own)
            if summary:
                break
        else:
            if after and after > 1:
                report("log", f"entries 1 to {after - 1} are missing")
        self.packs: dict[str, bool] = {}  # whether each live pack is marked damaged
        self.listings: dict[tuple[str, bytes], Listing] = {}
        for change in reversed(changes):
            match change:
                case 0, (name, damaged):
                    self.packs[name] = damaged
                case 1, name:
                    self.packs.pop(name, None)
                case 2, name if name in self.packs:
                    self.packs[name] = True
                case 5, source, listing:
                    self.listings.pop((source, listing.id), None)
                    self.listings[source, listing.id] = listing
                case 6, source, id:
                    self.listings.pop((source, id), None)
        return {change[1] for change in changes if change[0] == 9}

    def read_block(self, path: str, offset: int, length: int, base: Base = (b"", 0)) -> bytes:
        prefix = self.get(*base) if base[0] else b""
        return self.unseal(path, bytes.fromhex(path[-64:]), offset, self.read(path, offset, length), prefix)

    def read_directories(self) -> None:
        """Map ids to copies. After damage, look in the other packs too: a lost entry may have added them."""
        others = {file.name for file in self.root.glob("packs/*-" + "[0-9a-f]" * 64)} if exit_code else set()
        for name in sorted(self.packs, key=self.packs.__getitem__) + sorted(others - self.packs.keys()):
            path, offset = f"packs/{name}", 0
            try:
                end = (self.root / path).stat().st_size - 4
                length = int.from_bytes(self.read(path, end, 4), "little")
                r = Reader(self.read_block(path, end - length, length))
                for length, base, members in r.last(r.many(r.block)):
                    block, start, offset = (path, offset, length, base), 0, offset + length
                    for id, _, size in members:
                        self.copies[id].append((block, start, size))
                        start += size
            except FAILURES as error:
                report(path, error)
                self.read_index(name)

    def read_index(self, pack: str) -> None:
        """Find the objects of a pack whose directory is damaged."""
        for file in self.root.glob("index/*-" + "[0-9a-f]" * 64):
            path, at, covered = f"index/{file.name}", 0, [pack]
            with suppress(*FAILURES):
                while pack in covered and (length := int.from_bytes(self.read(path, at, 4), "little")):
                    r = Reader(self.read_block(path, at + 4, length))
                    if at == 0:
                        covered = r.many(r.file_name)
                    for _ in range(r.uint() if at else 0):
                        id, which, (offset, span, start, size, _) = r.blob(), r.uint(), [r.uint() for _ in range(5)]
                        base = r.base()
                        if covered[which : which + 1] == [pack]:
                            self.copies[id].append(((f"packs/{pack}", offset, span, base), start, size))
                    at += 4 + length

    def get(self, id: bytes, depth_below: int = 9) -> bytes:
        problem = f"object {id.hex()[:16]} is missing"
        for block, start, size in self.copies.get(id, []):
            try:
                if block[3][1] < depth_below:
                    data = self.block(*block)[start : start + size]
                    need(blake3(data).digest() == id, f"object {id.hex()[:16]} has the wrong hash")
                    return data
            except FAILURES as error:
                problem = str(error)
        raise ValueError(problem)


class Extractor:
    """Makes each name afresh in the working directory, so it never follows a link and no path is too long."""

    def __init__(self, store: Store, root: int) -> None:
        self.store, self.root = store, root
        self.links: dict[bytes, tuple[bytes, Entry]] = {}

    def directory(self, tree: bytes, path: bytes, is_shard: bool = False) -> None:
        need(path.count(b"/") <= 1024, "directories nest too deeply")
        r = Reader(self.store.get(tree))
        if r.uint(1 if is_shard else 2):
            for first, leaf in r.last(r.many(lambda: (r.blob(), r.blob()))):
                try:
                    self.directory(leaf, path, True)
                except FAILURES as error:
                    report(path, f"the names from {os.fsdecode(first)} to the next shard are lost: {error}")
            return
        entries = r.last(r.many(lambda: (r.blob(), r.entry())))
        names = [name for name, _ in entries]
        need(names == sorted(set(names)), "a tree's names repeat or are out of order")
        need(not any(n in (b"", b".", b"..") or b"/" in n or b"\0" in n for n in names), "a tree has an unsafe name")
        for name, entry in entries:
            try:
                self.create(name, entry, path + b"/" + name)
            except FAILURES as error:
                report(path + b"/" + name, f"not restored: {getattr(error, 'strerror', None) or error}")

    def create(self, name: bytes, entry: Entry, path: bytes) -> None:
        need(entry.node != GAP, f"a gap in the snapshot: {os.fsdecode(entry.data) if entry.node == GAP else ''}")
        if entry.link in self.links and self.links[entry.link][1] == entry:
            try:
                return os.link(self.links[entry.link][0], name, src_dir_fd=self.root, follow_symlinks=False)
            except OSError as error:
                report(path, f"a copy instead of a hard link: {error.strerror}")
        if entry.node == FILE:
            with open(name, "xb") as file:
                try:
                    self.write(file, entry.content)
                    file.truncate()
                except BaseException:
                    os.unlink(name)
                    raise
            if entry.form >= 2:
                report(path, "changed while it was saved" if entry.form == 2 else "has only its accepted keys", 0)
        elif entry.node == DIR:
            os.mkdir(name)
            os.chdir(name)
            try:
                self.directory(entry.data, path)
            finally:
                os.chdir("..")
        elif entry.node == SYMLINK:
            os.symlink(entry.data, name)
        else:
            kind = {FIFO: stat.S_IFIFO, CHAR: stat.S_IFCHR, BLOCK: stat.S_IFBLK}[entry.node]
            os.mknod(name, kind | 0o600, entry.device)
        if entry.link is not None and entry.node != DIR:
            self.links.setdefault(entry.link, (path, entry))
        set_metadata(name, entry, path)

    def write(self, file: BinaryIO, content: list[Extent], depth: int = 0) -> None:
        need(depth <= 8, "chunk lists nest too deeply")
        for kind, id, size in content:
            end = file.tell() + size
            if kind == CHUNK:
                file.write(self.store.get(id))
            elif kind == HOLE:
                file.seek(end)
            else:
                r = Reader(self.store.get(id))
                self.write(file, r.last(r.many(r.extent)), depth + 1)
            need(file.tell() == end, "an extent has the wrong size")


def set_metadata(name: bytes, entry: Entry, path: bytes) -> None:
    """The owner goes first, since changing it clears set-id bits and capabilities."""
    mode = entry.mode
    try:
        os.chown(name, *entry.owner, follow_symlinks=False)
    except OSError as error:
        mode &= ~(stat.S_ISUID | stat.S_ISGID)  # they would grant another owner's rights
        if os.geteuid() == 0:
            report(path, f"owner not restored: {error.strerror}")
    for key, value in reversed(entry.xattrs):  # user.* needs the write permission that an ACL may take away
        try:
            os.setxattr(name, key, value, follow_symlinks=False)
        except OSError as error:
            report(path, f"attribute {os.fsdecode(key)} not restored: {error.strerror}")
    try:
        os.utime(name, ns=(time.time_ns(), entry.mtime), follow_symlinks=False)
        if entry.node != SYMLINK:
            os.chmod(name, mode)
    except FAILURES as error:
        report(path, f"time or mode not restored: {error}")


def extract(store: Store, prefix: str, target: Path) -> None:
    ids = {id for _, id in store.listings if id.hex().startswith(prefix.lower())}
    need(len(ids) == 1, f"{len(ids) or 'no'} snapshots have an id that starts with {prefix!r}")
    store.read_directories()
    r = Reader(store.get(ids.pop()))
    _ = r.source(), r.option(r.blob), r.nanos(), r.blob()
    if r.uint(3) == 2:
        r.many(r.extent)
    root, _, outside = r.entry(), [r.uint() for _ in range(3)], r.many(r.blob)
    need(root.node == DIR, "the snapshot's root is not a directory")
    store.get(root.data)  # fail before anything is made
    os.umask(0o077)  # nobody else can reach into the target until it is complete
    target.mkdir(0o700)
    os.chdir(target)
    for acl in ("system.posix_acl_default", "system.posix_acl_access"):
        with suppress(OSError):
            os.removexattr(".", acl)  # inherited from the parent
    sys.setrecursionlimit(5000)
    Extractor(store, os.open(".", os.O_RDONLY)).directory(root.data, b".")
    set_metadata(b".", root, b".")
    for words in outside:
        report("a gap outside the root", words.decode())


def main() -> None:
    parser = argparse.ArgumentParser(description="List and extract the snapshots of a local snapkeep store.")
    parser.add_argument("store", metavar="STORE", type=Path)
    parser.add_argument("--key-file", metavar="FILE", type=Path, help="default: SNAPKEEP_PASSWORD, or a prompt")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("list", help="print NAME@HOST VERSION ID CREATED FILES for each snapshot")
    command = commands.add_parser("extract", help="write a snapshot into a new directory")
    command.add_argument("prefix", metavar="ID_PREFIX")
    command.add_argument("target", metavar="DIR", type=Path)
    args = parser.parse_args()
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        store = Store(args.store, args.key_file)
        if args.command == "extract":
            return extract(store, args.prefix, args.target)
        for (source, id), listing in sorted(store.listings.items(), key=lambda item: item[0][0]):
            created = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(listing.created))
            print(source, listing.version, id.hex(), created, listing.files)
    except FAILURES as error:
        report(f"error: {getattr(error, 'filename', None) or args.store}", error, 1)
    except (KeyboardInterrupt, EOFError):
        report("error", "interrupted", 130)


if __name__ == "__main__":
    main()
    sys.exit(exit_code)
