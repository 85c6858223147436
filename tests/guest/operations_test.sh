#!/usr/bin/env bash
# What krec does without privileges, with the kernel hidden, and when the machine changes under it.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "$0")/lib.sh"

write_script() {
  cat <<'SCRIPT'
# try NAME COMMAND...: keeps the messages and the exit status.
try() { name=$1; shift; "$@" 2>"$name.err"; echo $? >"$name.status"; }
nobody='setpriv --reuid 65534 --regid 65534 --clear-groups'
nobody=/usr/local/bin/$nobody
sysctl() { echo "$2" >"/proc/sys/kernel/$1"; }

try paranoid3 $nobody krec -o paranoid3.krec true
perfmon="$nobody --inh-caps +perfmon --ambient-caps +perfmon"
try perfmon3 $perfmon krec -o perfmon3.krec true
sysctl perf_event_paranoid 2
try perfmon $perfmon krec -a -g -o perfmon.krec deep 0.5 3
try paranoid2 $nobody krec -g -o paranoid2.krec deep 0.5 3
try paranoid2-all $nobody krec -a -o paranoid2-all.krec true
try memlock sh -c "ulimit -l 0; exec $nobody krec -g -o memlock.krec deep 0.5 3"
try descriptors sh -c "ulimit -n 12; exec $nobody krec -g -o descriptors.krec true"
sysctl kptr_restrict 2
sysctl perf_event_paranoid 1
try paranoid1 $nobody krec -g -o paranoid1.krec in_kernel spin 300
try paranoid1-all $nobody krec -a -o paranoid1-all.krec true
for level in 0 -1; do
  sysctl perf_event_paranoid $level
  try paranoid$level $nobody krec -a -g -o paranoid$level.krec deep 0.3 3
done
try hidden krec -g -o hidden.krec in_kernel spin 300

# kallsyms stays hidden for these, which saves reading it into symbols each time.
echo 0 >/sys/devices/system/cpu/cpu1/online
cat >/tmp/hotplug <<'END'
for program in deep deep2; do
  echo 1 >/sys/devices/system/cpu/cpu1/online
  # Until krec's cpu-clock ticks on that CPU again.
  for i in $(seq 200); do
    sed -n '/^cpu: 1/,$p' /proc/timer_list | grep -q perf_swevent_hrtimer && break
    sleep 0.2
  done
  # It stays, since krec reads the maps of every process again when a CPU returns.
  taskset 2 $program 600 3 &
  echo $! >>/tmp/stopped
  sleep 2
  kill -STOP $!
  echo 0 >/sys/devices/system/cpu/cpu1/online
done
END
cp /usr/local/bin/deep /usr/local/bin/deep2
try hotplug krec -a -g -e cpu-clock -F 199 -o hotplug.krec sh /tmp/hotplug
kill -KILL $(cat /tmp/stopped)
echo 1 >/sys/devices/system/cpu/cpu1/online

mount -t cgroup2 none /sys/fs/cgroup
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
container=docker-0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef.scope
mkdir -p /sys/fs/cgroup/system.slice/$container
inside="echo \$\$ >/sys/fs/cgroup/system.slice/$container/cgroup.procs; exec deep 1 3"
try cgroup krec -G system.slice -g -F 199 -o cgroup.krec sh -c "deep2 1 3 & sh -c '$inside'; wait"

cat >/tmp/reuse <<'END'
as_pid() {
  echo $(($1 - 1)) >/proc/sys/kernel/ns_last_pid
  sh -c "[ \$\$ = $1 ] && exec $2"
}
# A new kernel thread can take the ID first.
for pid in 5000 5100 5200 5300 5400 5500 5600 5700; do
  as_pid $pid 'deep 0.5 3' && as_pid $pid 'in_kernel spin 500' && break
done
echo $pid >/out/reused.pid
END
try reuse krec -a -g -F 199 -o reuse.krec sh /tmp/reuse

mkdir /small && mount -t tmpfs -o size=64k none /small
try full krec --call-graph dwarf --embed none -o /small/full.krec deep 60 30
rm -f /small/full.krec
mount -o remount,size=600k /small
try filled krec --call-graph dwarf -F 99 -o /small/filled.krec deep 120 30
cp /small/filled.krec .

sysctl kptr_restrict 0
mount --bind /dev/null /proc/kcore
try masked krec -g -o masked.krec in_kernel spin 300
umount /proc/kcore
mount -t securityfs none /sys/kernel/security
echo confidentiality >/sys/kernel/security/lockdown
try lockdown krec -g -o lockdown.krec deep 0.5 3
cat /proc/sys/kernel/perf_event_paranoid /proc/sys/kernel/kptr_restrict >sysctls
SCRIPT
}

setup() {
  need qemu-system-x86_64 qemu-system-aarch64
  guest_cc "$HOST_ARCH" deep
  guest_cc "$HOST_ARCH" in_kernel
  write_script >script
  in_guest "$HOST_ARCH" --timeout 900 --with ./deep --with ./in_kernel --with setpriv --out . script
}

