#!/usr/bin/env bash
# Builds what spark-submit needs: langrec and every dependency but PySpark, which the cluster has.
# Usage: [PYTHON=python3.11] bash jobs/bundle.sh [FOLDER]. Run it on the cluster's OS, CPU type and Python version.
set -euo pipefail

project=$(cd "$(dirname "$0")/.." && pwd)
bundle=${1:-$project/dist/bundle}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

"${PYTHON:-python3}" -m venv "$work/tools"
python=$work/tools/bin/python
version=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
lib=$work/env/lib
install() { "$python" -m pip install --quiet --no-compile --no-warn-conflicts "$@"; }

install --no-deps --target "$lib" "$project"
sed -n '/extra ==/d; /^Requires-Dist: pyspark/d; s/^Requires-Dist: //p' "$lib"/langrec_spark-*/METADATA >"$work/needs"
locked=$project/conf/requirements-dev.txt
[ "$version" != 3.10 ] || locked=/dev/null  # The locked versions need Python 3.11.
install --upgrade --target "$lib" --requirement "$work/needs" --constraint "$locked"
if [ -e "$lib/pyspark" ]; then
    echo "A dependency brought in PySpark, which would hide the cluster's own." >&2
    exit 1
fi
rm -rf "${lib:?}"/{bin,man} "$lib/pyarrow/include"
find "$lib"/{pandas,scipy,numba,pyarrow} -type d -name tests -prune -exec rm -rf {} +
"$python" -m compileall -qq -j 0 "$lib" || true  # Some packages ship templates that are not Python.

mkdir "$work/env/bin"
cat >"$work/env/bin/python" <<LAUNCHER
#!/bin/sh
# This machine's Python $version, with the bundle's packages after Spark's own.
export PYTHONPATH="\${PYTHONPATH:+\$PYTHONPATH:}\$(cd "\$(dirname "\$0")/../lib" && pwd)"
exec "\${LANGREC_PYTHON:-python$version}" -s "\$@"
LAUNCHER
chmod +x "$work/env/bin/python"

mkdir -p "$bundle/jobs"
tar -C "$work/env" -cf - bin lib | gzip -1 >"$bundle/langrec.tar.gz"
cp "$project"/jobs/*.py "$bundle/jobs"
rm -rf "$bundle/langrec"
mv "$work/env" "$bundle/langrec"
echo "Built $bundle for Python $version on $(uname -sm). docs/cluster.md has the lines that submit it."
