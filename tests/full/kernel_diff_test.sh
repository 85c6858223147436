#!/usr/bin/env bash
# One workload on two kernels, with a tracer on one function of the newer.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/../guest/lib.sh"

test_a_tracer_on_6_12_is_in_the_first_three_rows_against_6_1_and_renames_are_not_marked() {
  need qemu-system-x86_64
  guest_cc amd64 reads
  local record='krec -q -g --embed none -o run.krec sh -c "for i in 1 2 3 4; do reads 100000; ls -lR /sys/kernel >/dev/null; done"'
  echo "$record" >plain
  printf '%s\n' 'cd /sys/kernel/tracing; echo vfs_read >set_ftrace_filter; echo function >current_tracer; cd -' "$record" >traced
  in_guest amd64 --kernel 6.1 --with ./reads --out old plain
  in_guest amd64 --kernel 6.12 --with ./reads --out new traced
  krep -q --diff old/run.krec new/run.krec >out
  krep -q --diff old/run.krec new/run.krec --json >diff.json
  figure "first rows: $(jq -r '[.rows[:3][].sym] | join(", ")' diff.json)"
  jq -r '.rows[:3][] | select(.significant) | .sym' diff.json >first
  assert_has first 'trace|ring_buffer|^rb_|read_hpet|sched_clock'
  assert_has out 'under (ftrace_trampoline <- )?vfs_read'
  jq -r '.rows[] | select(.significant and (.base.samples == 0 or .new.samples == 0)) | .sym' diff.json >one_sided
  figure "marked as new or gone: $(xargs <one_sided)"
  assert_lacks one_sided '_noprof$|^kmem_cache_alloc$|^__alloc_pages$|safe_halt$|^memset_'
}

run_tests
