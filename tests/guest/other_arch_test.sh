#!/usr/bin/env bash
# The static krec records on the other architecture, and this machine's krep reads the result.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

setup() {
  need qemu-system-x86_64 qemu-system-aarch64 go
  local arch=arm64
  [ "$HOST_ARCH" = amd64 ] || arch=amd64
  guest_cc "$arch" deep
  guest_cc "$arch" known_counts
  GOARCH=$arch GOCACHE=$BUILD/go-cache go build -o faults "$WORKLOADS/languages/faults.go"
  # arm64 reports no pokes, so the tracer's patch can only be found by reading the text again.
  cat >script <<'SCRIPT'
set -e
cat >/tmp/work <<'END'
deep 2 10
dd if=/dev/zero of=/dev/null bs=1 count=60000
sleep 1
echo vfs_read >/sys/kernel/tracing/set_ftrace_filter
echo function >/sys/kernel/tracing/current_tracer
END
krec -g -F 199 -o live.krec sh /tmp/work
krec -g -F 199 -o faults.krec faults
# Ten events for the seven counters of QEMU's arm64 PMU.
if [ "$(uname -m)" = aarch64 ]; then
  krec -c 10000000 -e cycles,r11,r11,r11,r11,r11,r11,r11,r11,r11 -o shared.krec \
    dd if=/dev/zero of=/dev/null bs=1 count=20000
fi
krec -q -e raw_syscalls:sys_enter -o calls.krec known_counts writes
SCRIPT
  in_guest "$arch" --timeout 900 --with ./deep --with ./faults --with ./known_counts --out . script
  rm deep faults
}

test_a_go_panic_leads_to_the_function_that_faulted() {
  krep --export folded --no-inline "$SHARED/faults.krec" | sed 's/[.]abi0//g' >folded
  local stack=';runtime.goexit;runtime.main;main.main;main.fault;main.load;runtime.sigpanic;'
  assert_true "$(folded_share folded "$stack" ';main.spin$') >= 99" "$(cat folded)"
}

test_it_is_named_and_unwound() {
  krep --export folded --no-inline "$SHARED/live.krec" >folded
  share=$(folded_share folded '^deep;_start;.*;main;run;(descend;)+.*compare;heavy' ';heavy')
  assert_true "$share >= 99.9"
  assert_has folded 'vfs_read_\[k\]'
  krep --info "$SHARED/live.krec" >info
  [ "$HOST_ARCH" != amd64 ] || assert_has info '\bcycles\b'
}

test_events_that_wait_for_a_counter_are_named() {
  [ "$HOST_ARCH" = amd64 ] || skip "only the arm64 guest has a PMU"
  krep --info "$SHARED/shared.krec" >info
  assert_has info 'had a hardware counter for only [0-9]+% of the time'
  assert_has info 'scaled up: multiplexed'
  krep --info "$SHARED/live.krec" >info
  assert_lacks info 'hardware counter'
}

test_system_calls_have_the_names_of_that_architecture() {
  assert_eq "$(krep -q --csv -s id --percent-limit 50 "$SHARED/calls.krec" | cut -d, -f2,4 | tail -n 1)" write,1327
}

test_it_is_annotated_with_the_text_that_changed_flagged() {
  krep --annotate heavy "$SHARED/live.krec" >listing
  assert_has listing '(eor|xor)'
  krep --annotate vfs_read "$SHARED/live.krec" >listing
  assert_has listing 'changed'
}

run_tests
