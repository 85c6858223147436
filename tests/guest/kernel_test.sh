#!/usr/bin/env bash
# The main job on two real kernels, and kernel code that comes and goes while it is recorded.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

read -ra KERNELS <<<"${KERNELS:-6.1 6.12}"

write_script() {
  echo "set -e; $MOUNT_XFS"
  cat <<'SCRIPT'
# The load starts once krec is sampling: emulated, reading kallsyms is slow enough without it.
(while [ ! -e main.krec ]; do sleep 0.2; done; exec file_churn /mnt 600) &
churn=$!
krec -a -g -o main.krec sleep 4 2>main.err
kill $churn
cat /proc/kallsyms >kallsyms
cat /proc/modules >modules

modprobe -a af_alg algif_hash
touch /tmp/old.wait
in_kernel bpf old 0x1111 500 &
while [ ! -e /tmp/old.loaded ]; do sleep 0.1; done
cat >/tmp/changes <<'END'
set -e
# Each module stays until krec's kernel thread has read it and gone back to sleep.
settle() {
  watcher=$(dirname "$(grep -l krec-kernel /proc/"$(pidof krec-worker)"/task/*/comm)")
  until grep -q poll "$watcher/wchan"; do sleep 0.2; done
}
for module in md4 rmd160; do
  modprobe $module
  grep "^$module " /proc/modules >>addresses
  in_kernel hash $module 700
  settle
  rmmod $module
done
rm /tmp/old.wait
in_kernel bpf first 0x2222 500
in_kernel bpf second 0x3333 500
echo '*_sys_umask' >/sys/kernel/tracing/set_ftrace_filter
echo function >/sys/kernel/tracing/current_tracer
in_kernel spin 700
echo nop >/sys/kernel/tracing/current_tracer
END
krec -q -a -g -F 299 -o changes.krec sh /tmp/changes
wait

[ "$(uname -m)" = x86_64 ] && umask=__x64_sys_umask || umask=__arm64_sys_umask
krec -q -g -m 64M -o breakpoints.krec -e "mem:$(cat /usr/local/bin/counted):x,mem:$umask:x" \
  -e syscalls:sys_enter_umask/period=10/ in_kernel count
krec -q -m 64M -o addresses.krec -e "$(awk -v umask=$umask '$3 == umask { printf "mem:0x%s:x,", $1 }
  $3 == "tasklist_lock" { lock = $1 } END { print "mem:0x" lock ":rw" }' /proc/kallsyms)" \
  sh -c 'in_kernel count; in_kernel fork 5'
krec -q -a -g -c 1 -m 64M -o lock.krec -e mem:tasklist_lock:rw in_kernel fork 20
krec --list >list
SCRIPT
}

setup() {
  need qemu-system-x86_64 qemu-system-aarch64
  guest_cc "$HOST_ARCH" file_churn
  guest_cc "$HOST_ARCH" in_kernel -no-pie
  nm in_kernel | awk '$3 == "counted" { print "0x" $1 }' >counted
  make_xfs
  write_script >script
  for kernel in "${KERNELS[@]}"; do
    in_guest "$HOST_ARCH" --kernel "$kernel" --timeout 900 --with ./file_churn --with ./in_kernel \
      --with ./counted --with ./xfs.tar --module xfs --module brd --module algif_hash --module md4 \
      --module rmd160 --out "$kernel" script
  done
}

fold() { krep --export folded --no-inline "${@:2}" "$SHARED/$kernel/$1.krec" >folded; }
table() { krep --stdio -g none -n "${@:2}" "$SHARED/$kernel/$1.krec" | grep -v '^#' >rows; }

test_a_system_wide_recording_names_its_kernel_frames_and_is_small() {
  for kernel in "${KERNELS[@]}"; do
    fold main
    named=$(awk '{ n = $NF; count = split($0, frames, ";")
        for (i = 2; i <= count; i++) if (frames[i] ~ /_\[k\]/) {
          all += n; if (frames[i] !~ /\+0x|unknown/) named += n } }
      END { printf "%.3f", (all > 1000 ? 100 * named / all : 0) }' folded)
    size=$(stat -c %s "$SHARED/$kernel/main.krec")
    figure "$kernel: $named% of kernel frames named, $size bytes"
    assert_true "$named >= 99.9 && $size <= 2000000"
    zstd -qt "$SHARED/$kernel/main.krec"
    assert_has folded '^file_churn;_start;.*;main;write_file;.*;vfs_write_\[k\];.*xfs_'
  done
}

test_every_kernel_frame_agrees_with_the_guests_kallsyms_in_name_and_module() {
  for kernel in "${KERNELS[@]}"; do
    # The kernel gives no name to the code of a seccomp filter, and krec's worker has one.
    krep --script --no-inline "$SHARED/$kernel/main.krec" |
      awk '/cpu-clock|cycles/ { in_krec = $1 ~ /^krec-/ } in_krec && $2 ~ /^.unknown/ { next }
        $1 ~ /^ffff/ && $2 ~ /\+0x/ { print $1, $2, $3 }' | sort -u >frames
    python3 - "$SHARED/$kernel/kallsyms" frames <<'PYTHON'
import bisect, sys
symbols = {}
for line in open(sys.argv[1]):
    address, _, name, *module = line.split()
    symbols.setdefault(int(address, 16), set()).add((name, module[0] if module else "[kernel]"))
starts = sorted(symbols)
seen = set()
for line in open(sys.argv[2]):
    address, place, module = line.split()
    name, offset = place.rsplit("+", 1)
    address, module = int(address, 16), module.strip("()")
    start = address - int(offset, 16)
    assert (name, module) in symbols.get(start, ()), line
    assert starts[bisect.bisect_left(starts, max(address, start + 1)) - 1] == start, line
    seen.add(module)
assert {"[kernel]", "[xfs]"} <= seen, seen
PYTHON
  done
}

