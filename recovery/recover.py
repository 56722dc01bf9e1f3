#!/usr/bin/env python3
"""List and extract the snapshots of a local snapkeep store. Written from store-format.md; see docs/recovery.md."""

import argparse
import os
import signal
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from files import FAILURES
from records import (
    BLOCK,
    CHAR,
    CHUNK,
    DIR,
    FIFO,
    FILE,
    GAP,
    HOLE,
    INLINE,
    KEYS,
    SYMLINK,
    UNSTEADY,
    Entry,
    Extent,
    Reader,
    need,
)

from store import Store

exit_code = 0


def report(subject: str | bytes, problem: object, code: int = 3) -> None:
    """Name a problem on one line. Code 0 is for a remark."""
    global exit_code
    exit_code = code or exit_code
    line = f"{os.fsdecode(subject)}: {getattr(problem, 'strerror', None) or problem}"
    print("".join(c if c.isprintable() else repr(os.fsencode(c))[2:-1] for c in line), file=sys.stderr)


class Extractor:
    """Makes each name afresh in the working directory, so it never follows a link and no path is too long."""

    def __init__(self, store: Store, root: int) -> None:
        self.store, self.root = store, root
        self.links: dict[bytes, tuple[bytes, Entry]] = {}

    def directory(self, tree: bytes, path: bytes, is_shard: bool = False, next_first: bytes = b"") -> None:
        need(path.count(b"/") <= 1024, "directories nest too deeply")
        r = Reader(self.store.get(tree))
        if r.uint(1 if is_shard else 2):
            shards = r.last(r.many(lambda: (r.blob(), r.blob())))
            for number, (first, leaf) in enumerate(shards, start=1):
                try:
                    self.directory(leaf, path, True, shards[number][0] if number < len(shards) else b"")
                except FAILURES as error:
                    report(path, f"the names from {os.fsdecode(first)} to the next shard are lost: {error}")
            return
        listed = r.last(r.many(lambda: (r.blob(), r.entry())))
        names = [name for name, _ in listed]
        need(names == sorted(names), "a tree's names are out of order")
        need(not any(n in (b"", b".", b"..") or b"/" in n or b"\0" in n for n in names), "a tree has an unsafe name")
        entries: dict[bytes, Entry] = {}
        for name, entry in listed:
            if name != next_first and (name not in entries or entries[name].node == GAP):
                entries[name] = entry
        for name, entry in entries.items():
            try:
                self.create(name, entry, path + b"/" + name)
            except FAILURES as error:
                report(path + b"/" + name, f"not restored: {getattr(error, 'strerror', None) or error}")

    def create(self, name: bytes, entry: Entry, path: bytes) -> None:
        if entry.node == GAP:
            raise ValueError(f"a gap in the snapshot: {os.fsdecode(entry.data)}")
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
            if entry.form in (UNSTEADY, KEYS):
                report(
                    path, "changed while it was saved" if entry.form == UNSTEADY else "has only its accepted keys", 0
                )
        elif entry.node == DIR:
            self.store.get(entry.data)  # a lost directory must not come back as an empty one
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
            elif kind == INLINE:
                need(depth == 0, "a chunk list holds inline bytes")
                file.write(id)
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
    ids = {id for history in store.histories.values() for id in history if id.hex().startswith(prefix.lower())}
    need(len(ids) == 1, f"{len(ids) or 'no'} snapshots have an id that starts with {prefix!r}")
    store.find_objects()
    root, outside = Reader(store.get(ids.pop())).snapshot()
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


def list_snapshots(store: Store) -> None:
    for source, history in sorted(store.histories.items()):
        for listing in sorted(history.values(), key=lambda listing: listing.created):
            created = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(listing.created // 10**9))
            print(source, listing.version, listing.id.hex(), created, listing.files)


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
        need(args.store.is_dir(), "not a directory; copy a remote store to a local one first")
        store = Store(args.store, args.key_file, report)
        if args.command == "extract":
            return extract(store, args.prefix, args.target)
        return list_snapshots(store)
    except FAILURES as error:
        report(f"error: {getattr(error, 'filename', None) or args.store}", error, 1)
    except (KeyboardInterrupt, EOFError):
        report("error", "interrupted", 130)


if __name__ == "__main__":
    main()
    sys.exit(exit_code)
