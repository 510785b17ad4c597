"""Running one whole process: its wall time, its peak memory, what it shuffled and how even its tasks were."""

import contextlib
import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.places import ROOT

_POLL_SECONDS = 0.5
_SHORT_TASK_MS = 2_000  # Below this, a task's time is mostly that of loading code.


@dataclass(frozen=True)
class Measured:
    seconds: float
    stopped: bool  # at its time limit, so `seconds` is a lower bound
    jvm_mb: float
    worker_mb: float  # the largest Python worker
    driver_mb: float
    shuffle_mb: float  # on disk, compressed
    longest_task: float | None  # over the median of its stage, in the worst stage


def measure(
    command: Sequence[object], limit: float = math.inf, *, cap_mb: float = math.inf, log_tasks: bool = False
) -> Measured:
    """`{out}` in the command stands for a new folder. A run fails if its processes together hold more than `cap_mb`."""
    peaks = {"jvm": 0.0, "worker": 0.0, "driver": 0.0}
    shuffled: dict[Path, int] = {}
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, open(f"{folder}/log", "w+") as log:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = {**os.environ, "PATH": path, "SPARK_LOCAL_DIRS": folder}
        if log_tasks:
            (events := Path(folder) / "events").mkdir()
            options = ("enabled=true", f"dir={events}", "compress=false", "rolling.enabled=false")
            environment["SPARK_SUBMIT_OPTS"] = " ".join(f"-Dspark.eventLog.{option}" for option in options)
        argv = [str(part).replace("{out}", f"{folder}/out") for part in command]
        os.sync()  # Or this run would pay for writing what the one before it left in memory.
        began = time.monotonic()
        process = psutil.Popen(argv, cwd=ROOT, env=environment, stdout=log, stderr=subprocess.STDOUT)
        family: set[psutil.Process] = {process}
        held = 0.0
        while (code := _waited(process)) is None and time.monotonic() - began < limit and held < cap_mb:
            held = 0.0
            with contextlib.suppress(psutil.Error, OSError):
                family.update(process.children(recursive=True))
                shuffled.update((file, file.stat().st_size) for file in Path(folder).glob("blockmgr-*/*/*.data"))
            for member in family:
                with contextlib.suppress(psutil.Error, OSError, StopIteration):
                    kind = _kind(member)
                    peaks[kind] = max(peaks[kind], _peak_mb(member))
                    held += member.memory_info().rss / 1e6
        seconds = time.monotonic() - began
        for member in family if code is None else ():
            with contextlib.suppress(psutil.Error):
                member.kill()
        psutil.wait_procs(list(family), timeout=60)
        if held >= cap_mb:
            raise SystemExit(f"{' '.join(argv)} took more than {cap_mb:,} MB: {peaks}")
        if code:
            log.seek(0)
            raise SystemExit(f"{' '.join(argv)} failed:\n{log.read()[-3000:]}")
        longest = _longest_task(next(events.glob("local-*"))) if log_tasks else None
    memory = peaks["jvm"], peaks["worker"], peaks["driver"]
    return Measured(seconds, code is None, *memory, sum(shuffled.values()) / 1e6, longest)


def _longest_task(event_log: Path) -> float:
    stages = defaultdict(list)
    for line in event_log.read_text().splitlines():
        if line.startswith('{"Event":"SparkListenerTaskEnd"'):
            event = json.loads(line)
            stages[event["Stage ID"]].append(event["Task Info"]["Finish Time"] - event["Task Info"]["Launch Time"])
    return max((max(ms) / statistics.median(ms) for ms in stages.values() if max(ms) > _SHORT_TASK_MS), default=1.0)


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
