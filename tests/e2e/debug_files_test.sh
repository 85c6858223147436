#!/usr/bin/env bash
# Lines, inlines and names from debug files, wherever they are kept; and never from another build's.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

HOT_LINE=$(grep -n 'the hot line' "$WORKLOADS/shapes.c" | cut -d: -f1)

# One recording of a stripped program serves most tests. Its debug file is $SHARED/kept.debug.
setup() {
  need_recording
  need clang dwz
  cp "$WORKLOADS/shapes.c" .
  gcc -O2 -g -pthread shapes.c -o whole
  gcc -O1 -g -pthread shapes.c -o other
  objcopy --only-keep-debug whole kept.debug
  strip whole -o program
  record ./program
}

record() { krec -q -g -o run.krec "$1" plain; }

build_id() { readelf -n "$1" | awk '/Build ID/ { print $3 }'; }

# place FILE PATH
place() { install -D -m 644 "$1" "$2"; }

id_path() { build_id "$SHARED/whole" | sed 's|..|.build-id/&/|'; }

# has_lines KREP_ARGUMENT...
has_lines() {
  krep --export=folded "$@" >folded 2>err
  assert_true "$(folded_share folded ';main;plain;spin;stir_.i.') > 50" "inlined: $(cat err)"
  krep --stdio --sort srcline -g none "$@" >table
  assert_has table "shapes.c:$HOT_LINE"
}

# has_no_lines WARNING KREP_ARGUMENT...: there are plain names and that one warning.
has_no_lines() {
  krep --export=folded "${@:2}" >folded 2>err
  assert_lacks folded 'stir'
  assert_eq "$(count_lines -E -- "$1" err)" 1 "warnings in '$(cat err)'"
}

test_a_stripped_function_is_one_row_and_annotates() {
  local start
  start=$(nm "$SHARED/whole" | awk '$3 == "spin" { sub(/^0*/, "", $1); print $1 }')
  krep --export=folded "$SHARED/run.krec" >folded
  assert_true "$(folded_share folded ";program[+]0x$start\$") > 70" "the unnamed function"
  krep --stdio --annotate "program+0x$start" "$SHARED/run.krec" >listing
  assert_has listing 'mul'
}

test_debug_dir_takes_a_build_id_tree_a_package_or_a_plain_folder() {
  place "$SHARED/kept.debug" "tree/$(id_path).debug"
  place "$SHARED/kept.debug" "package/usr/lib/debug/$(id_path).debug"
  place "$SHARED/kept.debug" plain/program.debug
  place "$SHARED/whole" unstripped/program
  for folder in tree package plain unstripped; do
    has_lines --debug-dir $folder "$SHARED/run.krec"
  done
}

test_symfs_stands_for_the_root() {
  place "$SHARED/whole" "binary$SHARED/program"
  has_lines --symfs binary "$SHARED/run.krec"
  place "$SHARED/kept.debug" "debug/usr/lib/debug/$(id_path).debug"
  has_lines --symfs debug "$SHARED/run.krec"
}

test_perfs_cache_is_searched() {
  place "$SHARED/whole" ".debug/$(id_path)/elf"
  HOME=$PWD has_lines "$SHARED/run.krec"
}

test_a_file_of_another_build_is_refused_with_a_warning() {
  place "$SHARED/other" "tree/$(id_path).debug"
  has_no_lines 'was not used.*not the recorded build' --debug-dir tree "$SHARED/run.krec"
  assert_lacks folded ';spin[; ]'
}

test_a_fifo_in_a_debug_files_place_is_passed_over() {
  mkdir fifo && mkfifo fifo/program fifo/program.debug
  place "$SHARED/kept.debug" real/program.debug
  has_lines --debug-dir fifo --debug-dir real "$SHARED/run.krec"
}

test_compressed_sections_are_read() {
  local method
  for method in zlib zlib-gnu zstd; do
    mkdir $method
    objcopy --compress-debug-sections=$method "$SHARED/kept.debug" $method/program.debug
    has_lines --debug-dir $method "$SHARED/run.krec"
  done
}

test_a_debug_link_is_followed_with_and_without_a_build_id() {
  local style
  for style in sha1 none; do
    gcc -O2 -g -pthread -Wl,--build-id=$style "$WORKLOADS/shapes.c" -o program
    mkdir -p .debug
    objcopy --only-keep-debug program .debug/linked.dbg
    objcopy --strip-debug --add-gnu-debuglink=.debug/linked.dbg program
    record ./program
    has_lines run.krec
    objcopy --only-keep-debug "$SHARED/other" .debug/linked.dbg
    has_no_lines 'linked.dbg was not used' run.krec
    rm .debug/linked.dbg
    has_no_lines 'linked.dbg, was not found' run.krec
    assert_has folded ';main;plain;spin '
  done
}

test_the_file_that_dwz_shares_is_found_and_checked() {
  mkdir debug elsewhere
  cp "$SHARED/kept.debug" debug/program.debug
  cp "$SHARED/kept.debug" debug/twin.debug
  (cd debug && dwz -m common.dwz program.debug twin.debug)
  has_lines --debug-dir debug "$SHARED/run.krec"
  (cd elsewhere && cp "$SHARED/other" a && cp a b && dwz -m common.dwz a b)
  mv elsewhere/common.dwz debug/
  has_no_lines 'common.dwz, is missing or of another build' --debug-dir debug "$SHARED/run.krec"
  assert_has folded ';main;plain;spin '
}

