"""`langrec`, with a fault that cannot be caused from outside. The first argument names it."""

import os
import signal
import sys
from fnmatch import fnmatch

from langrec_spark import cli
from langrec_spark.runtime.storage import LocalStore


def without_cache():
    """As on serverless platforms."""
    from pyspark.sql.connect.dataframe import DataFrame

    def refuse(*_, **__):
        raise RuntimeError("[NOT_SUPPORTED_WITH_SERVERLESS] PERSIST TABLE is not supported")

    DataFrame.cache = DataFrame.persist = DataFrame.checkpoint = DataFrame.localCheckpoint = refuse


def killed_writing(pattern, share):
    """SIGKILL once `share` of a document is on disk: a moment too short to hit from another process."""
    write = LocalStore.write

    def dying(store, name, text):
        if not fnmatch(name, pattern):
            return write(store, name, text)
        write(store, name, text[: int(len(text) * float(share))])
        os.kill(os.getpid(), signal.SIGKILL)

    LocalStore.write = dying


if __name__ == "__main__":
    fault, *details = sys.argv[1].split()
    {"without_cache": without_cache, "killed_writing": killed_writing}[fault](*details)
    sys.exit(cli.main(sys.argv[2:]))
