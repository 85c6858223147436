# shellcheck shell=bash
# For the tests that hold the unwinder to a shadow stack, with tests/tools/step-through, on the
# programs of tests/workloads/libraries.
# shellcheck source=tests/guest/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/guest/lib.sh"

LIBRARIES=$WORKLOADS/libraries
OTHER_ARCH=arm64 OTHER_CC=(aarch64-linux-gnu-gcc -static -mbranch-protection=standard)
# shellcheck disable=SC2034
[ "$HOST_ARCH" = amd64 ] || OTHER_ARCH=amd64 OTHER_CC=(x86_64-linux-gnu-gcc -static)
declare -A LINKS=([libc]=m [openssl]=crypto [gmp]=gmp [openblas]=openblas [x264]=x264 [jpeg]=jpeg
  [nettle]=nettle [luajit]=luajit-5.1 [assembly]=c)
# A goroutine that is made to yield leaves its stack for the scheduler's, which has its own roots.
GO_START='--from main.traced --root runtime.morestack --root runtime.morestack.abi0 --root gogo'
GO_START+=' --root runtime.morestack_noctxt --root runtime.morestack_noctxt.abi0'
export OPENBLAS_NUM_THREADS=1 GODEBUG=asyncpreemptoff=1 GOCACHE=${GOCACHE:-$BUILD/go-cache}

# build_library NAME [COMPILER [FLAG]...]: makes ./NAME.
build_library() {
  if [ "$1" = go ]; then
    CGO_ENABLED=0 "${2:-go}" build -o "./$1" "$LIBRARIES/go.go"
  else
    "${2:-gcc}" -O2 "$LIBRARIES/$1.c" "-l${LINKS[$1]}" "${@:3}" -o "$1"
  fi
}

# start_of NAME: the options that say where to start stepping.
start_of() { if [ "${1%%-*}" = go ]; then echo "$GO_START"; else echo '--from traced'; fi; }

count_in() { awk -v key="$2:" '$1 == key { print $2 }' "$1"; }

# judge_steps LABEL FILE: checks what step-through has written there.
judge_steps() {
  local steps share
  steps=$(count_in "$2" steps)
  assert_true "$steps >= 1000" "$1, steps"
  assert_true "$(count_in "$2" addresses) >= 200" "$1, addresses"
  # On arm64, a static musl program starts with tail calls.
  if grep -q '^outside' "$2"; then
    assert_has "$2" '^outside: ((_start;.*|libc_start_main_stage2);main|runtime.goexit[.abi0]*;runtime.main;main.main)$'
  fi
  assert_eq "$(count_in "$2" wrong)" 0 "$1, $(cat "$2")"$'\n'"wrong stacks"
  assert_eq "$(count_in "$2" unequal)" 0 "$1, walks that a short cut has changed"
  share=$(awk "BEGIN { printf \"%.2f\", int(10000 * $(count_in "$2" whole) / $steps) / 100 }")
  assert_true "$share >= 99" "$1, $(cat "$2")"$'\n'"whole stacks"
  figure "$1: $share% whole of $steps steps, at $(count_in "$2" addresses) addresses"
}

# step_library LABEL NAME [OPTION]...
step_library() {
  # shellcheck disable=SC2046 # several options
  step-through $(start_of "$2") "${@:3}" "./$2" >steps 2>&1 || fail "$1: $(cat steps)"
  judge_steps "$1" steps
}

# step_in_guest 'NAME [OPTION]...'...: steps each program in a guest of OTHER_ARCH, into NAME.steps.
step_in_guest() {
  local run name files=()
  for run; do
    name=${run%% *}
    echo "OPENBLAS_NUM_THREADS=1 GODEBUG=$GODEBUG step-through $(start_of "$name") ${run#"$name"}" \
      "$name >$name.steps 2>&1"
    files+=(--with "./$name")
  done >script
  "$ROOT/tests/guest/in-guest" --arch "$OTHER_ARCH" --cpus 1 --timeout 1200 "${files[@]}" \
    --with "$BUILD/static/$OTHER_ARCH/tests/tools/step-through" --out . script
}
