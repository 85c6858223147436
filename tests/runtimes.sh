# shellcheck shell=bash
# For the tests of Python's and Java's frames. The checks take any version of either.
# shellcheck source=tests/recording.sh
. "$(dirname "${BASH_SOURCE[0]}")/recording.sh"

TURNS=$WORKLOADS/languages/take_turns.py

build_turns() { "${TURNS_CC:-gcc}" -O2 -shared -fPIC "$WORKLOADS/languages/turns.c" -o turns.so; }

# line_of FILE COMMENT
line_of() { grep -n "$2\$" "$1" | cut -d: -f1; }

# assert_true_callers WHAT: in `folded`, spin_X is called by a Python function named *_X.
assert_true_callers() {
  local all right=0 letter bare
  all=$(folded_count folded ';spin_[abc]')
  bare=$(awk '/;spin_[abc]/ && !/_\[j\]/ { sum += $NF } END { print sum + 0 }' folded)
  for letter in a b c; do
    right=$((right + $(folded_count folded "_${letter}_.j.(;[^;[]*)*;spin_$letter")))
  done
  figure "$1: of $all samples in C, $((all - bare)) have Python frames, and $right the true caller"
  assert_true "$all >= 100" "$1: samples"
  assert_true "$all - $bare >= $all * ${WITH_FRAMES:-0.99}" "$1: samples with Python frames"
  assert_lacks folded '_[bc]_.j.(;[^;[]*)*;spin_a|_[ac]_.j.(;[^;[]*)*;spin_b|_[ab]_.j.(;[^;[]*)*;spin_c'
  # A thousandth, rounded up, may have no caller that is known.
  assert_true "$right >= int(($all - $bare) * 0.999)" "$1: true callers"
}

# check_python WHAT PYTHON
check_python() {
  local how
  build_turns
  for how in threads forks freed plain; do
    krec -q -g -o run.krec "$2" -S "$TURNS" $how 1
    fold run.krec
    assert_true_callers "$1, $how"
  done
  assert_true "$(folded_share folded '_PyEval_EvalFrame.*;spin_' ';spin_') < 1" "evaluators that were left"
  # In their places among the native frames, down to the thread's root.
  assert_stacks '^[^;]*;_start;.*;<module>_.j.(;[^;[]*)*;plain_.j.(;[^;[]*)+;größe_c_.j.(;[^;[]*)*;spin_c'
  assert_stacks ';plain_.j.(;[^;[]*)+;generator_a_.j.'
  assert_stacks ';awaits_.j.(;[^;[]*)*;coroutine_b_.j.'
  krep --script --json run.krec |
    jq -r 'select(.sym == "spin_b") | first(.stack[] | select(.sym | test("method_b"))) | "\(.file):\(.line)"' |
    sort -u >lines
  assert_eq "$(cat lines)" "$TURNS:$(line_of "$TURNS" 'line of b')" "$1: line"
}

# check_python_waits PYTHON: one thread sleeps from before the recording, and one naps during it.
check_python_waits() {
  build_turns
  start_target "$1" -S "$TURNS" naps 600
  krec -q --off-cpu -g -o run.krec -p "$TARGET" sleep 0.5
  kill "$TARGET"
  fold run.krec --event off-cpu
  assert_stacks '^[^;]*;[^[].*;sleeper_.j.;.*_.k.' 400000
  assert_stacks ';<module>_.j.(;[^;[]*)*;naps_.j.;.*_.k.' 250000
}

# build_java JDK: builds Turns here, with its library.
build_java() {
  "$1/bin/javac" -d . "$WORKLOADS/languages/Turns.java"
  gcc -O2 -shared -fPIC -DFOR_JAVA -I "$1/include" -I "$1/include/linux" \
    "$WORKLOADS/languages/turns.c" -o libturns.so
}

default_jdk() { dirname "$(dirname "$(readlink -f "$(type -P javac)")")"; }

fold_inlined() { krep --symfs /nonexistent --export=folded "${@:2}" "$1" >folded 2>fold.err; }

# assert_java_is_whole WHAT: of the samples in `folded` that have Java's frames.
assert_java_is_whole() {
  local broken
  broken=$(folded_share folded '^[^;]*;.truncated.;.*_.j.|.unknown._.j.|;.jit.\+' '_.j.')
  figure "$1: $(awk "BEGIN { print 100 - $broken }")% of $(folded_count folded '_.j.') samples are whole and named"
  assert_true "$broken <= 2" "$1: broken stacks"
}

# check_java_service WHAT JDK [OPTION]...
check_java_service() {
  start_target "$2/bin/java" "${@:3}" -cp "$CLASSES" Turns serves 600
  krec -q -g -o run.krec -p "$TARGET" sleep 1.5
  kill "$TARGET"
  fold_inlined run.krec
  assert_java_is_whole "$1"
  assert_stacks '^java;[^[].*;JavaCalls::call_helper;Turns.main_.j.;Turns.split_.j.;Turns.heavy_.j.' 100
  assert_near "$(folded_share folded 'Turns.heavy' 'Turns.(heavy|light)')" 75 12 "$1: heavy's share"
}

# check_java_natives JDK
check_java_natives() {
  cp "$CLASSES/libturns.so" .
  krec -q -g -o run.krec "$1/bin/java" -cp "$CLASSES" Turns natives 1 2>/dev/null
  fold_inlined run.krec
  assert_stacks '^java;[^[].*;Turns.main_.j.;Turns.viaNative_.j.;Java_Turns_viaNative;.*;Turns.calledBack_.j.;Turns.heavy_.j.'
}

# check_java_unloading WHAT JDK [OPTION]...
check_java_unloading() {
  krec -q -g -o run.krec "$2/bin/java" "${@:3}" -Xlog:class+unload:file=unloaded -cp "$CLASSES" Turns unloads 2.5
  fold_inlined run.krec
  assert_true "$(count_lines 'Turns.[AO]' unloaded) >= 10" "$1: classes that were unloaded"
  figure "$1: $(folded_count folded 'Turns.(Alpha|Omega).run') samples are named, and $(folded_count folded '.unknown._.j.') are not"
  assert_stacks 'runAlpha_.j.;Turns.Alpha.run' 50
  assert_stacks 'runOmega_.j.;Turns.Omega.run' 50
  assert_lacks folded 'runAlpha.*Omega|runOmega.*Alpha'
}
