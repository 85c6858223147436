# shellcheck shell=bash
# For tests that record in a guest and report on the host. Sources tests/lib.sh.
# shellcheck source=tests/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib.sh"

HOST_ARCH=$(dpkg --print-architecture)

# guest_cc ARCH NAME [FLAG]...: builds tests/workloads/NAME.c as ./NAME, for a guest of that kind.
guest_cc() {
  local cc=x86_64-linux-gnu-gcc link=()
  [ "$1" = amd64 ] || cc=aarch64-linux-gnu-gcc
  [ "$1" = "$HOST_ARCH" ] || link=(-static)
  "$cc" -O2 -fomit-frame-pointer -pthread "${link[@]}" "${@:3}" "$WORKLOADS/$2.c" -o "$2"
}

# in_guest ARCH [IN-GUEST OPTION]... SCRIPT: runs the script with a krec for that architecture.
in_guest() {
  local krec=$BUILD/krec
  [ "$1" = "$HOST_ARCH" ] || krec=$BUILD/static/$1/krec
  "$ROOT/tests/guest/in-guest" --arch "$1" --with "$krec" "${@:2}"
}

# Makes ./xfs.tar, from which MOUNT_XFS gives the guest an xfs on a RAM disk at /mnt.
make_xfs() {
  truncate -s 300M xfs.img
  PATH=$PATH:/usr/sbin mkfs.xfs -q xfs.img
  # Only the blocks that are not zeros, each under its number.
  mkdir blocks
  split -b 64K -d -a 4 xfs.img blocks/
  local zeros
  zeros=$(head -c 64K /dev/zero | md5sum | cut -c1-32)
  md5sum blocks/* | awk -v zeros="$zeros" '$1 != zeros { print $2 }' | tar cf xfs.tar -T -
  rm -r blocks xfs.img
}

# shellcheck disable=SC2016,SC2034 # for the guest to expand
MOUNT_XFS='modprobe brd rd_nr=1 rd_size=307200; modprobe -a crc32c_generic xfs 2>/dev/null || modprobe xfs
mkdir -p /mnt; tar xf /usr/local/bin/xfs.tar -C /tmp
for block in /tmp/blocks/*; do
  dd if=$block of=/dev/ram0 bs=64k seek=$(expr ${block##*/} + 0) 2>/dev/null
done
mount -t xfs /dev/ram0 /mnt'

# fetch_runtimes ARCH: makes $BUILD/runtimes-ARCH.tar, with Debian's Python and Java.
fetch_runtimes() {
  [ ! -e "$BUILD/runtimes-$1.tar" ] || return 0
  mkdir -p lists/partial root
  local deb apt=(-o "APT::Architecture=$1" -o "APT::Architectures=$1" -o "Dir::State::Lists=$PWD/lists"
    -o "Dir::Cache=$PWD/lists" -o Dir::State::status=/dev/null -o "APT::Sandbox::User=$(id -un)")
  apt-get -qq "${apt[@]}" update 2>/dev/null || true
  apt-get -qq "${apt[@]}" download python3.11-minimal libpython3.11-minimal openjdk-17-jre-headless \
    libc6 libstdc++6 libgcc-s1 zlib1g libexpat1
  for deb in *.deb; do dpkg -x "$deb" root; done
  tar cf runtimes.tar -C root --exclude ./usr/share .
  mv runtimes.tar "$BUILD/runtimes-$1.tar"
}
