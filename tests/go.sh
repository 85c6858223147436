# shellcheck shell=bash
# For the tests of names and lines in Go programs. GO names the toolchain.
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
