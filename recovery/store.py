"""Opens a local snapkeep store, finds its state, and gets objects by their ids."""

import getpass
import json
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import zstandard
from blake3 import blake3
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from records import WHOLE, Base, Change, Listing, Reader, need

MAX_CONTENT = 64 << 20
MAX_READ = 32 + MAX_CONTENT + 1 + 16  # a log entry: salt, content, last byte, tag
ZEROS = bytes(32)
FAILURES = (ValueError, OverflowError, OSError, zstandard.ZstdError)


class Block(NamedTuple):
    path: str
    offset: int
    length: int
    base: Base = WHOLE


class Copy(NamedTuple):
    block: Block
    start: int
    size: int


class Store:
    def __init__(self, root: Path, key_file: Path | None, report: Callable[[str, object], None]) -> None:
        self.root, self.master, self.report = root.absolute(), ZEROS, report
        self.damage_seen = False
        self.copies: dict[bytes, list[Copy]] = defaultdict(list)
        self.block = lru_cache(maxsize=16)(self.read_block)
        body = self.either("config", lambda b: b[:-66] if b[-65:-1] == blake3(b[:-66]).hexdigest().encode() else b"")
        need(body, "not a snapkeep store, or neither copy of its config can be read")
        line, authenticator = body.split(b"\n")
        config = json.loads(line)
        need(config.get("format") == 1, f"unknown format {config.get('format')}")
        need(not config.get("features"), f"unknown features {config.get('features')}")
        self.id, self.encrypted = bytes.fromhex(config["id"]), config["encrypted"]
        need(self.encrypted or not key_file, "a key file was given, but the store is not encrypted")
        for slot, master in self.unlock(key_file) if self.encrypted else [(b"", ZEROS)]:
            self.master = master
            expected = blake3(line, key=self.key(master, "config", ZEROS)).hexdigest()
            need(authenticator == expected.encode(), "config has been altered")
            if slot not in self.read_log():
                return
        raise ValueError("no key of the store opens with this key file or password")

    def damaged(self, path: str, problem: object) -> None:
        self.damage_seen = True
        self.report(path, problem)

    def read(self, path: str, offset: int = 0, length: int = MAX_READ) -> bytes:
        need(offset >= 0 and length <= MAX_READ, "a frame's length is out of range")
        with open(self.root / path, "rb") as file:
            return os.pread(file.fileno(), min(length, os.fstat(file.fileno()).st_size), offset)

    def either(self, path: str, checked: Callable[[bytes], bytes]) -> bytes:
        """The body of a file that is stored twice, or nothing if neither passes its checksum."""
        problems = {}
        for name in (path, path + ".copy"):
            try:
                if body := checked(self.read(name, 0, 64 << 10)):
                    break
                problems[name] = "fails its checksum"
            except OSError as error:
                body, problems[name] = b"", str(error.strerror)
        for name, problem in problems.items():
            self.report(name, problem)
        return body

    def key(self, master: bytes, path: str, salt: bytes) -> bytes:
        return blake3(master + self.id + salt + path.encode(), derive_key_context="snapkeep 1 file key").digest()

    def unlock(self, key_file: Path | None) -> Iterator[tuple[bytes, bytes]]:
        """The id of each slot that the secret opens, with the master key."""
        secret = key_file.read_bytes() if key_file else os.environb.get(b"SNAPKEEP_PASSWORD")
        if secret is None:
            need(sys.stdin.isatty(), "the store is encrypted: give --key-file or set SNAPKEEP_PASSWORD")
            secret = os.fsencode(getpass.getpass())
        secret = secret.removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n")
        names = (file.name.removesuffix(".copy") for file in self.root.glob("keys/*"))
        paths = sorted({f"keys/{name}" for name in names if re.fullmatch("[0-9a-f]{16}", name)})
        need(paths, "the store is encrypted, and keys/ holds no key")
        for path in paths:
            with suppress(InvalidTag, *FAILURES):  # a slot that does not fit: try the next
                r = Reader(self.either(path, lambda b: b[:-32] if b[-32:] == blake3(b[:-32]).digest() else b""))
                slot = r.last(r.slot())
                need(slot.store_id == self.id, "another store's slot")
                if slot.cost:
                    memory, passes, lanes = slot.cost
                    kdf = Argon2id(salt=slot.salt, length=32, memory_cost=memory, iterations=passes, lanes=lanes)
                    wrapping = kdf.derive(secret)
                else:
                    need(len(secret.strip()) == 64, "not a raw key")
                    wrapping = bytes.fromhex(secret.decode())
                yield slot.id, AESGCM(self.key(wrapping, path, slot.salt)).decrypt(bytes(12), slot.wrapped, None)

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

    def missing(self, first: int, last: int) -> None:
        self.damaged("log", f"entry {first} is missing" if first == last else f"entries {first} to {last} are missing")

    def read_log(self) -> set[bytes]:
        """Find the state, and return the removed keys."""
        names = (str(file.relative_to(self.root)) for file in self.root.glob("log/*/*"))
        paths = sorted((name for name in names if re.fullmatch(r"log/([0-9]{9})/\1[0-9]{3}", name)), reverse=True)
        changes: list[tuple[Any, ...]] = []  # the newest first
        after, expected = None, ZEROS
        for path in paths:
            if after and after != int(path[-12:]) + 1:
                self.missing(int(path[-12:]) + 1, after - 1)
                expected = ZEROS
            after, wanted, expected = int(path[-12:]), expected, ZEROS
            try:
                data = self.read(path)
                record = self.unseal(path, data[:32], 32, data[32:])
                if record[:1] > b"\0":
                    raise SystemExit(f"{path} was written by a later release: use the recovery tool of that one")
                r = Reader(record)
                expected, _, own, summary = r.last((r.blob(), r.nanos(), r.many(r.change), r.option(r.summary)))
            except FAILURES as error:
                self.damaged(path, error)
                continue
            if wanted not in (ZEROS, blake3(data).digest()):
                self.damaged(path, "is not the entry that the next one names")
            changes += reversed(summary or own)
            if summary:
                break
        else:
            if after and after > 1:
                self.missing(1, after - 1)
            elif not after and any(self.root.glob("packs/*")):
                self.damaged("log", "has no entries, although there are packs")
        self.packs: dict[str, bool] = {}  # whether each live pack is marked damaged
        self.listings: dict[tuple[str, bytes], Listing] = {}
        for change in reversed(changes):
            match change:
                case Change.ADD_PACK, (name, damaged):
                    self.packs[name] = damaged
                case Change.RETIRE_PACK, name:
                    self.packs.pop(name, None)
                case Change.MARK_DAMAGED, name if name in self.packs:
                    self.packs[name] = True
                case Change.ADD_SNAPSHOT, source, listing:
                    self.listings.pop((source, listing.id), None)
                    self.listings[source, listing.id] = listing
                case Change.FORGET, source, id:
                    self.listings.pop((source, id), None)
        return {change[1] for change in changes if change[0] == Change.REMOVE_KEY}

    def read_block(self, block: Block) -> bytes:
        prefix = b"" if block.base == WHOLE else self.get(*block.base)
        frame = self.read(block.path, block.offset, block.length)
        return self.unseal(block.path, bytes.fromhex(block.path[-64:]), block.offset, frame, prefix)

    def find_objects(self) -> None:
        """Map ids to copies. After damage, look in the other packs too: a lost entry may have added them."""
        for pack in sorted(self.packs, key=self.packs.__getitem__):
            self.read_directory(pack)
        if self.damage_seen:
            for pack in sorted({file.name for file in self.root.glob("packs/*")} - self.packs.keys()):
                if re.fullmatch("[0-9]+-[0-9a-f]{64}", pack):
                    self.read_directory(pack)

    def read_directory(self, pack: str) -> None:
        path, offset = f"packs/{pack}", 0
        try:
            end = (self.root / path).stat().st_size - 4
            length = int.from_bytes(self.read(path, end, 4), "little")
            r = Reader(self.read_block(Block(path, end - length, length)))
            for length, base, members in r.last(r.many(r.block)):
                block, start, offset = Block(path, offset, length, base), 0, offset + length
                for id, _, size in members:
                    self.copies[id].append(Copy(block, start, size))
                    start += size
        except FAILURES as error:
            self.damaged(path, error if isinstance(error, OSError) else "its directory is damaged")
            self.read_index(pack)

    def read_index(self, pack: str) -> None:
        """Find the objects of a pack whose directory is damaged."""
        for file in self.root.glob("index/*-" + "[0-9a-f]" * 64):
            path, at, covered = f"index/{file.name}", 0, [pack]
            with suppress(*FAILURES):
                while pack in covered and (length := int.from_bytes(self.read(path, at, 4), "little")):
                    r = Reader(self.read_block(Block(path, at + 4, length)))
                    if at == 0:
                        covered = r.many(r.file_name)
                    for _ in range(r.uint() if at else 0):
                        id, which, (offset, span, start, size, _) = r.blob(), r.uint(), [r.uint() for _ in range(5)]
                        base = r.base()
                        if covered[which : which + 1] == [pack]:
                            self.copies[id].append(Copy(Block(f"packs/{pack}", offset, span, base), start, size))
                    at += 4 + length

    def get(self, id: bytes, depth_below: int = 9) -> bytes:
        problem = f"object {id.hex()[:16]} is missing"
        for block, start, size in self.copies.get(id, []):
            try:
                if block.base[1] < depth_below:
                    data = self.block(block)[start : start + size]
                    need(blake3(data).digest() == id, f"object {id.hex()[:16]} has the wrong hash")
                    return data
            except OSError as error:
                problem = f"{block.path}: {error.strerror}"
            except FAILURES as error:
                problem = str(error)
        raise ValueError(problem)
