"""Running one command and measuring it, a final sync included."""

import os
import shutil
import subprocess
import time
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    peak_mb: float
    stdout: str


def measure(script: str, cwd: Path, env: Mapping[str, str], cold: bool = False) -> Cost:
    """GNU time does the counting, as a child of this process would inherit its peak memory."""
    os.sync()
    if cold:
        Path("/proc/sys/vm/drop_caches").write_text("3")
    start = time.perf_counter()
    done = subprocess.run(
        ["time", "-f", "%U %S %M", "sh", "-ec", script],
        cwd=cwd,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    os.sync()
    seconds = time.perf_counter() - start
    if done.returncode:
        raise SystemExit(f"`{script}` failed:\n{done.stderr[-1000:]}")
    user, system, kib = done.stderr.split()[-3:]
    return Cost(seconds, float(user) + float(system), int(kib) * 1024 / 1e6, done.stdout)


def megabytes(root: Path) -> float:
    files = (Path(parent, name) for parent, _, names in os.walk(root) for name in names)
    return sum(file.lstat().st_size for file in files) / 1e6


def remove(path: Path) -> None:
    if path.exists():
        subprocess.run(["chmod", "-R", "u+rwX", path], check=True)
        shutil.rmtree(path)


def settle() -> None:
    """Waits out the time for which every tool distrusts a fresh timestamp."""
    time.sleep(2.1)


def check_equal(source: Path, restored: Path) -> None:
    if subprocess.run(["diff", "-rq", "--no-dereference", source, restored], check=False).returncode:
        raise SystemExit(f"{restored} differs from {source}")
