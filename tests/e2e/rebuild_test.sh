#!/usr/bin/env bash
# What make builds again, and when. These are the real Makefiles, on a few empty sources, with
# compilers that only note their arguments.
# shellcheck source=tests/packaging.sh
. "$(dirname "$0")/../packaging.sh"

unset CC CPPFLAGS CFLAGS LDFLAGS WERROR PREFIX DESTDIR

make_tree() {
  local file
  mkdir -p bin docs format libcommon/base record/bpf report tests/{fuzz,tools,unit/record}
  cp -r "$ROOT"/{Makefile,packaging} .
  cp "$ROOT/tests/tests.mk" tests/
  cp "$ROOT/tests/fuzz/fuzz.mk" tests/fuzz/
  touch libcommon/base/{a.c,version.h} {record,report}/main.c record/bpf/{loader,beside_sample.bpf}.c \
    tests/unit/{a_test,record/{rig,small_jvm}}.c tests/tools/fuzz-seeds.c \
    tests/fuzz/{a_fuzz,main,browse,perf_script,reopen,replay,scratch}.c
  cat >bin/cc <<'COMPILER'
#!/bin/sh
[ $# -gt 1 ] || exit 0
printf '%s\n' "${0##*/} $*" >>calls
while [ "$1" != -o ]; do shift; done
: >"$2"
COMPILER
  for file in packaging/sysroot tests/run tests/fuzz/run bin/pkg-config; do echo '#!/bin/sh' >$file; done
  chmod +x bin/* tests/run tests/fuzz/run
  for file in clang other-cc {x86_64,aarch64}-linux-gnu-gcc; do ln -s cc "bin/$file"; done
  for file in {x86_64,aarch64}-linux-gnu-ar; do ln -s "$(type -P ar)" "bin/$file"; done
  PATH=$PWD/bin:$PATH
}

# builds EXPECTED MAKE_ARGUMENT...: EXPECTED is how many files are compiled, and how many linked.
builds() {
  : >calls
  # Older than what is made next, however coarse the file system's clock.
  [ "$1" = '0 0' ] || find . -type f -exec touch -d '1 minute ago' {} +
  fresh_make -s "${@:2}"
  assert_eq "$(count_lines ' -c ' calls) $(count_lines -v ' -c ' calls)" "$1" "make ${*:2}"
}

test_a_changed_setting_rebuilds_what_it_affects() {
  make_tree
  builds '5 2'
  builds '4 2' CFLAGS=-O1
  assert_has calls '^cc .* -O1 .* -c report/main.c'
  builds '0 0' CFLAGS=-O1
  CFLAGS=-O1 builds '0 0'
  builds '4 2'
  builds '0 2' LDFLAGS=-s
  builds '5 2' LDFLAGS=-s CPPFLAGS=-DA
  builds '4 2' LDFLAGS=-s CPPFLAGS=-DA CC=other-cc
}

test_settings_may_hold_what_the_shell_and_make_take_specially() {
  # shellcheck disable=SC2016 # for make
  local odd=("CPPFLAGS=-DA='\"a,  b#%\\n\"'" 'LDFLAGS=-Wl,-rpath,\$$ORIGIN')
  make_tree
  builds '5 2' "${odd[@]}"
  builds '0 0' "${odd[@]}"
  builds '0 0' install PREFIX="$PWD/prefix"
}

test_installing_keeps_the_settings_of_the_build() {
  make_tree
  CC=other-cc CFLAGS=-O1 LDFLAGS=-s builds '5 2'
  builds '0 0' install PREFIX="$PWD/prefix"
  rm build/krep build/obj/report/main.o
  builds '1 1' install-krep PREFIX="$PWD/prefix"
  assert_has calls '^other-cc -O1 -s '
  builds '4 2' install PREFIX="$PWD/prefix" CFLAGS=-O3
}

test_the_kinds_of_build_leave_each_other_alone() {
  make_tree
  fresh_make -s WERROR=1 all static test-sanitize fuzz
  assert_has calls '^aarch64-linux-gnu-gcc .* -o build/static/arm64/krec$'
  assert_has calls ' -o build/sanitize/tests/unit/a_test$'
  assert_has calls '^clang .* -o build/fuzz/a_fuzz$'
  fresh_make -s -n CFLAGS=-O0 >/dev/null
  fresh_make -s help CFLAGS=-O0 >/dev/null
  builds '0 0' all static test-sanitize fuzz
  builds '0 0' WERROR=1
  builds '0 0' BUILD="$PWD/build"
}

run_tests
