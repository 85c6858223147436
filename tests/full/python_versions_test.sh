#!/usr/bin/env bash
# Python's frames in each supported version, and in one that is not.
# shellcheck source=tests/runtimes.sh
. "$(dirname "$0")/../runtimes.sh"
# shellcheck source=tests/conda.sh
. "$ROOT/tests/conda.sh"

setup() { need_root; }

check_version() {
  conda_fetch "python-3.$1" "python=3.$1"
  assert_eq "$(sed -nE "s/^\t\{ +$1, [A-Z_]+, +[a-z]+,(.*)\},/\1/p" "$ROOT/record/bpf/python_layout.c" | tr -d , | xargs)" \
    "$("$ROOT/tests/tools/python-layout" "$CONDA/include/python3.$1")" "offsets in its headers"
  check_python "3.$1" "$CONDA/bin/python"
  check_python_waits "$CONDA/bin/python"

  # As a stripped library, in a program that embeds it.
  strip "$CONDA/lib/libpython3.$1.so.1.0" -o "libpython3.$1.so.1.0"
  echo 'int Py_BytesMain(int, char **); int main(int n, char **v) { return Py_BytesMain(n, v) | 0 * n; }' >embeds.c
  gcc embeds.c "./libpython3.$1.so.1.0" -Wl,-rpath,"$PWD" -o embeds
  PYTHONHOME=$CONDA krec -q -g -o run.krec ./embeds -S "$TURNS" plain 2
  fold run.krec
  WITH_FRAMES=0.9 assert_true_callers "3.$1, embedded"
  assert_stacks ';plain_.j.(;[^;[]*)+;größe_c_.j.(;[^;[]*)*;spin_c' 50
}

test_python_3_9() { check_version 9; }
test_python_3_10() { check_version 10; }
test_python_3_11() { check_version 11; }
test_python_3_12() { check_version 12; }
test_python_3_13() { check_version 13; }
test_python_3_14() { check_version 14; }

test_a_free_threaded_build_gets_a_note() {
  conda_fetch python-free python-freethreading=3.14
  krec -g -o run.krec "$CONDA/bin/python" -c 'sum(x * x for x in range(5000000))' 2>krec.err
  assert_has krec.err 'is a free-threaded build'
  fold run.krec
  assert_lacks folded '_.j.'
}

run_tests
