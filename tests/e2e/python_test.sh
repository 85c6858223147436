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
  assert_near "$(folded_count folded .)" "1000 * ($(cat cpu))" 30 samples
}

# On one CPU the shell trades its events with its child, which takes them along when it ends.
test_a_wrapper_that_forks_and_then_becomes_the_interpreter_gets_frames() {
  cp "$SHARED/turns.so" .
  krec -q -g -o run.krec taskset -c 0 sh -c \
    "for _ in $(seq -s ' ' 30); do /bin/true; done; exec $PYTHON -S $TURNS plain 1.5"
  fold run.krec
  assert_stacks ';plain_a_.j.;.*spin_a' 10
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
  assert_stacks ';<module>_.j.;plain_.j.;plain_a_.j.;.*spin_a' 5
  take_turns counts 0.5
  assert_stacks '^python3;counts_.j.$' 20
}

test_deep_recursion_has_every_frame() {
  take_turns deep 0.3 -g
  assert_eq "$(awk '/;spin_/ && /_.j./ { print gsub(/;deep_/, "") }' folded | sort -u)" 301 depth
}

test_python_goes_on_where_the_stack_copy_ends() {
  take_turns plain 0.4 --call-graph live,256
  assert_stacks '^python3;.truncated.;<module>_.j.;plain_.j.;plain_a_.j.;.*spin_a' 5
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
  krep -q --pack --redact comms -o redacted.krec "$SHARED/counts.krec"
  diff <(krep -q --hide-runtime --export folded "$SHARED/counts.krec" | sed -E 's/^[^;]*//; s/python[0-9.]*\+/+/g' | sort) \
    <(krep -q --hide-runtime --export folded redacted.krec | sed -E 's/^[^;]*//; s/program-runtime-1\+/+/g' | sort)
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

# old_script PATH TEXT
old_script() {
  mkdir -p "$(dirname "$1")"
  printf '%b\n' "$2" >"$1"
  touch -d '1 minute ago' "$1"
}

LOOP='  for i in range(50000000): pass'

test_a_containers_script_is_not_shown_from_the_host() {
  need_namespaces
  old_script inner/main.py "def f():\n$LOOP\nf()\nf()\nf()"
  old_script app/main.py 'HOST\nHOST\nHOST'
  krec -q -g -o run.krec unshare -m sh -c "mount --bind inner app; exec $PYTHON -S $PWD/app/main.py"
  krep --annotate f run.krec >listing
  assert_lacks listing HOST
  assert_has listing 'give --source-dir'
}

test_a_script_that_changed_under_a_running_service_is_not_shown() {
  old_script main.py 'def f():\n  open("started", "w")\n  while True: pass\nf()'
  "$PYTHON" -S "$PWD/main.py" &
  wait_until test -e started
  sleep 1.1
  printf 'NEW\nNEW\nNEW\n' >main.py
  krec -q -g -o run.krec -p $! sleep 0.3
  krep --annotate f run.krec >listing
  assert_lacks listing NEW
}

test_a_link_does_not_lead_packing_to_another_kind_of_file() {
  old_script secret.txt 'SECRET\nSECRET\nSECRET'
  ln -s secret.txt link.py
  krec -q -g -o run.krec "$PYTHON" -S -c "exec(compile('def f():\n$LOOP\nf()', '$PWD/link.py', 'exec'))"
  krep -q --pack --with-source -o packed.krec run.krec >/dev/null
  zstd -dc packed.krec >bytes
  assert_has bytes link.py
  assert_lacks bytes SECRET
}

test_namesakes_are_told_apart_in_tables_diffs_and_annotation() {
  old_script one/util.py "def run():\n$LOOP # first"
  old_script two/util.py "def run():\n$LOOP # second"
  old_script main.py 'import one.util, two.util\none.util.run()\ntwo.util.run()'
  krec -q -g -o run.krec "$PYTHON" -S "$PWD/main.py"
  krep --hide-runtime -g none run.krec >table
  krep --hide-runtime --diff run.krec run.krec >changes
  for file in table changes; do
    assert_has $file ' run \(one/util.py\)$'
    assert_has $file ' run \(two/util.py\)$'
  done
  krep --annotate 'run (two/util.py)' run.krec >listing
  assert_has listing second
  assert_lacks listing first
}

test_a_child_of_an_interpreter_keeps_the_names_of_short_lived_code() {
  old_script child.py 'for n in range(100): exec(f"def g{n}():\\n  for i in range(300000): pass\\ng{n}()", {})'
  krec -q -g -o run.krec "$PYTHON" -S -c "import subprocess; subprocess.run(['$PYTHON', '-S', 'child.py'])"
  fold run.krec
  assert_stacks ';g[0-9]+_.j.' 100
  assert_true "$(folded_share folded 'unknown._.j.') < 1" "unknown frames"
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
  assert_stacks ';<module>_.j.;function-[0-9]+_.j.' 100
}

run_tests
