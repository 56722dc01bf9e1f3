"""Opens a local snapkeep store, finds its state, and gets objects by their ids."""

import re
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from blake3 import blake3
from files import FAILURES, Files, Report, read_secret
from log import Log
from records import WHOLE, Base, Reader, need


class Block(NamedTuple):
    path: str
    offset: int
    length: int
    base: Base = WHOLE


class Copy(NamedTuple):
    block: Block
    start: int
    size: int


def read_log(files: Files, key_file: Path | None) -> Log:
    """Finds the master key too: around a rotation a secret opens several, and only the log says which counts."""
    if not files.encrypted:
        need(not key_file, "a key file was given, but the store is not encrypted")
        need(files.config_is_authentic(), "config has been altered")
        return Log(files)
    problem = "no key of the store opens with this key file or password"
    damaged: list[tuple[list[bytes], Log]] = []
    for slot, masters in files.unlock(read_secret(key_file)):
        files.masters = masters
        if not files.config_is_authentic():
            problem = "config has been altered, or this key is from before a rotation"
            continue
        log = Log(files)
        if slot in log.removed_keys:
            continue
        if log.is_damaged:
            damaged.append((masters, log))
        elif log.master == files.fingerprint(masters[0]) or (log.master is None and len(masters) == 1):
            return log
    need(damaged, problem)
    files.masters, log = max(damaged, key=lambda attempt: len(attempt[0]))  # a key with a bridge opens the most
    return log


class Store:
    def __init__(self, root: Path, key_file: Path | None, report: Report) -> None:
        self.files, self.report = Files(root, report), report
        self.root = self.files.root
        log = read_log(self.files, key_file)
        for path, problem in log.problems:
            report(path, problem)
        self.packs, self.histories, self.damage_seen = log.packs, log.histories, log.is_damaged
        self.copies: dict[bytes, list[Copy]] = defaultdict(list)
        self.block = lru_cache(maxsize=16)(self.read_block)
        self.mended: dict[str, bytes] = {}  # for each damaged pack, what its parity gives

    def damaged(self, path: str, problem: object) -> None:
        self.damage_seen = True
        self.report(path, problem)

    def read_block(self, block: Block) -> bytes:
        path, offset, length, base = block
        salt, prefix = bytes.fromhex(path[-64:]), b"" if base == WHOLE else self.get(*base)
        try:
            return self.files.unseal(path, salt, offset, self.files.read(path, offset, length), prefix)
        except FAILURES:
            if not path.startswith("packs/") or not (pack := self.copy_in_parity(path)):
                raise
            return self.files.unseal(path, salt, offset, pack[offset : offset + length], prefix)

    def copy_in_parity(self, path: str) -> bytes:
        """The bytes of a damaged pack, or nothing unless its parity is a plain copy."""
        if path not in self.mended:
            self.mended[path] = b""
            with suppress(*FAILURES):
                data = self.files.read(path.replace("packs/", "parity/"))
                need(blake3(data[:-8]).digest(8) == data[-8:], "the parity is damaged")
                r = Reader(data[:-8])
                if r.uint(2) == 0:
                    self.mended[path] = r.last(r.blob())
                    self.report(path, "is damaged, and the copy in its parity is used")
                else:
                    self.report(path, "is damaged, and has Reed-Solomon parity that only snapkeep can use")
        return self.mended[path]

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
            length = int.from_bytes(self.files.read(path, end, 4), "little")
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
                while pack in covered and (length := int.from_bytes(self.files.read(path, at, 4), "little")):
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
