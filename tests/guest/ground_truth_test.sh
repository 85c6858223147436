#!/usr/bin/env bash
# The unwinder agrees with a shadow stack on the other architecture too.
# shellcheck source=tests/ground_truth.sh
. "$(dirname "$0")/../ground_truth.sh"

setup() {
  need qemu-system-x86_64 qemu-system-aarch64 go
  local arch=arm64 cc=(aarch64-linux-gnu-gcc -static -mbranch-protection=standard)
  [ "$HOST_ARCH" = amd64 ] || arch=amd64 cc=(x86_64-linux-gnu-gcc -static)
  build_library assembly "${cc[@]}"
  build_library libc "${cc[@]}"
  GOARCH=$arch build_library go
  {
    guest_line assembly assembly
    guest_line libc libc --no-cfi --steps 5000
    guest_line go go --steps 5000
  } >script
  "$ROOT/tests/guest/in-guest" --arch $arch --cpus 1 --timeout 900 --with ./assembly --with ./libc \
    --with ./go --with "$BUILD/static/$arch/tests/tools/step-through" --out . script
}

test_hand_written_frames() { judge_steps assembly "$SHARED/assembly.steps"; }
test_glibc_without_its_cfi() { judge_steps 'glibc without CFI' "$SHARED/libc.steps"; }
test_go() { judge_steps Go "$SHARED/go.steps"; }

run_tests
