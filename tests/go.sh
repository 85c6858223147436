# shellcheck shell=bash
# For the tests of names, lines and stacks in Go programs. GO names the toolchain.
# shellcheck source=tests/recording.sh
. "$(dirname "${BASH_SOURCE[0]}")/recording.sh"

export GOCACHE=$BUILD/go-cache GOTOOLCHAIN=local GOFLAGS=-buildvcs=false

# build_go FILE [FLAG]...
build_go() { "${GO:-go}" build -o "$1" "${@:2}" "$WORKLOADS/languages/inlined.go"; }

# stripped_twin_agrees WHAT [FLAG]...: what a stripped copy's own tables say of 3,000 addresses,
# against what llvm-symbolizer makes of the original's DWARF.
stripped_twin_agrees() {
  local result addresses inlined same
  build_go whole "${@:2}"
  "${STRIP:-strip}" whole -o stripped
  result=$("$ROOT/tests/tools/compare-symbolizers" stripped 3000 whole)
  figure "$1: $result"
  read -r addresses _ inlined _ same _ <<<"$result"
  assert_true "$addresses >= 2700 && $inlined > $addresses / 10" "addresses compared"
  assert_true "$same >= 0.98 * $addresses" "addresses that agree exactly"
}

# check_stripped_recording [FLAG]...: names from the recording alone, and lines once it is packed.
check_stripped_recording() {
  local line
  line=$(grep -n 'the hot line' "$WORKLOADS/languages/inlined.go" | cut -d: -f1)
  build_go program "$@"
  krec -q -g -o run.krec ./program
  krep -q --pack --with-source -o packed.krec run.krec
  rm program
  fold run.krec
  assert_stacks ';runtime.main;main.main;main.work$'
  assert_stacks ';(indexbytebody|internal/bytealg.IndexByte)$'

  krep -q --export folded packed.krec >folded
  assert_stacks ';main.main;main.work;main.outer_.i.;main.inner_.i.$'
  krep -q --stdio -g none -s srcline packed.krec >table
  assert_has table "inlined.go:$line\$"
  krep -q --stdio --annotate main.work packed.krec >listing
  assert_has listing 'the hot line'
}

# build_mixed FILE [C_FLAG]...
build_mixed() {
  local out=$PWD/$1
  (cd "$WORKLOADS/languages/mixed" &&
    CGO_ENABLED=1 CC=gcc CGO_CFLAGS="-O2 ${*:2}" "${GO:-go}" build -o "$out")
}

# expect_of_go PROGRAM PART LEAF STACK [PERCENT]: live and offline, the samples that match LEAF have
# a stack that starts with STACK. The kernel may fail to copy the stack of a few.
expect_of_go() {
  local mode
  for mode in live dwarf; do
    krec -q -F 4999 --call-graph $mode -o run.krec "$1" "$2"
    fold run.krec
    sed -i 's/[.]abi0//g' folded
    assert_stacks "$3" 5
    assert_true "$(folded_share folded "^[^;]*;$4" "$3") >= ${5:-99}" \
      "$(grep -av "_.k. " folded)"$'\n'"$2, $mode"
  done
}

GO_MAIN='runtime.goexit;runtime.main;main.main'
# Before Go 1.21, the function that changes stacks has no frame, and so hides its caller.
INTO_C='(runtime.cgocall|.unknown.);runtime.asmcgocall'
INTO_GO='call_back;calledBack;crosscall2;runtime.cgocallback;.*;main.spin$'

check_go_faults() {
  "${GO:-go}" build -o faults "$WORKLOADS/languages/faults.go"
  expect_of_go ./faults '' ';main.spin$' "$GO_MAIN;main.fault;main.load;runtime.sigpanic;.*spin\$"
}

# These take a program from build_mixed, the last one with frame pointers in its C.
check_go_assembly() {
  expect_of_go "$1" assembly '(md5|sha512)[.]block[A-Z0-9]*$' \
    "$GO_MAIN;main.inAssembly;crypto/(md5.Sum|sha512.Sum512);.*[.]block[A-Z0-9]*\$"
}

check_go_calling_c() {
  expect_of_go "$1" c ';spin_in_c$' "$GO_MAIN;main.inC;main._Cfunc_spin_in_c;$INTO_C;spin_in_c\$"
}

check_go_signals() {
  expect_of_go "$1" signal ';runtime.sigtrampgo' \
    "$GO_MAIN;main.inSignal;.*;runtime.sigtramp;runtime.sigtrampgo" 90
}

check_c_calling_go() {
  expect_of_go "$1" callback ';main.spin$' \
    "$GO_MAIN;main.inCallback;main._Cfunc_call_back;$INTO_C;$INTO_GO"
  expect_of_go "$1" thread ';main.spin$' "[^[;][^;]*;thread_main;$INTO_GO"
}
