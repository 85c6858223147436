#!/usr/bin/env bash
# Java's frames, in the machine's own JDK. tests/full has the other versions.
# shellcheck source=tests/runtimes.sh
. "$(dirname "$0")/../runtimes.sh"

setup() {
  need_root
  need javac jq
  build_java "$(default_jdk)"
}

# Known only once run_tests has made the folder.
use_jdk() { CLASSES=$SHARED JDK=$(default_jdk); }

test_a_running_service_has_whole_stacks_with_lines_and_code() {
  use_jdk
  check_java_service compiled "$JDK" -XX:CompileCommand=quiet -XX:CompileCommand=dontinline,Turns::heavy
  krep -q --source-dir "$WORKLOADS/languages" --annotate Turns.heavy run.krec >listing
  assert_has listing '% +[0-9]+ .*: .*(xor|eor)'
  assert_has listing "x = step.*// Turns.java:$(line_of "$WORKLOADS/languages/Turns.java" 'line of heavy')"
  krep -q --symfs /nonexistent --pack -o packed.krec run.krec >/dev/null
  mv folded whole
  fold_inlined packed.krec
  diff whole folded
  krep -q --pack --redact names -o clean.krec run.krec >/dev/null
  zstd -dc clean.krec >bytes
  assert_lacks bytes 'Turns'
}

test_inlined_methods_have_their_own_cost() {
  use_jdk
  check_java_service inlined "$JDK" -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints
  assert_stacks ';Turns.heavy_.j.;Turns.step_.j.$' 100
  krep -q --annotate Turns.step run.krec >listing
  assert_has listing '% .*Turns.java:1[2-4]$'
  fold run.krec
  assert_true "$(folded_share folded 'Turns.step') < 5" "with --no-inline"
}

test_interpreted_methods_have_names_and_lines() {
  use_jdk
  check_java_service interpreted "$JDK" -Xint
  # How the time divides between heavy and its callee depends on the CPU; its own is all in its loop.
  krep -q -S Turns.heavy -s srcline -g none -n run.krec >rows
  local line
  line=$(line_of "$WORKLOADS/languages/Turns.java" 'line of heavy')
  awk -v place="Turns.java:$line" '!/^#/ { all += $2; own += $2 * ($3 == place) }
    END { exit !(own >= 20 && own >= 0.9 * all) }' rows || fail "$(cat rows)"
}

test_stacks_go_through_native_code_and_back() { use_jdk && check_java_natives "$JDK"; }
test_unloaded_code_lends_no_name() { use_jdk && check_java_unloading default "$JDK"; }

test_a_thread_that_slept_from_before_has_frames() {
  use_jdk
  start_target "$JDK/bin/java" -cp "$CLASSES" Turns serves 600
  krec -q -g --off-cpu -o run.krec -p "$TARGET" sleep 0.3
  fold_inlined run.krec --event off-cpu
  assert_stacks '^napper;[^[].*;java.lang.Thread.run_.j.;.*;Turns.nap_.j.;java.lang.Thread.sleep.*_.k.' 200000
  krec -o run.krec -p "$TARGET" sleep 0.3 2>krec.err
  fold_inlined run.krec
  assert_stacks ';Turns.(heavy|light|step)_.j.$'
  assert_lacks krec.err 'perf map'
}

run_tests
