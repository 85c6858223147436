#!/usr/bin/env bash
# Node.js's generated code has names with either of its flags, once the files that it wrote are gone.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"

setup() {
  need_recording
  need node
  cat >hot.js <<'END'
function inner(n) { let x = 0; for (let i = 0; i < n; i++) x = (x * 31 + i) | 0; return x; }
function outer() { let x = 0; while (process.cpuUsage().user < 1e6) x ^= inner(1e6); return x; }
outer();
console.log(process.pid);
END
}

profile() {
  krec -q --call-graph "$1" -o run.krec node "$2" --no-turbo-inlining \
    --interpreted-frames-native-stack "$SHARED/hot.js" >pid
  rm -f "/tmp/perf-$(cat pid).map" ./*.dump ./*.log
  fold run.krec
  assert_stacks '^node;_start;.*;node::Start;.*outer [^;]*_.j.;[^;]*inner [^;]*_.j.$' 300
}

test_a_perf_map_gives_names() {
  profile live --perf-basic-prof
  profile dwarf --perf-basic-prof
}

# A builtin that no rule describes is then called from code whose CFI is in the jitdump.
test_a_jitdumps_cfi_does_not_cut_the_stacks_of_builtins() {
  cat >getter.js <<'END'
const empty = new WebAssembly.Module(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]));
const instance = new WebAssembly.Instance(empty);
while (process.cpuUsage().user < 1e6) for (let i = 0; i < 50000; i++) instance.exports;
END
  krec -q -g -o run.krec node --perf-prof getter.js
  fold run.krec
  assert_stacks 'WebAssemblyInstanceGetExports' 50
  assert_true "$(folded_share folded truncated GetExports) < 1"
}

test_a_jitdump_gives_names_and_code() {
  local mode hottest
  for mode in live dwarf; do
    profile $mode --perf-prof
    hottest=$(awk '$NF > most { most = $NF; line = $0 } END { print line }' folded | sed 's/.*;//; s/_.j. .*//')
    krep --stdio --annotate "$hottest" run.krec >listing
    assert_has listing '%.*(mul|add|cmp)'
  done
}

run_tests
