#!/usr/bin/env bash
# Tracepoints, filters, probes and groups, on a program that does known things a known number of times.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

setup() {
  need_root
  need jq
  gcc -O2 -pthread "$WORKLOADS/probed.c" -o probed
}

need_event() { [ -n "$(krec --list "$1")" ] || skip "this kernel has no $1"; }

# record OPTION...: the first process, a thread and a child make ten calls each.
record() { assert_status 0 krec --kcore none -o run.krec "$@" "$SHARED/probed" calls 10; }

counts() { info run.krec '[.events[].samples] | join(" ")'; }

test_a_pattern_gives_an_event_for_each_tracepoint() {
  need_event syscalls:sys_enter_write
  record -e 'syscalls:sys_*_write'
  assert_eq "$(info run.krec '[.events[].name] | join(" ")')" 'syscalls:sys_enter_write syscalls:sys_exit_write'
  assert_eq "$(counts)" '60 60'
}

test_threads_and_children_obey_every_filter_of_their_event() {
  need_event syscalls:sys_enter_write
  local scope
  for scope in -q --tree; do
    record "$scope" -e syscalls:sys_enter_write --filter 'count > 2' --filter 'count < 4' -e syscalls:sys_exit_write
    assert_eq "$(counts)" '30 60' "$scope"
  done
}

test_a_mistyped_field_gets_the_nearest_name_and_the_list() {
  need_event syscalls:sys_enter_write
  assert_status 125 krec -e syscalls:sys_enter_write --filter 'fd == 1 && cuont > 2' true
  assert_has err 'did you mean count\? The fields are .*fd, buf, count'
}

test_a_child_releases_many_tracepoints_and_holds_none_of_krecs_output() {
  need_event syscalls:sys_enter_setuid
  krec -q --kcore none -e 'syscalls:sys_enter_set*id,syscalls:sys_enter_write' -o - "$SHARED/probed" calls 10 | cat >run.krec
  assert_eq "$(info run.krec '[(.events | length > 8), .samples] | join(" ")')" 'true 60'
}

test_a_burst_that_fits_the_default_ring_is_whole_even_if_nobody_drains_it() {
  need_event syscalls:sys_enter_getppid
  # shellcheck disable=SC2016
  assert_status 0 krec --kcore none -e syscalls:sys_enter_getppid -o run.krec sh -c \
    'worker=$(pgrep -P $PPID -x krec-worker); kill -STOP $worker; taskset -c 0 "$0" burst 50000; kill -CONT $worker' \
    "$SHARED/probed"
  assert_has err ' 0 lost'
  assert_eq "$(krep --script run.krec 2>/dev/null | count_lines '^ *probed ')" 50000
}

test_a_function_is_probed_at_its_entry_and_return_also_in_threads_and_children() {
  need_event uprobe
  record -g -e "uprobe:$SHARED/probed:weigh/args=2/,uretprobe:$SHARED/probed:weigh"
  assert_eq "$(counts)" '30 30'
  assert_eq "$(info run.krec '.events[0].name')" "uprobe:$SHARED/probed:weigh"
  fold run.krec
  assert_eq "$(folded_count folded ';call;call_all;weigh$')" 30
}

test_a_function_is_found_by_its_address_and_a_program_on_the_path() {
  need_event uprobe
  need nm
  PATH=$SHARED:$PATH record -e "uprobe:probed:0x$(nm "$SHARED/probed" | awk '$3 == "weigh" { print $1 }')"
  assert_eq "$(counts)" 30
}

test_a_usdt_probe_fires_at_each_site_and_its_semaphore_is_set() {
  need_event usdt
  record -e "usdt:$SHARED/probed:shop:sale,usdt:$SHARED/probed:shop:audit"
  assert_eq "$(counts)" '60 30'
  assert_has err 'arg1 of usdt:.*:audit cannot be recorded'
  assert_lacks err ':sale cannot'
}

test_attaching_a_probe_follows_later_threads_and_leaves_strangers_out() {
  need_event uprobe
  mkfifo go
  "$SHARED/probed" later 10 <>go &
  local target=$!
  wait_until test "/proc/$target/exe" -ef "$SHARED/probed"
  start_krec --kcore none -p "$target" -e "uprobe:$SHARED/probed:weigh"
  "$SHARED/probed" calls 7
  echo >go
  wait "$target" "$KREC"
  assert_eq "$(counts)" 30
}

test_a_probe_that_would_mislead_or_do_harm_is_refused() {
  need_event uprobe
  local row
  for row in 'uprobe:wiegh=did you mean weigh' 'uprobe:picked=IFUNC' 'uprobe:write=name the library' \
    'uprobe:weigh+1=inside an instruction|multiple of 4' 'uprobe:weigh+999=has only' \
    'uretprobe:weigh+4=start of a function' 'usdt:shop:sael=did you mean shop:sale' \
    'usdt:a:b=has shop:sale, shop:audit'; do
    local probe=${row%%=*}
    assert_status 125 krec -e "${probe%%:*}:$SHARED/probed:${probe#*:}" true
    assert_has err "${row#*=}"
  done
  assert_status 125 krec -e "uprobe:$WORKLOADS/probed.c:weigh" true
  assert_has err 'not an ELF file'
}

test_each_member_of_a_plain_group_takes_its_own_samples() {
  need_event syscalls:sys_enter_write
  record -e '{syscalls:sys_enter_write,syscalls:sys_exit_write},syscalls:sys_enter_wait4'
  assert_eq "$(counts)" '60 60 1'
}

test_a_leader_samples_new_threads_and_children_without_a_false_alarm() {
  assert_status 0 krec --kcore none -e '{cpu-clock,page-faults}:S' -o run.krec "$SHARED/probed" spin 300
  assert_lacks err 'warning'
  assert_near "$(info run.krec '.events[0].samples')" 600 25 samples
}

test_a_program_whose_name_starts_like_krecs_threads_is_probed() {
  need_event uprobe
  local name
  for name in krec-w krec-worker2; do
    cp "$SHARED/probed" $name
    assert_status 0 krec --kcore none -o run.krec -e uprobe:./$name:weigh ./$name calls 10
    assert_eq "$(counts)" 30 $name
  done
}

test_addresses_without_an_event_that_has_them_get_a_remedy() {
  assert_status 0 krec -d -o run.krec true
  assert_has err '-d records nothing of use.*-e page-faults'
  record -d -e page-faults -c 1
  assert_lacks err 'nothing of use'
}

test_addresses_and_weights_of_tracepoints_get_a_remedy() {
  need_event syscalls:sys_enter_write
  record -d -W -e syscalls:sys_enter_write,context-switches
  assert_has err '-d records nothing of use.*-e page-faults'
  assert_has err '-W records nothing of use.*precise event'
  record -d -e syscalls:sys_enter_write,minor-faults
  assert_lacks err 'nothing of use'
}

run_tests
