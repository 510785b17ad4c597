"""Running one whole process: its wall time, its peak memory and what it shuffled."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.places import ROOT

_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class Measured:
    seconds: float
    stopped: bool  # at its time limit, so `seconds` is a lower bound
    jvm_mb: float
    worker_mb: float  # the largest Python worker
    driver_mb: float
    shuffle_mb: float  # on disk, compressed


def measure(command: Sequence[object], limit: float = float("inf")) -> Measured:
    """`{out}` in the command stands for a new folder."""
    peaks = {"jvm": 0.0, "worker": 0.0, "driver": 0.0}
    shuffled: dict[Path, int] = {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, open(f"{folder}/log", "w+") as log:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = {**os.environ, "PATH": path, "SPARK_LOCAL_DIRS": folder}
        argv = [str(part).replace("{out}", f"{folder}/out") for part in command]
        began = time.monotonic()
        process = psutil.Popen(argv, cwd=ROOT, env=environment, stdout=log, stderr=subprocess.STDOUT)
        family: set[psutil.Process] = {process}
        while (code := _waited(process)) is None and time.monotonic() - began < limit:
            with contextlib.suppress(psutil.Error, OSError):
                family.update(process.children(recursive=True))
                shuffled.update((file, file.stat().st_size) for file in Path(folder).glob("blockmgr-*/*/*.data"))
            for member in family:
                with contextlib.suppress(psutil.Error, OSError, StopIteration):
                    kind = _kind(member)
                    peaks[kind] = max(peaks[kind], _peak_mb(member))
        seconds = time.monotonic() - began
        for member in family if code is None else ():
            with contextlib.suppress(psutil.Error):
                member.kill()
        psutil.wait_procs(list(family), timeout=60)
        if code:
            log.seek(0)
            raise SystemExit(f"{' '.join(argv)} failed:\n{log.read()[-3000:]}")
    return Measured(seconds, code is None, peaks["jvm"], peaks["worker"], peaks["driver"], sum(shuffled.values()) / 1e6)


def _waited(process: psutil.Popen) -> int | None:
    try:
        return process.wait(_POLL_SECONDS)
    except psutil.TimeoutExpired:
        return None


def _kind(process: psutil.Process) -> str:
    return "jvm" if process.name() == "java" else "worker" if "daemon" in " ".join(process.cmdline()) else "driver"


def _peak_mb(process: psutil.Process) -> float:
    """Linux keeps the true peak; elsewhere it is the largest sample."""
    if sys.platform != "linux":
        return process.memory_info().rss / 1e6
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return int(next(line for line in lines if line.startswith("VmHWM")).split()[1]) * 1024 / 1e6
