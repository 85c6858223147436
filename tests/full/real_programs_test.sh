#!/usr/bin/env bash
# Whole stacks and names in programs and runtimes that others wrote, beside perf's.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

SOURCES=$WORKLOADS/languages

setup() {
  need_recording
  need perf
}

# Both tools are judged alike: a user stack is complete if its outermost frame is where threads
# start. A stripped _start has no name, so it is known by being __libc_start_main's caller.
ROOTS='^(_start|_dl_start_user|start_thread|_*clone3?|runtime[.](goexit|mstart|rt0_go|mcall|morestack|sigtramp|clone)([.]abi0)?)$'

# Reads "ROOT;...;LEAF COUNT", with ? for a frame without a name. Prints the two percentages.
judge() {
  awk -v roots="$ROOTS" '{
      count = $NF; sub(/ [0-9]+$/, ""); depth = split($0, frames, ";")
      stacks += count
      if (frames[1] ~ roots || frames[2] ~ /^__libc_start_main/) complete += count
      for (i = 1; i <= depth; i++) { all += count; if (frames[i] != "?") named += count }
    } END { printf "%.1f %.1f\n", 100 * complete / stacks, 100 * named / all }'
}

our_stacks() {
  krep --no-inline --export=folded run.krec | tee folded |
    sed -E 's/;[^;]*_\[k\]//g; s/;\[truncated\]//; s/;([^;]*\+0x[0-9a-f]+|\[unknown\]|0x[0-9a-f]+)/;?/g' |
    sed -n 's/^[^;]*;//p'
}

perfs_stacks() {
  perf script --no-inline -F ip,sym 2>/dev/null | awk '
    !NF { if (stack != "") print stack, 1; stack = ""; next }
    length($1) == 16 && $1 ~ /^ffff/ { next }
    { $1 = ""; name = substr($0, 2); sub(/@.*/, "", name); gsub(/;/, ":", name)
      stack = (name == "[unknown]" ? "?" : name) (stack == "" ? "" : ";" stack) }'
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
