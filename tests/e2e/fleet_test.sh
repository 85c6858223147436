#!/usr/bin/env bash
# Many recordings at once: what they share must change nothing, and neither may the number of cores.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

GUEST=$ROOT/testdata/v1/x86_64-live.krec

setup() {
  need_recording
  need jq perf taskset
  gcc -O2 -g -pthread "$WORKLOADS/deep.c" -o deep
  gcc -O2 -g "$WORKLOADS/stages.c" -o stages
  krec -q -g --embed none -o 1.krec ./deep 0.1 3
  krec -q -g -o 2.krec ./deep 0.1 5
  krec -q -g -o 3.krec sh -c './stages 500; ./deep 0.1 9'
  krec -q --call-graph dwarf -o 4.krec ./deep 0.1 4
  krec -q --call-graph dwarf -o 5.krec sh -c './deep 0.1 6; ./stages 500'
  perf record -q --no-buildid-cache -e cpu-clock --call-graph dwarf -o 6.data ./deep 0.1 7
  perf record -q --no-buildid-cache -e cpu-clock -g -o 7.data ./stages 500
}

# The sums of folded stacks, from standard input.
add_stacks() { awk '{ n = $NF; sub(/ [0-9]+$/, ""); sum[$0] += n } END { for (s in sum) print s, sum[s] }' | sort; }

# assert_merge_is_sum FILE...: each alone shares nothing.
assert_merge_is_sum() {
  local file
  for file; do krep -q -e cpu-clock --export folded "$file"; done | add_stacks >apart
  krep -q -e cpu-clock --export folded "$@" | add_stacks | diff apart -
  for file; do krep -q --script "$file"; done | sort >apart
  krep -q --script "$@" | sort | diff apart -
}

test_a_merge_is_the_sum_of_its_files_in_any_order() {
  assert_merge_is_sum "$SHARED"/[1-7].*
  assert_merge_is_sum "$SHARED"/{7.data,5.krec,3.krec,6.data,4.krec,2.krec,1.krec}
}

test_one_kernel_and_its_modules_at_other_addresses_keep_their_names() {
  moved-kernel 3 <"$GUEST" >a.krec
  moved-kernel 7 <"$GUEST" >b.krec
  krep -q --script a.krec >moved
  krep -q --script "$GUEST" >real
  ! cmp -s moved real || fail 'nothing was moved'
  diff <(krep -q --export folded "$GUEST") <(krep -q --export folded a.krec)
  assert_merge_is_sum a.krec "$GUEST" b.krec "$ROOT"/testdata/v2/{types,waits}.krec
}

test_a_function_that_only_a_later_file_has_can_be_annotated_without_its_binary() {
  cp "$SHARED/stages" .
  krec -q -g -o first.krec ./stages 0
  krec -q -g -o second.krec ./stages 1000
  rm stages
  diff <(krep -q --annotate encode second.krec | grep -v '^#') \
    <(krep -q --annotate encode first.krec second.krec | grep -v '^#')
}

test_the_names_and_code_that_any_file_has_serve_all_in_any_order() {
  local order
  mkdir debug
  cp "$SHARED/stages" debug/
  strip -o stages debug/stages
  krec -q -g -o whole.krec ./stages 1000
  krec -q -g --embed symbols -o bare.krec ./stages 1000
  rm stages
  krep -q --pack --debug-dir debug -o named.krec whole.krec
  krep -q --no-inline --export folded named.krec named.krec | grep ';encode ' >doubled
  for order in 'whole.krec named.krec' 'named.krec whole.krec'; do
    # shellcheck disable=SC2086 # two files
    krep -q --no-inline --export folded $order | grep ';encode ' | diff doubled -
  done
  krep -q --pack --debug-dir debug --redact code -o codeless.krec bare.krec
  krep -q --annotate encode codeless.krec named.krec >listing
  assert_has listing ' ret'
}

# The number of different process names with samples.
count_comms() { krep -q --stdio -s comm -g none "$@" | grep -c '^ *[0-9.]*%'; }

test_a_stand_in_means_the_same_in_all_recordings_of_a_pack() {
  cp "$SHARED/stages" other
  krec -q -o other.krec ./other 300
  krep -q --pack --redact all -o two.krec other.krec "$SHARED/2.krec"
  assert_eq "$(count_comms two.krec 2>err)" 2 "names of two programs"
  assert_lacks err 'redacted apart'
  krep -q --pack --redact all -o three.krec "$SHARED/2.krec" other.krec "$SHARED/4.krec"
  assert_eq "$(count_comms three.krec)" 2 "names, when one program ran twice"
  assert_status 0 krep -q --stdio two.krec three.krec
  assert_has err 'redacted apart'
  assert_status 0 krep -q --stdio --diff two.krec three.krec
  assert_has err 'redacted apart'
}

test_a_folder_is_its_recordings_and_packs_into_one_file() {
  mkdir -p fleet/rack empty
  cp "$SHARED/2.krec" fleet/a
  gzip -c "$SHARED/3.krec" >fleet/rack/b.gz
  cp "$SHARED/4.krec" fleet/a.old
  echo notes >fleet/README
  echo log | gzip >fleet/syslog.gz
  ln -s rack/b.gz fleet/latest
  mv fleet/a fleet/rack/data
  krep -q --export folded "$SHARED"/[23].krec >both
  krep -q --export folded fleet | diff both -
  krep -q --pack -o all.zip fleet
  krep -q --export folded all.zip | diff both -
  assert_status 0 krep --stdio fleet all.zip
  assert_has err 'seem to be the same recording, and both count'
  krep -q --json --diff fleet fleet/ | jq -e '.base.samples == .new.samples' >/dev/null
  assert_status 1 krep --stdio empty
  assert_has err 'a folder that has none'
  : >fleet/cut.krec
  assert_status 1 krep --stdio fleet
  assert_has err 'fleet/cut.krec'
}

test_one_core_gives_the_same_bytes_as_all() {
  local view
  for view in --stdio '--stdio --children' '--stdio -g caller' '--export html'; do
    # shellcheck disable=SC2086
    cmp <(krep -q $view "$GUEST") <(taskset -c 0 krep -q $view "$GUEST")
  done
}

test_under_a_cap_on_memory_a_file_that_would_pass_it_is_refused_by_a_stated_limit() {
  long-recording 8 >long.krec
  assert_status 1 prlimit --as=400000000 krep --stdio long.krec
  assert_has err 'refused: it expands beyond the limit of 133.3 MB, a third of what ulimit allows'
}

test_keys_that_multiply_a_small_file_beyond_the_limit_are_refused() {
  crowded-recording >crowd.krec
  assert_true "$(stat -c %s crowd.krec) < 100000" size
  assert_status 1 prlimit --as=2000000000 krep --stdio --children -s tid,sym crowd.krec
  assert_has err 'could give more rows than the limit of [0-9,]+; sort by fewer'
  assert_status 0 prlimit --as=2000000000 krep --stdio --children -g none -s comm,sym crowd.krec
}

run_tests