# ran NAME STATUS: checks the exit status, and leaves the messages in err and the stacks in folded.
ran() {
  cp "$SHARED/$1.err" err
  rm -f folded
  assert_eq "$(cat "$SHARED/$1.status")" "$2" "status of $1 ($(cat err))"
  [ ! -e "$SHARED/$1.krec" ] || krep --export folded --no-inline "$SHARED/$1.krec" >folded
}

WHOLE_DEEP='^deep;_start;.*;main;run;descend;descend;descend;.*compare;heavy'

test_debians_default_refuses_with_the_remedy_and_leaves_no_file() {
  ran paranoid3 125
  assert_has err 'needs CAP_PERFMON \(kernel.perf_event_paranoid is 3\); run it with sudo'
  [ ! -e "$SHARED/paranoid3.krec" ]
}

test_cap_perfmon_alone_records_the_system_and_says_what_it_cannot_read() {
  ran perfmon3 125
  assert_has err 'needs CAP_SYS_ADMIN on this kernel.*set it to 2'
  ran perfmon 0
  assert_has folded "$WHOLE_DEEP"
  assert_has err 'kernel functions have no names.*CAP_SYSLOG'
  assert_has err 'no kernel code is stored.*CAP_SYS_RAWIO'
}

test_each_paranoid_level_records_what_it_allows() {
  ran paranoid2 0
  assert_has folded "$WHOLE_DEEP"
  assert_lacks folded '_\[k\]'
  assert_has err 'only user space is sampled'
  ran paranoid1 0
  assert_has folded ';counted;.*_\[k\]'
  for level in 1 2; do
    ran "paranoid$level-all" 125
    assert_has err "^krec: -a needs CAP_PERFMON \\(kernel.perf_event_paranoid is $level\\)"
  done
  for level in 0 -1; do
    ran "paranoid$level" 0
    assert_has folded "$WHOLE_DEEP"
  done
  assert_eq "$(xargs <"$SHARED/sysctls")" '-1 0' 'settings afterwards'
}

test_small_limits_give_a_stated_fallback_or_the_remedy() {
  ran memlock 0
  assert_has folded "$WHOLE_DEEP"
  assert_has err 'the rate is lowered to [0-9]+ Hz.*ulimit -l'
  ran descriptors 125
  assert_has err 'ulimit -n'
}

test_hidden_kallsyms_give_no_invented_names() {
  ran hidden 0
  assert_has err 'kernel.kptr_restrict is 2.*set kernel.kptr_restrict'
  tr ';' '\n' <folded | grep -F '_[k]' >kernel-frames
  assert_eq "$(count_lines -v unknown kernel-frames)" 0 'named kernel frames'
  krep --info "$SHARED/hidden.krec" >info
  assert_has info 'kptr_restrict'
}

test_without_kcore_names_stay_and_annotate_explains_the_gap() {
  ran masked 0
  assert_has folded '_sys_umask_\[k\]|do_syscall_64_\[k\]|el0_svc'
  assert_has err '/proc/kcore is masked'
  function=$(krep --stdio -g none "$SHARED/masked.krec" | awk '$3 == "[k]" && !n++ { print $4 }')
  assert_status 1 krep --annotate "$function" "$SHARED/masked.krec"
  assert_has err 'kcore is masked'
  ran lockdown 0
  assert_has folded "$WHOLE_DEEP"
  assert_has err 'lockdown'
}

test_a_cpu_is_sampled_each_time_it_comes_online() {
  ran hotplug 0
  krep --export folded --no-inline --cpu 1 "$SHARED/hotplug.krec" >folded
  assert_has folded "$WHOLE_DEEP"
  assert_has folded "${WHOLE_DEEP/deep/deep2}"
}

test_a_cgroup_recording_holds_that_cgroup_alone() {
  ran cgroup 0
  assert_has folded "$WHOLE_DEEP"
  assert_lacks folded '^deep2;'
  krep --stdio -g none --sort cgroup "$SHARED/cgroup.krec" >rows
  assert_has rows '/system.slice/docker-0123456789ab[^c]'
}

test_a_reused_pid_is_two_processes() {
  ran reuse 0
  krep --export folded --no-inline --pid "$(cat "$SHARED/reused.pid")" "$SHARED/reuse.krec" >folded
  assert_has folded "$WHOLE_DEEP"
  assert_has folded '^in_kernel;_start;.*;main;often;counted'
  assert_lacks folded '^deep;.*;counted|^in_kernel;.*descend'
}

test_a_full_disk_is_an_error_that_leaves_a_usable_file() {
  ran full 125
  ran filled 125
  assert_has err 'cannot write /small/filled.krec: No space left on device'
  assert_has folded "${WHOLE_DEEP%%;descend*};descend"
  assert_status 1 krep --verify "$SHARED/filled.krec"
}

run_tests
