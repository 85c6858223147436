#!/usr/bin/env bash
# What it takes to attach a recording: wrappers, --max-size, --summary, and redaction that holds.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

GUEST=$ROOT/testdata/v1/x86_64-live.krec

setup() {
  need zstd xz bzip2 zip unzip jq
  krep -q --no-debuginfod --pack --comms deep -o small.krec "$GUEST"
  krep -q --json small.krec >table
}

test_a_recording_reads_the_same_in_every_wrapper_and_from_a_pipe() {
  local program file
  mkdir __MACOSX
  cp "$SHARED/small.krec" 'my profile.krec'
  echo 'not this' | tee README >__MACOSX/._x
  for program in gzip xz zstd bzip2; do $program -c 'my profile.krec' >in.$program; done
  zip -qr in.zip README 'my profile.krec' __MACOSX
  tar cf in.tar README 'my profile.krec'
  tar czf in.tgz 'my profile.krec'
  tar --zstd -cf in.tar.zst 'my profile.krec'
  cp in.gzip inner.gz && zip -q in.nested.zip inner.gz
  for file in in.*; do
    krep -q --json "$file" | diff "$SHARED/table" -
    krep -q --json <(cat "$file") | diff "$SHARED/table" -
    krep --verify "$file" >/dev/null
  done
  assert_eq "$(krep --audit --json in.zip | jq .discloses.unread.count)" 2 "other files"
}

test_an_archive_of_two_recordings_is_both_and_a_perf_data_can_be_wrapped() {
  cp "$SHARED/small.krec" a.krec && cp a.krec b.krec && zip -q both.zip a.krec b.krec
  diff <(krep -q --json a.krec b.krec) <(krep -q --json both.zip)
  need perf
  perf record -q --no-buildid-cache -e cpu-clock:u -o perf.data seq 3000000 >/dev/null
  xz -0 -k perf.data
  diff <(krep -q --script perf.data) <(krep -q --script perf.data.xz)
}

test_a_bad_wrapper_is_named_as_the_cause() {
  gzip -c "$GUEST" >whole.gz
  head -c "$(($(stat -c %s whole.gz) / 2))" whole.gz >cut.gz
  assert_status 0 krep --stdio cut.gz
  assert_has err 'its wrapper is damaged'
  assert_status 1 krep --verify cut.gz
  echo text | gzip >text.gz
  assert_status 1 krep --stdio text.gz
  assert_has err 'unpacks to neither'
  zip -qj -P password locked.zip "$GUEST"
  assert_status 1 krep --stdio locked.zip
  assert_has err 'cannot unpack it: Passphrase'
  head -c 100M /dev/zero | tr '\0' x | zstd -1 >part.zst
  cat part.zst{,,,,,} >bomb.zst
  assert_status 1 krep --stdio bomb.zst
  assert_has err 'refused: .* 512 MiB plus 256 times'
}

test_packing_writes_the_wrapper_that_the_name_asks_for() {
  krep -q --pack -o plain.krec "$SHARED/small.krec"
  local name
  for name in r.krec.gz r.ZIP r.tar.gz r.xz; do krep -q --pack -o $name "$SHARED/small.krec"; done
  gunzip -c r.krec.gz | cmp plain.krec
  unzip -p r.ZIP r.krec | cmp plain.krec
  tar xzOf r.tar.gz r.krec | cmp plain.krec
  xz -dc r.xz | cmp plain.krec
}

own_costs() { krep -q --no-debuginfod --json -s comm,dso,sym "$@" | jq -c '[.tables[0].rows[] | select(.self > 0) | [.comm, .dso, .sym, .self]] | sort'; }
fit() { krep --symfs /nonexistent --pack --max-size "$1" -o fit.krec.gz "$GUEST" >out 2>err; }

test_a_size_costs_cold_code_first_and_changes_no_stack() {
  fit 100kB
  assert_true "$(stat -c %s fit.krec.gz) <= 100000 && $(stat -c %s fit.krec.gz) > 80000" size
  assert_has out 'only the [0-9]+ hottest of [0-9]+ functions have their code\.$'
  diff <(krep -q --script --no-inline "$GUEST") <(krep -q --script --no-inline fit.krec.gz)
  krep -q --json "$GUEST" | jq -r '.tables[0].rows[:20][] | select(.dso | startswith("[")) | .sym' >hottest
  while read -r name; do krep -q --annotate "$name" fit.krec.gz >/dev/null; done <hottest
  krep -q --stdio fit.krec.gz >table
  assert_has table '^# Note: packed to fit a size'
}

