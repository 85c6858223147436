#!/usr/bin/env bash
# Recordings of real kernels against Debian's -dbg packages: lines, inlines and patch marks.
# Two files of each package are unpacked into a cache.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}
KERNELS=(6.1 6.12)

release_of() { ls "$CACHE/krec-guest/$1-amd64/lib/modules"; }
package_of() { "$ROOT/tests/guest/debug-files" "$1" amd64; }
vmlinux_of() { echo "$(package_of "$1")/usr/lib/debug/boot/vmlinux-$(release_of "$1")"; }
xfs_under() { find "$1" -name 'xfs.ko*'; }

# boot KERNEL CPUS: leaves KERNEL-CPUS/{full,none}.krec, each of xfs under load.
boot() {
  "$ROOT/tests/guest/in-guest" --kernel "$1" --cpus "$2" --with krec --with mkfs.xfs \
    --module xfs --module brd --out "$1-$2" script
}

setup() {
  local kernel
  [ "$(uname -m)" = x86_64 ] || skip "is for x86-64"
  need qemu-system-x86_64 mkfs.xfs llvm-symbolizer
  cat >script <<'END'
set -e
modprobe xfs; modprobe brd rd_size=400000
mkfs.xfs -q /dev/ram0 && mkdir /mnt && mount /dev/ram0 /mnt
while :; do dd if=/dev/zero of=/mnt/file bs=4k count=500 conv=fsync 2>/dev/null; done &
krec -q -a -g --kcore full -o full.krec sleep 2
krec -q -a -g --kcore none -o none.krec sleep 1
kill $!
END
  for kernel in "${KERNELS[@]}"; do
    boot "$kernel" 2
    boot "$kernel" 1
  done
}

test_kernel_and_module_frames_have_lines_and_inlines_whatever_the_kaslr_offset() {
  local kernel cpus
  for kernel in "${KERNELS[@]}"; do
    for cpus in 1 2; do
      krep --debug-dir "$(package_of "$kernel")" --export=folded "$SHARED/$kernel-$cpus/full.krec" >folded
      assert_has folded ';vfs_write_.k.;new_sync_write_.i.;.*xfs_file_buffered_write_.k.'
      assert_has folded ';xfs_[a-z_]*_.i.'
      krep --vmlinux "$(vmlinux_of "$kernel")" --stdio -g none --children --sort sym,srcline \
        "$SHARED/$kernel-$cpus/full.krec" >table
      assert_has table 'ksys_write +read_write.c:[1-9]'
      assert_has table 'xfs_file_buffered_write +xfs_file.c:[1-9]'
    done
  done
}

test_lines_of_vmlinux_agree_with_llvms() {
  local result
  result=$("$ROOT/tests/tools/compare-symbolizers" "$(vmlinux_of 6.12)" 5000)
  figure "vmlinux: $result"
}

# Prints the places that llvm-symbolizer gives for a function's bytes.
llvms_places() {
  local start size
  read -r start size < <(nm -S "$1" | awk -v name="$2" '$4 == name { print "0x" $1, "0x" $2 }')
  seq $((start)) $((start + size - 1)) | llvm-symbolizer --obj="$1" -s --output-style=GNU -f=none |
    cut -d' ' -f1 | sort -u
}

test_lines_of_a_module_agree_with_llvms() {
  local kernel module
  for kernel in "${KERNELS[@]}"; do
    module=$(xfs_under "$(package_of "$kernel")")
    krep --debug-dir "$(package_of "$kernel")" --stdio --annotate xfs_file_buffered_write \
      "$SHARED/$kernel-2/full.krec" | grep -oE '[a-z_0-9-]+[.][ch]:[0-9]+' | sort -u >ours
    llvms_places "$module" xfs_file_buffered_write >theirs
    assert_true "$(wc -l <ours) > 20" "lines"
    assert_eq "$(comm -23 ours theirs)" "" "lines that llvm-symbolizer does not give"
  done
}

test_every_patch_mark_is_at_a_site_that_the_file_lists() {
  local kernel cpus kinds
  for kernel in "${KERNELS[@]}"; do
    for cpus in 1 2; do
      patch-census "$SHARED/$kernel-$cpus/full.krec" "$(package_of "$kernel")" >marks
      kinds=$(awk -F'[\t;]' 'NF > 2 { print $3 }' marks | sort | uniq -c | sort -rn | xargs)
      figure "$kernel on $cpus CPUs, $(tail -n 1 marks) instructions: $kinds"
      assert_has marks $'^.xfs.\t[^\t]*\tftrace;'
      assert_has marks $'^.kernel.\t[^\t]*\talternative;'
      assert_lacks marks $'\tpatched;'
      [ "$cpus" = 2 ] || assert_has marks $'\tSMP lock;'
    done
  done
}

test_without_kcore_annotation_falls_back_to_the_file_and_says_so() {
  local function
  for function in vfs_write xfs_file_buffered_write; do
    krep --debug-dir "$(package_of 6.1)" --stdio --annotate $function "$SHARED/6.1-2/none.krec" >listing 2>&1
    assert_has listing 'call.*__fentry__'
    assert_has listing 'patches'
  done
  # The module's per-CPU operands stay zero, which would point at the next instruction.
  assert_has listing '%gs:.*# not relocated'
  assert_lacks listing '# xfs_file_buffered_write[+]'
}

test_a_compressed_module_is_found_by_its_build_id() {
  local module tool
  module=$(xfs_under "$CACHE/krec-guest/6.1-amd64/lib/modules/")
  for tool in 'xz -0' 'zstd -q --rm' 'gzip -1'; do
    rm -rf modules && mkdir modules && cp "$module" modules && $tool modules/xfs.ko
    krep --debug-dir modules --stdio --annotate xfs_file_buffered_write "$SHARED/6.1-2/full.krec" >listing
    assert_has listing 'ftrace; the file has'
  done
}

test_a_vmlinux_extracted_from_vmlinuz_gives_the_same_patch_marks() {
  local kernel image offset
  for kernel in "${KERNELS[@]}"; do
    image=$(echo "$CACHE/krec-guest/$kernel-amd64/boot/"vmlinuz*)
    # The boot header says where the compressed kernel is, and its size is in its last four bytes.
    offset=$((($(od -An -tu1 -j 497 -N1 "$image") + 1) * 512 + $(od -An -tu4 -j 584 -N4 "$image")))
    dd if="$image" of=payload iflag=skip_bytes,count_bytes skip=$offset status=none \
      count=$(($(od -An -tu4 -j 588 -N4 "$image") - 4))
    { xz -dc payload || zstd -dc payload || lz4 -dc payload; } >vmlinux 2>/dev/null
    krep --vmlinux vmlinux --no-source --annotate __schedule "$SHARED/$kernel-2/full.krec" | grep -F '^ ' >extracted
    krep --vmlinux "$(vmlinux_of "$kernel")" --no-source --annotate __schedule "$SHARED/$kernel-2/full.krec" | grep -F '^ ' >whole
    assert_has extracted 'static key; the file has'
    diff <(cut -d';' -f1 extracted) <(cut -d';' -f1 whole)
  done
}

test_another_kernels_vmlinux_is_refused() {
  krep --vmlinux "$(vmlinux_of 6.12)" --export=folded "$SHARED/6.1-2/full.krec" >folded 2>err
  assert_lacks folded 'new_sync_write_.i.'
  assert_has err 'was not used: its build ID'
}

run_tests
