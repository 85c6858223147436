# shellcheck shell=bash
# For the tests of installed programs. Sources tests/lib.sh.
# shellcheck source=tests/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# A make of its own, which takes nothing from the one that runs the tests.
fresh_make() { env -u MAKEFLAGS -u MAKELEVEL -u MFLAGS -u BUILD make "$@"; }

# assert_main_job FOLDER: the programs there record a workload, and report on it once it is gone.
assert_main_job() {
  need_recording
  gcc -O2 -fomit-frame-pointer -pthread "$WORKLOADS/deep.c" -o deep
  "$1/krec" -g ./deep 1 3
  rm deep
  "$1/krep" --export folded --no-inline >stacks
  assert_has stacks ';main;.*descend;.*;compare;heavy [0-9]+$'
  "$1/krep" --stdio --annotate heavy >annotation
  assert_has annotation '\b(xor|eor)'
}
