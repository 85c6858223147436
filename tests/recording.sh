# shellcheck shell=bash
# For the tests of krec on this machine, which drive tests/workloads/scripted.c.
# shellcheck source=tests/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# build_scripted FILE HOT_FUNCTION [FLAG]...
build_scripted() { gcc -O2 -pthread -DSPIN="$2" "$WORKLOADS/scripted.c" "${@:3}" -o "$1"; }

need_namespaces() { unshare -mpf --mount-proc true 2>/dev/null || skip "cannot make namespaces"; }

# fold FILE [OPTION]...: writes `folded`, with nothing but the recording to go by.
fold() { krep --symfs /nonexistent --no-inline --export=folded "${@:2}" "$1" >folded 2>fold.err; }

# info FILE JQ_EXPRESSION
info() { krep --info --json "$1" 2>/dev/null | jq -r "$2"; }

# holds FILE REGEX: whether a recording, finished or not, has 20 samples with such a stack.
holds() { fold "$1" && [ "$(folded_count folded "$2")" -ge 20 ]; }

assert_stacks() {
  [ "$(folded_count folded "$1")" -ge "${2:-20}" ] ||
    fail "too few stacks are /$1/:"$'\n'"$(awk '!/_.k. / && n++ < 10' folded; cat fold.err)"
}

# assert_near VALUE EXPECTED PERCENT WHAT
assert_near() { assert_true "$1 >= $2 * (1 - $3 / 100) && $1 <= $2 * (1 + $3 / 100)" "$4"; }

# start_krec OPTION...: returns once it samples into run.krec, with its process in KREC.
start_krec() {
  rm -f run.krec
  krec -o run.krec "$@" 2>krec.err &
  KREC=$!
  wait_until test -e run.krec
}

stop_krec() {
  kill -INT "$KREC"
  wait "$KREC"
}

# start_target COMMAND...: returns once it has made the file `ready`, with its process in TARGET.
start_target() {
  rm -f ready
  "$@" &
  # shellcheck disable=SC2034
  TARGET=$!
  wait_until test -e ready
}

# record_until REGEX OPTION...: records until such stacks have arrived, and folds the result.
record_until() {
  start_krec "${@:2}"
  wait_until holds run.krec "$1"
  stop_krec
  fold run.krec
}

is_gone() { ! kill -0 "$1" 2>/dev/null; }
is_in_state() { grep -q "^State:.$2" "/proc/$1/status"; }

# The whole stack of a step of scripted.c.
# shellcheck disable=SC2034
STEP='^[^;]*;_start;__libc_start_main[^;]*;[^;]*;main;take_steps'

# nap ROUNDS,MICROSECONDS [OPTION]...: runs $SHARED/target. Sets LONG and SHORT to the microseconds
# that the profile gives each kind of nap, and OWN_LONG and OWN_SHORT to those by its own clock.
nap() {
  # Waiting for a CPU after each nap would make the times depend on the load.
  chrt -f 1 true || skip "needs real-time scheduling"
  krec -q --off-cpu "${@:2}" -o run.krec chrt -f 1 "$SHARED/target" "naps:$1" >naps
  read -r OWN_LONG OWN_SHORT <naps
  fold run.krec --event off-cpu
  LONG=$(folded_count folded "$STEP;take_naps;long_nap;.*nanosleep.*_.k.")
  SHORT=$(folded_count folded "$STEP;take_naps;short_nap;.*nanosleep.*_.k.")
  figure "naps $*: $LONG and $SHORT us off-CPU; by their own clock $OWN_LONG and $OWN_SHORT"
}

# survives_kill SECONDS: kill -9 that long into a recording of $SHARED/spin. Prints how many
# seconds lie between the file's last sample and the kill.
survives_kill() {
  rm -f stop
  start_krec -q -g "$SHARED/spin" spin-until:stop
  wait_until holds run.krec ';spin$'
  sleep "$1"
  local killed_at
  killed_at=$(date +%s.%N)
  kill -KILL "$KREC"
  assert_status 137 wait "$KREC"
  touch stop
  fold run.krec
  assert_eq "$(folded_share folded "$STEP;work_until;spin\$" ';work_until;[^;]*0x|;spin$')" 100.000 named
  assert_has fold.err 'cut|not finished|unfinished'
  assert_status 1 krep --verify run.krec
  info run.krec "$killed_at - ((.inputs[0].facts.start_unix_ns | tonumber) + .duration_ns) / 1e9"
}

# assert_same_recording ONE OTHER: they hold the same bytes, but for the date.
assert_same_recording() {
  local file
  for file in "$@"; do
    zstd -dc "$file" | LC_ALL=C sed -E 's/(start_unix_ns\x00)[0-9]+/\1/' >"$file.bytes"
  done
  cmp "$1.bytes" "$2.bytes"
}
