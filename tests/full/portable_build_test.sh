#!/usr/bin/env bash
# The sources compile with the headers of other distributions.
# shellcheck source=tests/packaging.sh
. "$(dirname "$0")/../packaging.sh"
# shellcheck source=tests/conda.sh
. "$ROOT/tests/conda.sh"

ABI=libcommon/linux/kernel_abi.h
PLATFORM=linux-$(uname -m | sed s/x86_64/64/)

# Makes ./libraries, with their headers and none of the system's, so that none can stand in.
link_libraries() {
  mkdir libraries
  ln -s /usr/include/{libelf.h,gelf.h,elfutils,dwarf.h,zstd.h,zstd_errors.h,lzma.h,lzma,zlib.h,zconf.h} \
    /usr/include/{seccomp.h,seccomp-syscalls.h,bpf,Zydis,Zycore,curses.h,ncurses_dll.h,unctrl.h} \
    /usr/include/archive{,_entry}.h libraries/
}

# Makes SYSROOT the headers of RHEL 8: glibc 2.28, and Linux 4.18 with Red Hat's additions.
fetch_rhel_8() {
  conda_fetch sysroot-2.28 "sysroot_$PLATFORM=2.28" "kernel-headers_$PLATFORM=4.18"
  SYSROOT=$(echo "$CONDA"/*/sysroot/usr/include)
  assert_has "$SYSROOT/linux/version.h" "LINUX_VERSION_CODE $((4 << 16 | 18 << 8))\$"
}

# Makes ./plain, to stand for the 4.18 of kernel.org. Red Hat has added much of Linux 5 to its own,
# so the headers that matter are those of its 3.10, with one member that came in 4.8.
copy_plain_kernel_headers() {
  fetch_rhel_8
  conda_fetch kernel-3.10 "kernel-headers_$PLATFORM=3.10"
  mkdir plain
  cp -r "$SYSROOT"/{linux,asm,asm-generic} plain/
  cp "$CONDA"/*/sysroot/usr/include/linux/{perf_event,capability,bpf}.h plain/linux/
  sed -i 's/__u32\s*__reserved_3;/__u16 sample_max_stack, __reserved_3;/' plain/linux/perf_event.h
  assert_lacks plain/linux/perf_event.h ksymbol
}

# compile_all COMPILER FLAG...
compile_all() {
  find "$ROOT"/{libcommon,format,record,report} -name '*.c' ! -name '*.bpf.c' -print0 |
    xargs -0 -n 40 -P "$(nproc)" "$@" -std=gnu17 -D_GNU_SOURCE -I "$ROOT" -isystem libraries \
      -Wall -Wextra -Werror -fsyntax-only
}

test_rhel_8s_headers_with_its_place_for_demangle_h_and_capstone_5() {
  fetch_rhel_8
  conda_fetch capstone-5 libcapstone=5
  link_libraries
  ln -s /usr/include/libiberty/{demangle,libiberty,ansidecl}.h libraries/
  compile_all gcc -nostdinc -isystem "$(gcc -print-file-name=include)" -isystem "$SYSROOT" \
    -isystem "$CONDA/include/capstone"
}

test_musl_with_kernel_headers_that_lack_red_hats_additions() {
  need musl-gcc
  link_libraries
  copy_plain_kernel_headers
  ln -s /usr/include/libiberty libraries/
  # musl's ioctl takes an int.
  compile_all musl-gcc -isystem plain -isystem /usr/include/capstone -Wno-overflow
}

test_a_krec_built_with_old_kernel_headers_records_on_this_kernel() {
  copy_plain_kernel_headers
  fresh_make -s -C "$ROOT" BUILD="$PWD/old" WERROR=1 CFLAGS=-O0 CPPFLAGS="-isystem $PWD/plain" "$PWD/old/krec"
  ln -s "$BUILD/krep" old/
  assert_main_job old
}

test_the_bpf_program_is_the_same_with_old_kernel_headers() {
  need clang llvm-objdump
  local headers object=obj/record/bpf/beside_sample.bpf.o
  copy_plain_kernel_headers
  llvm-objdump -d - <"$BUILD/$object" >usual.s
  assert_has usual.s '<beside_sample>:'
  for headers in "$SYSROOT" "$PWD/plain"; do
    fresh_make -s -C "$ROOT" BUILD="$PWD/old" WERROR=1 CPPFLAGS="-isystem $headers -MD" "$PWD/old/$object"
    assert_has "old/${object%.o}.d" "$headers/linux/bpf.h"
    llvm-objdump -d - <"old/$object" | diff usual.s -
  done
}

# conda-forge has no capstone 6. This is version 5's header, with the change in 6 that concerns krep.
test_capstone_6s_name_for_arm64() {
  conda_fetch capstone-5 libcapstone=5
  cp -r "$CONDA/include/capstone" .
  sed -i 's/CS_ARCH_ARM64/CS_ARCH_AARCH64/; s/define CS_API_MAJOR 5/define CS_API_MAJOR 6/' capstone/capstone.h
  assert_has capstone/capstone.h 'define CS_API_MAJOR 6'
  gcc -std=gnu17 -D_GNU_SOURCE -I "$ROOT" -isystem . -Wall -Werror -fsyntax-only "$ROOT"/report/annotate/*.c
}

test_the_numbers_that_old_headers_lack_are_those_of_current_ones() {
  local name value
  {
    grep '^#include' "$ROOT/$ABI"
    while read -r _ name value; do
      echo "_Static_assert($name == $value, \"$name\");"
    done < <(grep '^#define' "$ROOT/$ABI" | grep -v ' ATTR_')
    echo "#include \"$ABI\""
    echo 'int main(void) { int wrong = 0;'
    while read -r name _; do
      value=${name#ATTR_}
      echo "{ struct perf_event_attr ours = { 0 }, theirs = { .${value,,} = 1 };
        attr_set_flag(&ours, $name, true);
        wrong |= memcmp(&ours, &theirs, sizeof(ours)) || !attr_has_flag(&theirs, $name);
        attr_set_flag(&theirs, $name, false);
        wrong |= theirs.${value,,} || attr_has_flag(&theirs, $name); }"
    done < <(grep -P '^\tATTR_\w+ = ' "$ROOT/$ABI")
    echo 'return wrong; }'
  } >check.c
  assert_has check.c 'PERF_FORMAT_LOST =='
  assert_has check.c '\.text_poke = 1'
  gcc -I "$ROOT" check.c -o check
  ./check
}

run_tests
