#!/usr/bin/env bash
# Whole stacks and names in programs and runtimes that others wrote, beside perf's.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/beside_perf.sh
. "$ROOT/tests/beside_perf.sh"

SOURCES=$WORKLOADS/languages

setup() {
  need_recording
  need perf
}

# compare NAME LEAST_COMPLETE COMMAND...
compare() {
  local name=$1 least=$2 complete named mode perf_complete perf_named result
  shift 2
  krec -q -g -o run.krec "$@" >/dev/null
  read -r complete named < <(our_stacks | judge)
  result="$name, complete and named: krec $complete% $named%"
  for mode in dwarf,65528 fp; do
    perf record -q -N -F 499 --call-graph $mode "$@" >/dev/null
    read -r perf_complete perf_named < <(perfs_stacks | judge)
    result+="; perf $mode $perf_complete% $perf_named%"
    # The two runs differ by chance, and names are compared only where perf has the stacks too.
    assert_true "$complete >= $perf_complete - 1" "$result"
    assert_true "$named >= $perf_named - 2 || $perf_complete < 90" "$result"
  done
  figure "$result"
  assert_true "$complete >= $least" "complete stacks"
}

# Runtimes leave their maps in /tmp, under the PIDs that they had.
remove_maps() {
  local pid
  while read -r pid; do rm -f "/tmp/perf-$pid.map"; done <pids
}

# shellcheck disable=SC2016
NOTING_PID=(sh -c 'echo $$ >>pids; exec "$@"' sh)

test_python() { compare python3 99 /usr/bin/python3 "$SOURCES/words.py"; }

test_sqlite() {
  need sqlite3
  compare sqlite3 99 sqlite3 :memory: ".read $SOURCES/words.sql"
}

test_rust() {
  need rustc
  rustc -O "$SOURCES/words.rs"
  compare Rust 99 ./words
  assert_has folded ';words::count_words;'
}

test_go_with_and_without_its_symbols() {
  need go
  export GOCACHE=$PWD/cache
  go build -o words "$SOURCES/words.go"
  compare Go 99 ./words
  assert_has folded ';main[.]countWords;'
  go build -ldflags '-s -w' -o stripped "$SOURCES/words.go"
  compare 'Go, stripped' 99 ./stripped
  assert_has folded ';main[.]countWords;'
}

test_node() {
  need node
  compare node 95 "${NOTING_PID[@]}" node --perf-basic-prof --interpreted-frames-native-stack \
    "$SOURCES/words.js"
  remove_maps
  assert_true "$(folded_share folded 'countWords[^;]*_.j.') > 50" "under countWords"
}

test_java() {
  need javac
  javac -d . "$SOURCES/Words.java"
  compare JVM 95 "${NOTING_PID[@]}" java -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions \
    -XX:+DumpPerfMapAtExit Words
  remove_maps
  assert_has folded 'JavaMain;.*Words[.]countWords'
}

run_tests
