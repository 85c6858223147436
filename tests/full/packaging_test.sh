#!/usr/bin/env bash
# Builds from nothing: from the tarball, from a clone, with newer libraries, on a fresh Debian.
# Clones hold what is committed. FRESH_TEST=1 also runs `make setup test` on the fresh Debian.
# shellcheck source=tests/packaging.sh
. "$(dirname "$0")/../packaging.sh"

need_checkout() {
  need git
  [ -e "$ROOT/.git" ] || skip 'this is not a git checkout'
}

test_the_source_tarball_builds() {
  need_checkout
  fresh_make -C "$ROOT" dist OUT="$PWD"
  tar xf krec-*.tar.gz
  fresh_make -C krec-*/ WERROR=1 CFLAGS=-O0
  assert_main_job krec-*/build
}

test_programs_installed_from_a_clone_outlive_it() {
  need_checkout
  git clone -q "file://$ROOT" clone
  fresh_make -C clone install PREFIX="$PWD/prefix" CFLAGS=-O0
  rm -rf clone
  assert_main_job prefix/bin
  prefix/bin/krep --export html -o page.html
  assert_has page.html '<script'
}

test_both_compilers_build_cleanly_with_capstone_5_and_a_current_elfutils() {
  need micromamba clang
  local cc libraries=$PWD/libraries
  micromamba create -qy -p "$libraries" --override-channels -c conda-forge 'capstone>=5,<6' 'elfutils>=0.191'
  for cc in gcc clang; do
    PKG_CONFIG_PATH=$libraries/lib/pkgconfig fresh_make -C "$ROOT" BUILD="$PWD/$cc" CC="$cc" \
      WERROR=1 CFLAGS=-O1 LDFLAGS="-Wl,-rpath,$libraries/lib"
    ldd "$cc/krep" >linked
    assert_has linked "$libraries/lib/libcapstone.so.5"
    assert_has linked "$libraries/lib/libdw"
    assert_main_job "$cc"
  done
}

# Runs a command in ./debian. Its mounts are private, and end with it.
in_debian() {
  # shellcheck disable=SC2016 # for the inner shell
  unshare --mount sh -ec 'mount --bind debian debian
    for folder in proc sys dev; do mount --rbind /$folder debian/$folder; done
    exec chroot debian env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin \
      ${http_proxy:+"http_proxy=$http_proxy"} sh -ec "$0"' "$1"
}

# One line of sources.list for each part of Debian 12 that this machine's apt uses.
debian_sources() {
  # shellcheck disable=SC2016 # for apt
  apt-get indextargets --format 'deb $(REPO_URI) $(CODENAME) main' 'Origin: Debian' |
    grep -E ' bookworm(-updates|-security)? main$' | sort -u
}

test_the_readmes_commands_work_on_a_fresh_debian() {
  need_root
  need_checkout
  need debootstrap unshare
  local mirror
  mirror=$(debian_sources | awk '$3 == "bookworm" && !n++ { print $2 }')
  [ -n "$mirror" ] || skip 'apt knows no mirror of Debian 12'
  unshare --mount debootstrap --variant=minbase --include=git,make bookworm debian "$mirror"
  debian_sources >debian/etc/apt/sources.list
  apt-config dump Acquire | awk '/^Acquire::(Check-|https?::Proxy)/' >debian/etc/apt/apt.conf.d/90host
  cp /etc/hosts debian/etc/
  git clone -q "file://$ROOT" debian/root/krec
  in_debian 'cd /root/krec && make setup demo' | tee out
  assert_has out '% +cc1plus +\[\.\] '
  [ -z "${FRESH_TEST:-}" ] || in_debian 'cd /root/krec && make setup test'
}

run_tests
