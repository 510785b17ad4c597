"""Java starts Spark much sooner from an archive of its classes. A first run lists them, and later runs use it."""

import atexit
import hashlib
import os
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import platformdirs
from pyspark import SparkContext
from pyspark.find_spark_home import _find_spark_home

_CLASSES_OF_A_WHOLE_RUN = 15_000  # A run that ended early is no guide to what others load.
_BUILD = """
"$1" -Xshare:dump -Xmx1g -XX:SharedClassListFile="$3" -XX:SharedArchiveFile="$3.part" -cp "$2" &&
mv "$3.part" "$4" && rm "$3"
"""
_RETRY_SECONDS = 86_400  # The list of classes stays while a build runs, and after one fails. It holds off others.


def conf_folder() -> Path:
    return Path(os.environ.get("SPARK_CONF_DIR") or f"{_find_spark_home()}/conf")


def archive_flags(java: Path) -> list[str]:
    """Java checks the archive against its class path, and starts without it if they differ."""
    home, conf = Path(_find_spark_home()), conf_folder()
    try:
        stamp = str([conf, *((path, path.stat().st_mtime) for path in (java, home / "jars"))])
        archive = platformdirs.user_cache_path("langrec") / f"{hashlib.sha256(stamp.encode()).hexdigest()[:16]}.jsa"
        # Java archives no class path that has a folder with files on it, and Spark puts its conf folder there.
        if os.environ.get("LANGREC_CLASS_ARCHIVE") == "off" or any(conf.glob("*")) or " " in str(archive):
            return []
        if archive.exists():
            return [f"-XX:SharedArchiveFile={archive}"]
        archive.parent.mkdir(parents=True, exist_ok=True)
        if (claim := archive.with_suffix(".classes")).exists():
            if time.time() - claim.stat().st_mtime < _RETRY_SECONDS:
                return []
            claim.unlink()
        descriptor, classes = tempfile.mkstemp(".classes")
        os.close(descriptor)
    except OSError:  # Nowhere to write, which costs only time.
        return []
    atexit.register(_build, java, Path(classes), archive)
    return [f"-XX:DumpLoadedClassList={classes}"]


def _build(java: Path, classes: Path, archive: Path) -> None:
    """In the background and at the lowest priority, so that the run does not wait for it."""
    with suppress(Exception):  # The JVM may be gone by now; the next run tries again.
        lines = classes.read_bytes().splitlines(keepends=True)[:-1]  # It may be in the middle of the last one.
        classes.unlink()
        if len(lines) >= _CLASSES_OF_A_WHOLE_RUN and not archive.exists():
            class_path = SparkContext._jvm.System.getProperty("java.class.path")  # type: ignore[union-attr]
            with (claim := archive.with_suffix(".classes")).open("xb") as file:
                file.writelines(lines)
            command = ["nice", "-n19", "sh", "-c", _BUILD, "sh", str(java), class_path, str(claim), str(archive)]
            subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
