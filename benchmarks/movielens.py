"""Fetching MovieLens from GroupLens. Its README, which is unpacked too, holds the terms of use."""

import hashlib
import http.client
import io
import tempfile
import urllib.request
import zipfile
from pathlib import Path

from langrec_spark.errors import InputError

GROUPLENS = "https://files.grouplens.org/datasets/movielens"
MD5 = {"ml-100k": "0e33842e24a9c977be4e0107933c0723", "ml-1m": "c4d9eecfca2ab87c1945afe126590906"}


def download(name: str, folder: Path, source: str = GROUPLENS) -> Path:
    """Unpack `name` into `folder`. It appears there only once it is whole and its checksum is right."""
    url = f"{source}/{name}.zip"
    try:
        with urllib.request.urlopen(url, timeout=60) as response:
            archive = response.read()
    except (OSError, http.client.HTTPException) as error:
        raise InputError(f"Cannot download {url}: {error}") from error
    if (found := hashlib.md5(archive, usedforsecurity=False).hexdigest()) != MD5[name]:
        raise InputError(f"{url} has the MD5 checksum {found}, not {MD5[name]}. Nothing was unpacked.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as unpacked:
        zipfile.ZipFile(io.BytesIO(archive)).extractall(unpacked)
        return (Path(unpacked) / name).rename(folder / name)
