#!/usr/bin/env bash
# Use the Java 17+ that is here, else install one into the folder $1, else say how to get one.
set -euo pipefail
folder=$1

for java in "$folder/lib/jvm/bin/java" "${JAVA_HOME:+$JAVA_HOME/bin/}java"; do
  version=$("$java" -version 2>&1 | sed -n 's/.* version "\([0-9]*\).*/\1/p' || true)
  if [ "${version:-0}" -ge 17 ]; then exit 0; fi
done

for manager in micromamba mamba conda; do
  if command -v "$manager" >/dev/null; then
    echo "Installing Java 17 into $folder with $manager."
    "$manager" create --quiet --yes --prefix "$PWD/$folder" --override-channels --channel conda-forge openjdk=17 && exit 0
  fi
done

if command -v brew >/dev/null; then line="brew install --cask temurin@17"
elif command -v dnf >/dev/null; then line="sudo dnf install java-17-openjdk-headless"
else line="sudo apt-get install openjdk-17-jre-headless"
fi
echo "Spark needs Java 17. Install it, then run this again: $line" >&2
exit 1
