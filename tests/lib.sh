# shellcheck shell=bash
# For the shell tests. A test file sources this, defines test_* functions and perhaps `setup`, and
# ends with `run_tests`. Each test runs in an empty folder of its own; `setup` runs once, in $SHARED.
#
# Any command that fails unasked fails the test: also in a pipeline, and in $(...) or <(...), whose
# status the shell drops. So use assert_status and count_lines, not `|| true` and `grep -c`, and end
# no pipeline with a reader that leaves early (`head`, `grep -q`).

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
BUILD=${BUILD:-$ROOT/build}
export ROOT BUILD WORKLOADS=$ROOT/tests/workloads PATH=$BUILD:$BUILD/tests/tools:$PATH LC_ALL=C
unset DEBUGINFOD_URLS

# Fails the running test, from however deep a subshell.
note_failure() { echo "$*" >>"${FAILURES:-/dev/stderr}"; }

fail() {
  note_failure "$*"
  exit 1
}

# A crash fails the test even where an error is an answer, as in `if krep` or under wait_until.
krep() {
  local status=0
  command krep "$@" || status=$?
  [ "$status" -le 128 ] || note_failure "krep $* was killed by signal $((status - 128))"
  return "$status"
}

# Ends this test, or from `setup` all of them, as skipped.
skip() {
  echo "$*" >"$SCRATCH/skipped"
  exit 0
}

# For what `make setup` and root provide. CI has both, and must not pass by leaving tests out.
skip_outside_ci() {
  [ -z "${CI:-}" ] || fail "CI may not skip this test: $*"
  skip "$@"
}

# Reports a measured value beside the test's result.
figure() { echo "# figure: $*" >&3; }

need() {
  local program
  for program; do type -P "$program" >/dev/null || skip_outside_ci "$program is not installed"; done
}

need_root() { [ "$(id -u)" -eq 0 ] || skip_outside_ci "needs root"; }

need_recording() {
  [ "$(id -u)" -eq 0 ] || [ "$(cat /proc/sys/kernel/perf_event_paranoid)" -le 2 ] ||
    skip_outside_ci "kernel.perf_event_paranoid forbids recording"
}

assert_eq() { [ "$1" = "$2" ] || fail "${3:-value}: got '$1', expected '$2'"; }

# assert_true '99.5 >= 99' WHAT: a condition in awk's arithmetic.
assert_true() { awk "BEGIN { exit !($1) }" || fail "${2:-condition}: not true: $1"; }

# bound EXACT COARSE: the first under tests/full/timing_test.sh, and else one that holds under load.
bound() { if [ -n "${IDLE_MACHINE:-}" ]; then echo "$1"; else echo "$2"; fi; }

# assert_has FILE REGEX
assert_has() { grep -aqE -- "$2" "$1" || fail "$1 lacks /$2/:"$'\n'"$(head -n 40 "$1")"; }
assert_lacks() {
  [ -f "$1" ] || fail "$1 does not exist"
  ! grep -aE -m 5 -- "$2" "$1" >&2 || fail "$1 has /$2/"
}

# assert_status N COMMAND...: leaves the command's output in the files out and err.
assert_status() {
  local wanted=$1 status=0
  shift
  "$@" >out 2>err || status=$?
  [ "$status" -eq "$wanted" ] || fail "$*: status $status, expected $wanted: $(head -n 20 err)"
}

# count_lines GREP_ARGUMENT...: as grep -c, for which finding none is a failure.
count_lines() { grep -ac "$@" || [ $? -eq 1 ]; }

# folded_count FILE REGEX: the samples of a folded file whose stack matches.
folded_count() {
  PATTERN=$2 awk '{ n = $NF; sub(/ [0-9]+$/, "") } $0 ~ ENVIRON["PATTERN"] { sum += n }
    END { print sum + 0 }' "$1"
}

# folded_share FILE REGEX [AMONG]: their percentage of those that match AMONG; 0 if none does.
folded_share() {
  awk -v part="$(folded_count "$1" "$2")" -v all="$(folded_count "$1" "${3:-.}")" \
    'BEGIN { printf "%.3f\n", all ? 100 * part / all : 0 }'
}

# record_faults FILE COMMAND...: a sample for each page fault, in a ring that holds 20,000 of them.
# Unlike a timer's, their counts owe nothing to luck or load.
record_faults() { krec -q --call-graph live,1024 -e page-faults:u -c 1 -m 32M -o "$@"; }

# wait_until COMMAND...: polls for up to a minute.
wait_until() {
  local end=$((SECONDS + 60))
  until "$@"; do
    [ "$SECONDS" -lt "$end" ] || fail "gave up waiting for: $*"
    sleep 0.05
  done
}

# Runs one function in a subshell, and ends the background jobs that it leaves.
run_isolated() {
  local FAILURES=$SCRATCH/$1.failures status
  rm -f "$SCRATCH/skipped"
  (
    set -eE -o pipefail
    shopt -s inherit_errexit
    trap 'note_failure "${BASH_SOURCE[0]}:$LINENO: status ${PIPESTATUS[*]}: $BASH_COMMAND"' ERR
    trap 'jobs -p | xargs -r kill 2>/dev/null || true' EXIT
    cd "$2"
    "$1"
  ) 3>&1 >"$SCRATCH/log" 2>&1
  status=$?
  [ -e "$FAILURES" ] || return "$status"
  cat "$FAILURES" >>"$SCRATCH/log"
  return 1
}

report_result() {
  if [ "$2" -ne 0 ]; then
    echo "not ok - $1"
    sed 's/^/# /' "$SCRATCH/log"
    return 1
  elif [ -f "$SCRATCH/skipped" ]; then
    echo "ok - $1 # SKIP $(cat "$SCRATCH/skipped")"
  else
    echo "ok - $1"
  fi
}

run_tests() {
  local name status failed=0
  SCRATCH=$(mktemp -d)
  export SHARED=$SCRATCH/shared
  if [ -n "${KEEP:-}" ]; then echo "# files stay in $SCRATCH"; else trap 'rm -rf "$SCRATCH"' EXIT; fi
  mkdir "$SHARED" && chmod 755 "$SCRATCH"
  if declare -F setup >/dev/null; then
    run_isolated setup "$SHARED"
    status=$?
    if [ "$status" -ne 0 ] || [ -f "$SCRATCH/skipped" ]; then
      report_result setup "$status"
      return
    fi
  fi
  for name in $(compgen -A function test_ | grep -E "${ONLY:-.}"); do
    mkdir "$SCRATCH/$name"
    run_isolated "$name" "$SCRATCH/$name"
    report_result "${name#test_}" $? || failed=1
  done
  return "$failed"
}
