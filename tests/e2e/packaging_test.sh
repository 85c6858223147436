#!/usr/bin/env bash
# Installation, the Debian packages and the static recorders, all from the build at hand.
# shellcheck source=tests/packaging.sh
. "$(dirname "$0")/../packaging.sh"

make_built() { fresh_make -s -C "$ROOT" BUILD="$BUILD" -o "$BUILD/krec" -o "$BUILD/krep" "$@"; }

test_installed_programs_run_the_main_job() {
  make_built install PREFIX="$PWD/prefix"
  assert_main_job prefix/bin
}

test_install_honours_destdir_and_uninstall_leaves_no_file() {
  local file
  make_built install DESTDIR="$PWD/a stage" PREFIX=/opt/k
  for file in bin/kre{c,p} share/man/{man1/kre{c,p}.1,man5/krec.5} share/krep/magic \
    share/bash-completion/completions/kre{c,p} share/zsh/site-functions/_kre{c,p} \
    share/doc/krep/format.md; do
    [ -s "a stage/opt/k/$file" ] || fail "$file is not installed"
  done
  make_built uninstall DESTDIR="$PWD/a stage" PREFIX=/opt/k
  assert_eq "$(find 'a stage' ! -type d)" ''
}

test_the_debian_packages_have_true_dependencies_and_run_the_main_job() {
  need dpkg-shlibdeps
  local name library package
  make_built deb OUT="$PWD"
  for name in krec krep; do
    dpkg-deb -f "$name"_*.deb Depends >"$name.depends"
    dpkg-deb -x "$name"_*.deb root
    assert_eq "$("root/usr/bin/$name" --version)" "$name $(dpkg-deb -f "$name"_*.deb Version) (format 2)"
    readelf -d "root/usr/bin/$name" | sed -n 's/.*NEEDED.*\[\(.*\)\]/\1/p' >needed
    assert_has needed libzstd
    while read -r library; do
      package=$(dpkg -S "*/$(uname -m)-linux-gnu/$library" | sed -n '1s/:.*//p')
      assert_has "$name.depends" "(^|, )$package( |,|\$)"
    done <needed
  done
  assert_lacks krec.depends 'krep|capstone|curses|libdw'
  assert_lacks krep.depends 'krec|debuginfod'
  dpkg-deb -f krep_*.deb Recommends >recommends
  assert_has recommends libdebuginfod1
  assert_main_job root/usr/bin
}

test_each_static_recorder_is_small_and_needs_nothing() {
  local pair file
  for pair in amd64:X86-64 arm64:AArch64; do
    file=$BUILD/static/${pair%:*}/krec
    [ -f "$file" ] || skip 'run make static first'
    readelf -hld "$file" >headers
    assert_has headers "Machine:.*${pair#*:}"
    assert_lacks headers 'NEEDED|INTERP'
    assert_true "$(stat -c %s "$file") <= 5000000" size
    figure "the static krec for ${pair%:*} has $(stat -c %s "$file") bytes"
  done
  ln -s "$BUILD/static/$(dpkg --print-architecture)/krec" "$BUILD/krep" .
  assert_main_job .
}

test_file_knows_a_recording_from_other_zstd_streams() {
  need file zstd
  local magic=(file -b -m "$ROOT/packaging/magic")
  assert_eq "$("${magic[@]}" "$ROOT/testdata/v1/x86_64-live.krec")" 'krec profile recording, format 1'
  assert_eq "$("${magic[@]}" --mime-type "$ROOT/testdata/v1/aarch64-raw.krec")" application/x-krec
  zstd -q "$ROOT/LICENSE" -o other.zst
  assert_eq "$("${magic[@]}" other.zst)" data
}

test_a_mistyped_option_suggests_the_nearest() {
  assert_status 125 krec --call-grpah fp true
  assert_has err '--call-graph'
  assert_status 2 krep --anotate main
  assert_has err '--annotate'
}

run_tests
