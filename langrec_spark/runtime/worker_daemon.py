"""PySpark's worker daemon for local mode, started with what every task needs already loaded.

Stock workers each compile PySpark from its zip file, import the libraries, and walk all their objects after each task.
"""

import gc
import sys
from pathlib import Path


def main() -> None:
    # Beside lib/pyspark.zip, or around it under pip, lies the same PySpark as files, whose bytecode is cached.
    zips = [Path(one) for one in sys.path if one.endswith("pyspark.zip")]
    folders = [str(up) for one in zips for up in one.parents[1:4:2] if (up / "pyspark" / "worker.py").exists()]
    if folders:
        sys.path[:] = [one for one in sys.path if not one.endswith((".jar", "pyspark.zip"))]
        sys.path.insert(len(sys.path) if folders[0] in sys.path else 0, folders[0])
    gc.disable()
    import numba.core.registry
    import pandas  # noqa: F401
    import pyarrow.parquet  # noqa: F401
    import pyspark.daemon
    import pyspark.worker

    numba.core.registry.cpu_target.target_context.refresh()  # Otherwise each worker does this for its first kernel.
    gc.freeze()
    gc.enable()
    pyspark.daemon.manager()


if __name__ == "__main__":
    main()
