#!/usr/bin/env bash
# Long and brutal runs of krec. STORM_SECONDS (default 600) is the length of each fork storm.
# shellcheck disable=SC2016
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

STORM_SECONDS=${STORM_SECONDS:-600}
PERIOD=20

setup() {
  need_root
  need jq perf
  build_scripted spin spin
  build_scripted anonymous spin -Wl,--build-id=none
}

test_kill_at_50_random_moments_costs_at_most_the_last_second() {
  local round worst
  RANDOM=1
  for ((round = 0; round < 50; round++)); do
    survives_kill "$(printf '0.%03d' $((RANDOM % 1000)))" >>gaps
  done
  worst=$(sort -g gaps | tail -n 1)
  figure "at most $worst s missing"
  assert_true "$worst <= 1" "seconds missing"
}

# Threads, forks, execs, and a new program file each round.
STORM='storm() { while [ ! -e stop ]; do
    cp "$0" "$1"; "./$1" thread:1; rm "$1"
    for i in 1 2 3 4 5 6 7 8 9 10; do /bin/true; (:); done
  done; }
  touch ready; storm one & storm two; wait'

# storm OPTION...: page faults are sampled, since perf can count them too: in `inside` over a little
# less than the recording, and in `outside` over a little more. `usage` has a line for each second.
storm() {
  local forks end
  forks=$(awk '/^processes/ { print $2 }' /proc/stat)
  perf stat -a -x, -e page-faults -o outside krec -a -g -e page-faults -c $PERIOD -m 32M "$@" -o run.krec \
    perf stat -a -x, -I 100 -e page-faults -o inside sh -c "$STORM" "$SHARED/anonymous" 2>krec.err &
  local counter=$!
  trap 'touch stop; wait' EXIT
  wait_until test -e ready
  KREC=$(pgrep -P $counter)
  local halves=("/proc/$KREC" "/proc/$(pgrep -P "$KREC" -x krec-worker)")
  # A pause at the start makes sure that there are losses to account for.
  kill -STOP "$KREC" && sleep 4 && kill -CONT "$KREC"
  for ((end = SECONDS + STORM_SECONDS; SECONDS < end; )); do
    echo "$(awk '/^RssAnon/ { kb += $2 } END { print kb }' "${halves[@]/%//status}")" \
      "$(find "${halves[@]/%//fd}" -ignore_readdir_race | wc -l)"
    sleep 1
  done >usage
  touch stop
  wait $counter
  figure "$(($(awk '/^processes/ { print $2 }' /proc/stat) - forks)) forks in $STORM_SECONDS s"
  assert_flat 1 'kB of memory' 8000
  assert_flat 2 descriptors 100
  krep --verify run.krec
}

# assert_flat COLUMN WHAT SLACK: the last third's peak against the middle third's.
assert_flat() {
  local middle last
  read -r middle last < <(awk -v column="$1" -v lines="$(wc -l <usage)" \
    '{ third = int(3 * (NR - 1) / lines); if ($column > peak[third]) peak[third] = $column }
    END { print peak[1], peak[2] }' usage)
  figure "$2: $middle in the middle third, $last in the last"
  assert_true "$last <= 1.1 * $middle + $3" "$2"
}

test_a_fork_storm_leaves_memory_flat_and_every_sample_accounted_for() {
  storm
  local kept lost least most
  kept=$(info run.krec .samples) lost=$(info run.krec .lost)
  least=$(awk -F, '/page-faults/ { sum += $2 } END { printf "%d", sum / '$PERIOD' }' inside)
  most=$(awk -F, '/page-faults/ { printf "%d", $1 / '$PERIOD' }' outside)
  figure "$kept kept + $lost lost = $((kept + lost)); the kernel produced $least to $most"
  assert_true "$lost > 0" "losses in the pause"
  assert_true "$kept + $lost >= $least - $(nproc) && $kept + $lost <= $most" "samples accounted for"
}

test_the_flight_recorder_stays_flat_in_a_fork_storm() {
  storm --last 10
  local total produced
  total=$(info run.krec '.samples + .lost')
  produced=$(tac inside | awk -F, '/page-faults/ { end = end ? end : $1; if ($1 > end - 10) sum += $2 }
    END { printf "%d", sum / '$PERIOD' }')
  figure "$total kept and lost in the last 10 s; the kernel produced about $produced"
  assert_near "$total" "$produced" 5 "samples accounted for"
}

run_tests