test_a_module_has_its_own_rows_and_its_functions_annotate() {
  for kernel in "${KERNELS[@]}"; do
    table main
    assert_has rows '\[xfs\] +\[k\] xfs_'
    krep --annotate xfs_file_read_iter "$SHARED/$kernel/main.krec" >listing
    assert_has listing '(call|bl)[q ]+xfs_file_buffered_read'
    krep --info "$SHARED/$kernel/main.krec" >info
    while read -r module _; do assert_has info "\\b$module\\b"; done <"$SHARED/$kernel/modules"
  done
}

test_each_sample_goes_to_the_module_that_was_loaded_at_the_time() {
  for kernel in "${KERNELS[@]}"; do
    figure "$kernel: modules at $(awk '{ printf "%s ", $6 }' "$SHARED/$kernel/addresses")"
    table changes --sort comm,dso,sym
    assert_has rows ' md4 +\[md4\] +\[k\] md4_'
    assert_has rows ' rmd160 +\[rmd160\] +\[k\] rmd160_'
    assert_lacks rows ' md4 +\[(rmd160|unknown)\] +\[k\]| rmd160 +\[(md4|unknown)\] +\[k\]'
    # The constant of MD4's second round, in code that was gone before the recording ended.
    krep --annotate md4_transform "$SHARED/$kernel/changes.krec" >listing
    assert_has listing '0x5a827999|#0x7999'
  done
}

test_bpf_programs_old_and_new_each_have_their_own_name_and_code() {
  for kernel in "${KERNELS[@]}"; do
    table changes --sort comm,dso,sym
    for program in old:0x1111 first:0x2222 second:0x3333; do
      name=${program%:*}
      awk -v comm="$name" '$3 == comm && $4 == "[bpf]" { print $NF }' rows >symbols
      assert_eq "$(wc -l <symbols)" 1 "BPF functions of $name"
      assert_has symbols "^bpf_prog_[0-9a-f]+_$name\$"
      krep --annotate "$(cat symbols)" "$SHARED/$kernel/changes.krec" >listing
      assert_has listing "[\$#]${program#*:}"
    done
  done
}

test_an_ftrace_trampoline_has_its_name_and_code() {
  [ "$HOST_ARCH" = amd64 ] || return 0 # arm64 traces without one
  for kernel in "${KERNELS[@]}"; do
    fold changes
    assert_has folded '_sys_umask_\[k\];ftrace_trampoline_\[k\]'
    krep --annotate ftrace_trampoline "$SHARED/$kernel/changes.krec" >listing
    assert_has listing 'call[q ]+function_trace_call'
  done
}

test_breakpoints_count_each_entry_under_its_true_callers() {
  for kernel in "${KERNELS[@]}"; do
    fold breakpoints --event "mem:$(cat "$SHARED/counted"):x"
    assert_eq "$(folded_count folded '_start;.*;main;often;counted$')" 300
    assert_eq "$(folded_count folded '_start;.*;main;seldom;counted$')" 100
    assert_eq "$(folded_count folded .)" 400
    fold breakpoints --event "mem:__$([ "$HOST_ARCH" = amd64 ] && echo x64 || echo arm64)_sys_umask:x"
    assert_eq "$(folded_count folded ';often;counted;_*umask;.*_sys_umask_\[k\]$')" 300
    assert_eq "$(folded_count folded .)" 400
  done
}

test_two_breakpoints_on_addresses_stay_two_events_after_redaction_named_by_symbol() {
  for kernel in "${KERNELS[@]}"; do
    krep -q --pack --redact all -o clean.krec "$SHARED/$kernel/addresses.krec"
    krep -q --json clean.krec | jq -r '.tables[] | "\(.event) \(.samples)"' >events
    assert_has events '^mem:__(x64|arm64)_sys_umask:x 400$'
    assert_has events '^mem:tasklist_lock:rw [1-9]'
  done
}

test_a_tracepoint_with_a_period_is_weighed_by_it() {
  for kernel in "${KERNELS[@]}"; do
    fold breakpoints --event 'syscalls:sys_enter_umask/period=10/' --weight period
    # Each of two CPUs can be part of the way to its next sample.
    total=$(folded_count folded ';counted;')
    assert_true "$total % 10 == 0 && $total >= 380 && $total <= 420"
    assert_has "$SHARED/$kernel/list" '^sched:sched_switch +tracepoint'
    assert_has "$SHARED/$kernel/list" '^cpu-clock +software'
  done
}

test_a_data_breakpoint_leads_through_the_kernel_into_user_space_without_garbage() {
  for kernel in "${KERNELS[@]}"; do
    fold lock
    assert_true "$(folded_count folded '_start;.*;main;fork_children;.*;copy_process_\[k\]') >= 20"
    assert_lacks folded '(\+0x[0-9a-f]+|unknown\])_\[k\]'
  done
}

run_tests
