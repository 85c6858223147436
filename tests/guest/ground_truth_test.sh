#!/usr/bin/env bash
# The unwinder agrees with a shadow stack on the other architecture too.
# shellcheck source=tests/ground_truth.sh
. "$(dirname "$0")/../ground_truth.sh"

setup() {
  need qemu-system-x86_64 qemu-system-aarch64 go
  build_library assembly "${OTHER_CC[@]}"
  build_library libc "${OTHER_CC[@]}"
  GOARCH=$OTHER_ARCH build_library go
  cp go go-growing
  step_in_guest assembly 'libc --no-cfi --steps 5000' 'go --steps 3000' \
    'go-growing --from main.grows --steps 1000'
}

test_hand_written_frames() { judge_steps assembly "$SHARED/assembly.steps"; }
test_glibc_without_its_cfi() { judge_steps 'glibc without CFI' "$SHARED/libc.steps"; }
test_go() { judge_steps Go "$SHARED/go.steps"; }
test_go_as_its_stack_grows() { judge_steps 'Go, growing its stack' "$SHARED/go-growing.steps"; }

run_tests
