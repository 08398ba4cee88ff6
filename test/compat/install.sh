#!/usr/bin/env bash
# Copies the drivers to the folder that the argument names, and fetches their pinned clients there.
set -euo pipefail
drivers=$(cd "$(dirname "$0")/drivers" && pwd)
mkdir -p "$1"
cd "$1"
cp -R "$drivers"/. .

# once FOLDER FILE COMMAND... runs the command in the folder, unless it has succeeded with the file as it is.
once() (
  cd "$1"
  cmp -s "$2" "$2.done" && return
  echo "$1: ${*:3}" >&2
  "${@:3}"
  cp "$2" "$2.done"
)

runtimes() {
  rm -rf env
  micromamba create -y -q -p "$PWD/env" -c conda-forge --file packages.txt
}

jars() {
  mvn -B -q dependency:copy -Dmdep.overWriteReleases=true
  rm -rf trino-server && mkdir trino-server
  tar -xzf trino-server-core.tar.gz -C trino-server --strip-components 1
  rm trino-server-core.tar.gz
}

wheels() {
  ../runtimes/env/bin/python -m venv --clear env
  env/bin/pip install -q --disable-pip-version-check -r requirements.txt
}

once runtimes packages.txt runtimes
once java pom.xml jars
once python requirements.txt wheels
once dbt requirements.txt wheels
once node package-lock.json npm ci --ignore-scripts --no-audit --no-fund
once java Driver.java ../runtimes/env/bin/javac Driver.java
go build -C go -buildvcs=false -o driver .
