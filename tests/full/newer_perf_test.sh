#!/usr/bin/env bash
# The perf.data tests again, with perf 6.12 from Debian's backports, which is unpacked, not installed.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
folder=$(realpath -m "${BUILD:-$here/../../build}/perf-backport")

fetch() {
  mkdir -p "$folder/lists/partial" && cd "$folder" || return
  # shellcheck disable=SC2016 # apt fills these in
  apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' |
    awk 'NR == 1 { print "deb", $1, "bookworm-backports main" }' >sources.list
  local own=(-qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=/dev/null
    -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD")
  apt-get "${own[@]}" update && apt-get "${own[@]}" download linux-perf/bookworm-backports &&
    apt-get -qq download libtraceevent1 || return
  local package
  for package in *.deb; do dpkg-deb -x "$package" .; done
}

LD_LIBRARY_PATH=$folder/usr/lib/$(gcc -dumpmachine)
export LD_LIBRARY_PATH
if ! { [ -x "$folder/usr/bin/perf" ] || (fetch) >&2; } || ! "$folder/usr/bin/perf" --version >&2; then
  echo 'ok - perf from bookworm-backports # SKIP it cannot be fetched or run'
  exit
fi
export PERF=$folder/usr/bin/perf
status=0
for test in perf_data perf_fields; do "$here/../e2e/${test}_test.sh" || status=1; done
exit "$status"
