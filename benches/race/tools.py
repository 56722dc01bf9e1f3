"""How each tool makes an encrypted store, backs up and restores."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path

from measure import Cost, measure

# Another build of snapkeep, such as the last release. It is no peer.
EARLIER = "earlier"

# Commands run in the source. $N counts backups, and $OUT does not exist yet.
COMMANDS = {
    "snapkeep": ("snapkeep init --encrypt", "snapkeep snapshot create ./", 'snapkeep snapshot restore src --to "$OUT"'),
    "restic": ("restic init", "restic backup -q .", 'restic restore -q latest --target "$OUT"'),
    "rustic": ("rustic init", "rustic backup --no-progress .", 'rustic restore --no-progress latest "$OUT"'),
    "borg": (
        "borg init -e repokey-blake2",
        "borg create -C zstd,3 ::$N .",
        'mkdir "$OUT"; cd "$OUT"; borg extract ::$N',
    ),
    "bupstash": (
        'bupstash new-key -o "$BUPSTASH_KEY"; bupstash init',
        "bupstash put -q n=$N .",
        'mkdir "$OUT"; bupstash restore -q --into "$OUT" n=$N',
    ),
}
COMMANDS[EARLIER] = ("earlier init --encrypt", "earlier snapshot create ./", 'earlier snapshot restore src --to "$OUT"')

# For chunks of about 8 KiB, the options of init and of a backup. restic's chunks cannot be set, and are of about 1 MiB.
SMALL_CHUNKS = {
    "rustic": ("--set-chunk-size 8KiB --set-chunk-min-size 4KiB --set-chunk-max-size 64KiB", ""),
    "borg": ("", "--chunker-params buzhash,10,16,13,4095"),
}


def installed() -> list[str]:
    return [name for name in COMMANDS if shutil.which(name)]


@dataclass
class Tool:
    """One tool with a home and a store of its own, beside the source `src` in `lab`."""

    name: str
    lab: Path
    cold: bool = False
    variables: dict[str, str] = field(default_factory=dict)
    options: str = ""
    backups: int = 0

    @property
    def home(self) -> Path:
        return self.lab / self.name

    @property
    def store(self) -> Path:
        return self.home / "store"

    def environment(self) -> dict[str, str]:
        stores = ["SNAPKEEP_STORE", "RESTIC_REPOSITORY", "RUSTIC_REPOSITORY", "BORG_REPO", "BUPSTASH_REPOSITORY"]
        return {
            "PATH": os.environ["PATH"],
            "HOME": str(self.home),
            "N": str(self.backups),
            "OUT": str(self.lab / "out"),
            **dict.fromkeys(stores, str(self.store)),
            **dict.fromkeys(["SNAPKEEP_KEY_FILE", "BUPSTASH_KEY"], str(self.home / "key")),
            **dict.fromkeys(["RESTIC_PASSWORD", "RUSTIC_PASSWORD", "BORG_PASSPHRASE"], "benchmark"),
            **self.variables,
        }

    def run(self, script: str) -> Cost:
        return measure(script, self.lab / "src", self.environment(), self.cold)

    def init(self, options: str = "") -> "Tool":
        self.home.mkdir()
        self.run(f"{COMMANDS[self.name][0]} {self.options} {options}")
        return self

    def backup(self, options: str = "") -> Cost:
        self.backups += 1
        return self.run(f"{COMMANDS[self.name][1]} {self.options} {options}")

    def restore(self) -> Cost:
        return self.run(f"{COMMANDS[self.name][2]} {self.options}")
