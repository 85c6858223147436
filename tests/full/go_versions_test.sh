#!/usr/bin/env bash
# Go's tables in each of their layouts, for each way of linking, on both architectures.
# shellcheck source=tests/go.sh
. "$(dirname "$0")/../go.sh"
# shellcheck source=tests/conda.sh
. "$ROOT/tests/conda.sh"

setup() { need llvm-symbolizer python3 ld.lld {x86_64,aarch64}-linux-gnu-gcc; }

use_go() {
  conda_fetch "go-$1" "go-nocgo=$1"
  GO=$CONDA/bin/go
  export CGO_ENABLED=1 CC=gcc
}

check_every_link() {
  local target mode link
  use_go "$1"
  mkdir lld && ln -s "$(command -v ld.lld)" lld/ld.lld
  for target in amd64:x86_64 arm64:aarch64; do
    export GOARCH=${target%:*} CC=${target#*:}-linux-gnu-gcc STRIP=${target#*:}-linux-gnu-strip
    for mode in exe pie; do
      stripped_twin_agrees "Go $1, $GOARCH, $mode" -buildmode=$mode -ldflags -linkmode=internal
      for link in bfd lld; do
        stripped_twin_agrees "Go $1, $GOARCH, $mode, $link" -buildmode=$mode \
          -ldflags "-linkmode=external '-extldflags=-B$PWD/lld -fuse-ld=$link'"
      done
    done
  done
}

test_go_1_18() { check_every_link 1.18; }
test_go_1_22() { check_every_link 1.22; }
test_go_1_26() { check_every_link 1.26; }

test_go_1_26_is_recorded_with_names_however_it_is_linked() {
  local mode link
  need_recording
  use_go 1.26
  for mode in exe pie; do
    for link in internal external; do
      check_stripped_recording -buildmode=$mode -ldflags "-s -w -linkmode=$link"
    done
  done
}

test_go_1_26_has_whole_stacks_through_assembly_c_and_signals() {
  need_recording
  use_go 1.26
  build_mixed plain
  build_mixed framed -fno-omit-frame-pointer
  check_go_assembly ./plain
  check_go_calling_c ./plain
  check_go_signals ./plain
  check_go_faults
  check_c_calling_go ./framed
}

run_tests
