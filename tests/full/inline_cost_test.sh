#!/usr/bin/env bash
# What inlined frames cost in a large C++ binary, with samples in every one of its units.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

UNITS=200

# One template-heavy unit is compiled once and linked many times over, each copy under its own name.
build_large_program() {
  local i
  g++ -O2 -g -fno-gnu-unique -fno-eliminate-unused-debug-types -Dmain=unit \
    -c "$WORKLOADS/templates.cc"
  ld -r --force-group-allocation templates.o -o whole.o
  for ((i = 0; i < UNITS; i++)); do
    objcopy --redefine-sym _Z4unitiPPc="unit$i" -G "unit$i" whole.o "unit$i.o"
    echo "int unit$i(int, char **);" >>main.c
  done
  echo "int main(int c, char **v) { $(seq -f 'unit%g(c, v);' 0 $((UNITS - 1))) }" >>main.c
  gcc -c main.c
  g++ -fuse-ld=lld main.o unit*.o -o large
}

cpu_seconds() {
  for _ in 1 2 3; do
    command time -f '%U %S' -o time.txt "$@" >report.txt
    awk '{ print $1 + $2 }' time.txt
  done | sort -n | sed -n 2p
}

test_inlines_cost_at_most_three_times_the_plain_report_or_a_second() {
  local plain inlined
  need_recording
  build_large_program
  krec -q -g -o run.krec ./large 20
  plain=$(cpu_seconds krep --stdio --no-inline run.krec)
  inlined=$(cpu_seconds krep --stdio run.krec)
  assert_has report.txt 'inlined'
  figure "$(du -m large | cut -f1) MB in $UNITS units: $plain s without inlines, $inlined s with them"
  assert_true "$inlined <= 3 * $plain || $inlined <= 1" "the cost of inlines"
}

run_tests
