#!/usr/bin/env bash
# Python's frames, in Debian's Python. tests/full has the other versions.
# shellcheck source=tests/runtimes.sh
. "$(dirname "$0")/../runtimes.sh"

PYTHON=/usr/bin/python3

setup() {
  need_root
  need "$PYTHON" jq
  build_turns
  mkdir private-folder
  sed 's/counts/private_function/' "$TURNS" >private-folder/private_script.py
  touch -d '1 minute ago' private-folder/private_script.py
  krec -q -g -o counts.krec "$PYTHON" -S "$PWD/private-folder/private_script.py" private_function 1
}

# take_turns HOW SECONDS [OPTION]...
take_turns() {
  cp "$SHARED/turns.so" .
  krec -o run.krec "${@:3}" "$PYTHON" -S "$TURNS" "$1" "$2" 2>krec.err
  fold run.krec
}

test_callers_are_true_in_threads_forks_generators_and_freed_code() { check_python Debian "$PYTHON"; }
test_waits_have_frames_also_if_they_began_before() { check_python_waits "$PYTHON"; }

test_a_running_service_gets_frames() {
  cp "$SHARED/turns.so" .
  start_target "$PYTHON" -S "$TURNS" serves 600
  krec -q -g -o run.krec -p "$TARGET" sleep 0.7
  fold run.krec
  assert_true_callers attached
}

# Its events are copies, to which no program can be attached.
test_a_child_of_the_command_gets_frames_and_is_counted_once() {
  cp "$SHARED/turns.so" .
  krec -q -g -F 1000 -o run.krec time -f '%U + %S' -o cpu "$PYTHON" -S "$TURNS" threads 1.5
  fold run.krec
  WITH_FRAMES=0.8 assert_true_callers child
  assert_near "$(folded_count folded .)" "1000 * ($(cat cpu))" 10 samples
}

test_a_program_of_another_name_in_a_container_gets_frames() {
  need_namespaces
  cp "$SHARED/turns.so" .
  mkdir inside
  krec -q -g -o run.krec unshare -mpf --mount-proc sh -c \
    "mount -t tmpfs none inside && cp $PYTHON inside/service && PYTHONHOME=/usr inside/service -S $TURNS plain 2"
  fold run.krec
  WITH_FRAMES=0.6 assert_true_callers container
}

test_every_kind_of_call_graph_has_frames() {
  take_turns plain 0.8 --call-graph dwarf
  assert_true_callers dwarf
  take_turns plain 0.5 --call-graph fp
  assert_stacks ';<module>_.j.;plain_.j.;plain_a_.j.;.*spin_a' 20
  take_turns counts 0.5
  assert_stacks '^python3;counts_.j.$' 20
}

test_deep_recursion_has_every_frame() {
  take_turns deep 0.3 -g
  assert_eq "$(awk '/;spin_/ && /_.j./ { print gsub(/;deep_/, "") }' folded | sort -u)" 301 depth
}

test_python_goes_on_where_the_stack_copy_ends() {
  take_turns plain 0.4 --call-graph live,256
  assert_stacks '^python3;.truncated.;<module>_.j.;plain_.j.;plain_a_.j.;.*spin_a' 20
}

test_without_bpf_native_stacks_are_whole_and_one_note_says_why() {
  cp "$SHARED/turns.so" .
  setpriv --bounding-set -bpf,-sys_admin krec -g -o run.krec "$PYTHON" -S "$TURNS" plain 0.3 2>krec.err
  fold run.krec
  assert_stacks ';_start;.*;_PyEval_EvalFrameDefault;.*spin_a'
  assert_eq "$(count_lines 'Python.*frames' krec.err)" 1 notes
  assert_has krec.err "Python's own frames are missing, since BPF is not permitted; .*CAP_BPF"
}

test_an_unknown_build_gets_a_note_and_no_frames() {
  echo 'const long Py_Version = 0x030f00f0; void _PyEval_EvalFrameDefault(void) {}' >version.c
  gcc -O2 -pthread "$WORKLOADS/deep.c" version.c -o python3.15
  krec -g -o run.krec ./python3.15 0.2 2>krec.err
  assert_has krec.err 'python3.15 is another version; use .* 3.9 to 3.14'
  fold run.krec
  assert_lacks folded '_.j.'
}

test_the_recording_says_that_a_program_was_attached_unless_none_was() {
  krep --info "$SHARED/counts.krec" >notes
  assert_has notes "a BPF program read Python's frames"
  take_turns plain 0.2 -g --runtimes none
  krep --info run.krec >notes
  assert_lacks notes 'BPF program'
  assert_lacks folded '_.j.'
}

test_lines_sort_annotate_and_export() {
  local hot format
  hot=$(line_of "$TURNS" 'hot line')
  krep --hide-runtime -s srcline -g none "$SHARED/counts.krec" 2>/dev/null | grep -v '^#' >rows
  assert_eq "$(awk 'NR == 1 { print $2 }' rows)" "private_script.py:$hot" "hottest line"
  krep --hide-runtime --annotate private_function "$SHARED/counts.krec" >listing
  assert_has listing "^ +[5-9][0-9]\.[0-9]+% +[0-9]+ .* $hot: +total \+= number"
  assert_has listing 'def private_function'
  for format in svg html firefox perfetto; do
    krep -q --export $format -o exported "$SHARED/counts.krec"
    assert_has exported private_function
  done
  krep -q --export pprof "$SHARED/counts.krec" | gunzip >exported
  assert_has exported private_script.py
}

test_an_edited_script_is_not_shown_as_what_ran() {
  cp "$SHARED/turns.so" "$TURNS" .
  krec -q -g -o run.krec "$PYTHON" -S take_turns.py counts 0.2
  sed -i '1i # moved' take_turns.py
  krep --annotate counts run.krec >listing
  assert_lacks listing 'number'
  assert_has listing 'give --source-dir'
}

test_hiding_the_runtime_leaves_its_cost_with_the_function() {
  fold "$SHARED/counts.krec"
  local total
  total=$(folded_count folded 'private_function')
  fold "$SHARED/counts.krec" --hide-runtime
  assert_eq "$(folded_count folded 'private_function')" "$total" total
  assert_eq "$(folded_count folded ';(Py|_Py|python3)[^;]*;.*_.j.|_.j..*;(Py|_Py|python3)')" 0 "interpreter's frames"
}

test_packing_keeps_the_frames_and_redaction_removes_their_names() {
  krep -q --pack --with-source -o packed.krec "$SHARED/counts.krec" >/dev/null
  diff <(krep -q -d '[python]' -s sym,srcline -g none "$SHARED/counts.krec") <(krep -q -d '[python]' -s sym,srcline -g none packed.krec)
  krep --audit --json "$SHARED/counts.krec" | jq -r '.discloses | .names.values[], .paths.values[]' >listed
  assert_has listed '^private_function$'
  assert_has listed 'private-folder/private_script.py$'
  krep -q --pack --redact all -o clean.krec "$SHARED/counts.krec" >/dev/null
  zstd -dc clean.krec >bytes
  assert_lacks bytes 'private[-_](f|s)'
  assert_eq "$(krep --audit --json clean.krec | jq -c '.discloses | keys')" '[]' disclosures
  fold clean.krec
  assert_stacks ';<module>_.j.;function-[0-9]+_.j.' 500
}

run_tests
