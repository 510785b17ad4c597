"""How many cores a local Spark has."""

import os


def usable_cores() -> int:
    """Those that this process may run on, which a scheduler or `taskset` can make fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def local_threads(master: str) -> int | None:
    """How many tasks a master of local mode runs at once; None for any other master."""
    name, _, threads = master.rstrip("]").partition("[")
    if name != "local":
        return None
    threads = threads.partition(",")[0].strip() or "1"
    return usable_cores() if threads == "*" else int(threads)
