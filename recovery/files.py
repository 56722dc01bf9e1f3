"""Reads the files of a local snapkeep store: its config, its keys, and the frames that are sealed under them."""

import getpass
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import zstandard
from blake3 import blake3
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.argon2 import Argon2id
from records import Reader, need

MAX_CONTENT = 64 << 20
MAX_READ = 32 + MAX_CONTENT + 1 + 16  # a log entry: salt, content, last byte, tag
ZEROS = bytes(32)
FAILURES = (ValueError, OverflowError, OSError, zstandard.ZstdError)

Report = Callable[[str, object], None]


def read_secret(key_file: Path | None) -> bytes:
    secret = key_file.read_bytes() if key_file else os.environb.get(b"SNAPKEEP_PASSWORD")
    if secret is None:
        need(sys.stdin.isatty(), "the store is encrypted: give --key-file or set SNAPKEEP_PASSWORD")
        secret = os.fsencode(getpass.getpass())
    return secret.removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n")


class Files:
    def __init__(self, root: Path, report: Report) -> None:
        self.root, self.report = root.absolute(), report
        self.masters = [ZEROS]  # the master key, and during a rotation the one before it
        body = self.either("config", lambda b: b[:-66] if b[-65:-1] == blake3(b[:-66]).hexdigest().encode() else b"")
        need(body, "not a snapkeep store, or neither copy of its config can be read")
        self.config_line, self.authenticator = body.split(b"\n")
        config = json.loads(self.config_line)
        need(config.get("format") in (1, 2), f"unknown format {config.get('format')}")
        need(not config.get("features"), f"unknown features {config.get('features')}")
        self.id, self.encrypted = bytes.fromhex(config["id"]), config["encrypted"]

    def config_is_authentic(self) -> bool:
        keys = (self.key(master, "config", ZEROS) for master in self.masters)
        return any(blake3(self.config_line, key=key).hexdigest().encode() == self.authenticator for key in keys)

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

    def fingerprint(self, master: bytes) -> bytes:
        return self.key(master, "fingerprint", ZEROS)[:8]

    def unlock(self, secret: bytes) -> Iterator[tuple[bytes, list[bytes]]]:
        """The id of each slot that the secret opens, with its master key and the one behind that key's bridge."""
        names = (file.name.removesuffix(".copy") for file in self.root.glob("keys/*"))
        slots = sorted({bytes.fromhex(name) for name in names if re.fullmatch("[0-9a-f]{16}", name)})
        need(slots, "the store is encrypted, and keys/ holds no key")
        for slot in slots:
            if master := self.unwrap(slot, secret):
                bridge = self.fingerprint(master)
                previous = self.unwrap(bridge, master.hex().encode()) if bridge in slots else None
                yield slot, [master, previous] if previous else [master]

    def unwrap(self, id: bytes, secret: bytes) -> bytes | None:
        """The key in a slot, or None if the slot is damaged or the secret does not fit."""
        path = f"keys/{id.hex()}"
        with suppress(InvalidTag, *FAILURES):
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
            return AESGCM(self.key(wrapping, path, slot.salt)).decrypt(bytes(12), slot.wrapped, None)
        return None

    def unseal(self, path: str, salt: bytes, offset: int, frame: bytes, base: bytes = b"") -> bytes:
        position, inside = offset.to_bytes(8, "little"), b""
        for master in self.masters:
            key = self.key(master, path, salt)
            if self.encrypted:
                with suppress(InvalidTag):
                    inside = AESGCM(key).decrypt(position + bytes(4), frame, None)
                    break
            elif blake3(frame[:-16] + position, key=key).digest(16) == frame[-16:]:
                inside = frame[:-16]
        need(inside[-1:] in (b"\0", b"\1"), f"the frame at {offset} of {path} is damaged")
        if inside[-1] == 0:
            return inside[:-1]
        need(0 <= zstandard.frame_content_size(inside) <= MAX_CONTENT, "a frame's content is too large")
        prefix = zstandard.ZstdCompressionDict(base, dict_type=zstandard.DICT_TYPE_RAWCONTENT) if base else None
        return zstandard.ZstdDecompressor(dict_data=prefix).decompress(inside[:-1])