test_a_size_that_cannot_be_met_names_one_that_can_and_every_sample_stays() {
  assert_status 1 fit_loudly 3k
  [ ! -e fit.krec.gz ]
  local least view
  least=$(sed -n 's/.*give --max-size \([0-9]*\)kB.*/\1/p' err)
  fit "$least kB"
  assert_true "$(stat -c %s fit.krec.gz) <= $least * 1000" size
  assert_has out 'times are rounded to .*samples lack their outer frames'
  assert_eq "$(own_costs fit.krec.gz)" "$(own_costs "$GUEST")" costs
  krep --info fit.krec.gz >info
  assert_has info 'truncated: its outer frames were given up'
  for view in --latency '--time 0,1' "--children --diff $GUEST"; do
    # shellcheck disable=SC2086
    assert_status 1 krep -q --stdio $view fit.krec.gz
    assert_has err 'max-size has .*the original recording'
  done
  krep -q --export svg fit.krec.gz >graph.svg
  assert_has graph.svg 'packed to fit a size'
  assert_status 2 krep --pack --max-size big -o x "$GUEST"
}

test_the_causes_of_waits_survive_the_smallest_size() {
  local waits=$ROOT/testdata/v2/waits.krec
  assert_status 1 krep --symfs /nonexistent --pack --max-size 1k -o fit.krec "$waits"
  krep -q --symfs /nonexistent --pack --max-size "$(sed -n 's/.*give --max-size \([0-9]*kB\).*/\1/p' err)" -o fit.krec "$waits"
  diff <(krep -q --waits --no-inline "$waits" | grep -v '^#') <(krep -q --waits --no-inline fit.krec | grep -v '^#')
}

fit_loudly() { krep --symfs /nonexistent --pack --max-size "$1" -o fit.krec.gz "$GUEST"; }

test_the_summary_fits_a_mail_and_answers_the_first_questions() {
  krep --summary "$GUEST" >summary 2>err
  assert_has summary '^Kernel +6\.1\.0'
  assert_has summary '^Ran +file_churn 41'
  assert_has summary '^Trust +Lost: 0'
  assert_has summary '^ +5\.02%  heavy  deep$'
  assert_has summary '^ +from 100% compare < '
  assert_has summary '^Hottest instructions of heavy$'
  assert_has summary '^ +[0-9.]+%  \+0x[0-9a-f]+ +[a-z]'
  krep --summary "$ROOT/testdata/v2/syscalls.krec" >summary
  assert_has summary '^Also +with --event: .'
  local file
  planted-recording >planted.krec
  for file in planted.krec "$ROOT"/testdata/*/*.krec; do
    krep --summary "$file" >summary
    assert_true "$(wc -l <summary) <= 60 && $(LC_ALL=C.UTF-8 wc -L <summary) <= 76" "shape for $file"
  done
}

test_planted_text_is_listed_and_then_in_no_byte_and_no_export() {
  planted-recording >planted.krec
  krep --audit --json planted.krec >audit
  assert_eq "$(jq .discloses audit | grep -o 'secret[0-9][0-9]' | sort -u | wc -l)" 41 "places listed"
  assert_eq "$(jq .discloses.source.count audit)" 1 "source lines"
  krep -q --pack --redact all -o clean.krec planted.krec
  zstd -dc clean.krec >bytes
  assert_lacks bytes secret
  local view
  for view in --export={folded,svg,html,firefox,perfetto} --script '--script --json' --info --summary; do
    # shellcheck disable=SC2086
    krep $view clean.krec >>exports 2>&1
  done
  krep -q --export pprof clean.krec | gunzip >>exports
  assert_lacks exports secret
  krep --audit --json clean.krec >audit
  assert_eq "$(jq -c .discloses audit)" '{}'
  assert_eq "$(jq .remains audit | grep -o 'public[-_.a-zA-Z]*' | sort -u | xargs)" \
    'public-cpu public.Work public.cc public.so public_field public_function public_kernel'
}

test_compilers_folders_leave_the_names_of_real_programs() {
  need_recording
  need clang++
  mkdir 'secret folder'
  cat >'secret folder/sort.cc' <<'END'
#include <algorithm>
int numbers[1 << 20];
int main() {
  for (unsigned i = 0; i < 1 << 20; i++) numbers[i] = i * 2654435761;
  std::sort(numbers, numbers + (1 << 20), [](int a, int b) { return a > b; });
}
END
  clang++ -O2 -gline-tables-only "$PWD/secret folder/sort.cc" -o sort
  krec -q -g -F 4000 -o run.krec ./sort
  krep -q --pack -o packed.krec run.krec
  krep --audit --json packed.krec | jq -r '.discloses.paths.values[]' >listed
  assert_has listed 'lambda at .*secret folder'
  krep -q --pack --redact paths -o clean.krec run.krec
  zstd -dc clean.krec >bytes
  assert_lacks bytes secret
  assert_has bytes 'lambda at sort.cc:5'
}

run_tests