test_split_dwarf_is_read_from_gcc_and_clang() {
  local compiler
  for compiler in 'gcc -gdwarf-5' 'gcc -gdwarf-4' 'clang -gdwarf-5'; do
    $compiler -O2 -gsplit-dwarf -c "$WORKLOADS/shapes.c"
    gcc -pthread shapes.o -o program
    record ./program
    has_lines run.krec
    rm shapes.dwo
    has_no_lines 'shapes.dwo is missing' run.krec
    assert_has folded ';main;plain;spin '
  done
}

test_a_dwp_gives_lines_and_either_inlined_frames_or_the_reason_why_not() {
  need llvm-dwp
  clang -O2 -g -gsplit-dwarf -c "$WORKLOADS/shapes.c"
  clang -pthread shapes.o -o program
  llvm-dwp shapes.dwo -o program.dwp
  rm shapes.dwo
  record ./program
  if pkg-config --atleast-version 0.191 libdw; then
    has_lines run.krec
  else
    has_no_lines 'may lack inlined frames: elfutils .* cannot read .*program.dwp' run.krec
    krep --stdio --sort srcline -g none run.krec >table
    assert_has table "shapes.c:$HOT_LINE"
  fi
}

test_folded_functions_are_shown_as_shared_and_go_by_each_name() {
  local mode
  need clang++ ld.lld
  for mode in live dwarf; do
    clang++ -O2 -ffunction-sections -fuse-ld=lld -Wl,--icf=all "$WORKLOADS/twins.cc" -o program
    krec -q --call-graph $mode -o run.krec ./program
    rm program
    krep --export=folded run.krec >folded
    assert_has folded ';__libc_start_main[_a-z]*;[^; ]*;main;never_called .folded with used. '
    assert_has folded ';main;space::never_called .folded with space::used. '
  done
  krep --stdio -g none --symbols used run.krec >table
  assert_has table '% .*never_called .folded with used.'
  assert_lacks table 'space::'
  krep --stdio --annotate space::used run.krec >listing
  assert_has listing '%.*(cmp|add)'
}

test_names_in_minidebuginfo_are_merged_with_the_dynamic_ones() {
  gcc -O2 -pthread -Wl,--export-dynamic-symbol=main "$WORKLOADS/shapes.c" -o program
  objcopy --only-keep-debug program mini
  objcopy -S -K spin -K plain mini
  xz mini
  objcopy -S --add-section .gnu_debugdata=mini.xz program
  record ./program
  rm program
  krep --export=folded run.krec >folded
  assert_true "$(folded_share folded ';main;plain;spin') > 70" "named"
}

test_a_recording_keeps_its_names_whatever_local_files_say() {
  cp "$SHARED/whole" program
  record ./program
  objcopy --redefine-sym spin=renamed program
  has_lines run.krec
}

test_source_is_found_where_it_was_built_or_under_source_dir() {
  mkdir -p built/src moved
  cp "$WORKLOADS/shapes.c" built/src
  (cd built && gcc -O2 -g -pthread src/shapes.c -o ../program)
  record ./program
  krep --stdio --annotate spin run.krec >listing
  assert_has listing 'the hot line'
  mv built/src moved
  krep --stdio --annotate spin run.krec >listing
  assert_lacks listing 'the hot line'
  krep --stdio --annotate spin --source-dir moved run.krec >listing
  assert_has listing 'the hot line'
}

free_port() {
  python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])'
}

test_debuginfod_is_asked_only_when_wanted_and_only_for_sampled_binaries() {
  local url
  need debuginfod curl python3
  url=http://127.0.0.1:$(free_port)
  place "$SHARED/kept.debug" served/kept.debug
  debuginfod -v -p "${url##*:}" -d :memory: -F served >log 2>&1 &
  export DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
  wait_until curl -sf -o /dev/null "$url/buildid/$(build_id "$SHARED/whole")/debuginfo"
  DEBUGINFOD_URLS=$url krep --no-debuginfod --export=folded "$SHARED/run.krec" >folded
  assert_lacks folded ';spin[; ]'
  [ ! -e cache ] || fail "--no-debuginfod made a cache"
  DEBUGINFOD_URLS=$url has_lines "$SHARED/run.krec"

  gcc -O2 -pthread "$WORKLOADS/shapes.c" -o program
  echo 'int unused;' | gcc -shared -nostdlib -x c - -o unused.so
  LD_PRELOAD=$PWD/unused.so record ./program
  DEBUGINFOD_URLS=$url krep --export=folded run.krec >folded
  wait_until grep -q "$(build_id program)" log
  assert_lacks log "$(build_id unused.so)"
}

test_a_debuginfod_server_that_never_answers_costs_one_time_out() {
  need python3
  python3 -u -c 'import socket, time
s = socket.create_server(("127.0.0.1", 0)); print(s.getsockname()[1]); time.sleep(300)' >port &
  wait_until test -s port
  export DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1 DEBUGINFOD_TIMEOUT=1
  DEBUGINFOD_URLS=http://127.0.0.1:$(cat port) has_no_lines 'timed out.*not asked again' \
    --symfs /nonexistent "$SHARED/run.krec"
}

run_tests
