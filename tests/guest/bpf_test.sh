#!/usr/bin/env bash
# Where krec attaches its BPF program on a whole machine, and what that costs other work of BPF's.
# shellcheck source=tests/runtimes.sh
. "$(dirname "$0")/../runtimes.sh"
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

setup() {
  need qemu-system-x86_64 qemu-system-aarch64 /usr/bin/python3 jq
  build_turns
  guest_cc "$HOST_ARCH" map_updates
  tar chf python.tar -C / --exclude '*.opt-*' usr/lib/python3.11/{os.py,encodings}
  cat >script <<'SCRIPT'
set -e
tar xf /usr/local/bin/python.tar -C /
cp /usr/local/bin/turns.so .
export PYTHONHOME=/usr
python3 -S -c 'import time; open("ready", "w"); time.sleep(600)' &
until [ -e ready ]; do sleep 0.1; done
krec -q -a -g -F 199 -o idle.krec map_updates 2
rm ready
taskset 1 python3 -S /usr/local/bin/take_turns.py serves 600 &
until [ -e ready ]; do sleep 0.1; done
krec -q -a -g -F 199 -o busy.krec taskset 2 map_updates 6
krec -q -a -g -F 49 -m 16M --off-cpu -o waits.krec sleep 3
SCRIPT
  in_guest "$HOST_ARCH" --kernel "${KERNEL:-6.1}" --with /usr/bin/python3 --with ./python.tar --with ./turns.so \
    --with "$TURNS" --with ./map_updates --out . script
}

# The share of the loop's time that is inside the map's own code, where a program costs all samples.
share_in_map() { folded_share folded 'htab_map_update_elem' '^map_updates;'; }

test_with_no_interpreter_busy_nothing_is_attached_or_lost() {
  krep --info "$SHARED/idle.krec" >notes
  assert_lacks notes 'BPF program'
  fold "$SHARED/idle.krec"
  figure "idle: $(folded_count folded '^map_updates;') samples for 2 s, $(share_in_map)% in the map"
  assert_true "$(share_in_map) > 2" "samples in the map's code"
}

test_a_busy_interpreter_gets_frames_and_the_other_cpu_keeps_its_samples() {
  fold "$SHARED/busy.krec"
  assert_true_callers guest
  figure "busy: $(folded_count folded '^map_updates;') samples for 6 s, $(share_in_map)% in the map"
  assert_true "$(share_in_map) > 2" "samples in the map's code"
  krep --info "$SHARED/busy.krec" >notes
  assert_has notes "a BPF program read Python's frames while an interpreter was busy"
}

test_waits_on_the_whole_machine_have_frames() {
  fold "$SHARED/waits.krec" --event off-cpu
  assert_stacks ';<module>_.j.;.*nanosleep.*_.k.' 500000
  assert_stacks '_.j.;.*;spin_[abc]' 100000
}

run_tests
