#!/usr/bin/env bash
# With an elfutils that reads .dwp files, one gives inlined frames too.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"
# shellcheck source=tests/conda.sh
. "$ROOT/tests/conda.sh"

setup() {
  need_recording
  need clang llvm-dwp
  conda_fetch elfutils 'elfutils>=0.191'
  ln -s "$CONDA"/lib/lib{dw,elf}.so.1 .
}

# package VERSION LEVEL
package() {
  clang -O"$2" -gdwarf-"$1" -gsplit-dwarf -c "$WORKLOADS/shapes.c"
  clang -pthread shapes.o -o "program-$2"
  llvm-dwp shapes.dwo -o "program-$2.dwp"
  rm shapes.dwo
}

fold() { LD_LIBRARY_PATH=$SHARED krep --export=folded run.krec >folded 2>err; }

test_a_package_gives_inlined_frames_and_one_of_another_build_does_not() {
  local version
  for version in 4 5; do
    package $version 2
    krec -q -g -o run.krec ./program-2 plain
    fold
    assert_true "$(folded_share folded ';main;plain;spin;stir_.i.') > 50" "inlined: $(cat err)"
    assert_lacks err dwp

    package $version 1
    mv program-1.dwp program-2.dwp
    fold
    assert_lacks folded stir
    assert_has err 'may lack inlined frames: shapes.dwo was not read from .*program-2.dwp'
  done
}

run_tests
