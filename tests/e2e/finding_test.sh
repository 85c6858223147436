#!/usr/bin/env bash
# Filters by any frame, limits on what is shown, and what perf's users type.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

RECORDING=$ROOT/testdata/v1/x86_64-live.krec

report() { krep -q --no-inline "$@" "$RECORDING"; }
sum() { awk '{ sum += $NF } END { print sum + 0 }'; }
same() { assert_eq "$(eval "krep $1 '$RECORDING'" | md5sum)" "$(eval "krep $2 '$RECORDING'" | md5sum)" "$1"; }

test_focus_and_ignore_divide_the_stacks_as_grep_does() {
  report --export folded >all
  assert_has all ';vfs_read_\[k\]'
  assert_eq "$(report --export folded --focus vfs_read)" "$(grep ';vfs_read_\[k\]' all)"
  assert_eq "$(report --export folded --ignore vfs_read)" "$(grep -v ';vfs_read_\[k\]' all)"
  assert_eq "$(report --export folded --focus 'vfs_*' --ignore 'xfs_*' | sum)" "$(grep ';vfs_' all | grep -v ';xfs_' | sum)"
  assert_eq "$(report --export folded --focus vfs_read --max-stack 1 | sum)" "$(grep ';vfs_read_\[k\]' all | sum)"
  assert_status 2 report --ignore '!vfs_read'
  assert_eq "$(report --script -g none --focus vfs_read | count_lines .)" "$(grep ';vfs_read_\[k\]' all | sum)"
}

test_a_name_can_be_excluded() {
  assert_eq "$(report --export folded --comms '!deep' | sum)" "$(report --export folded | grep -v '^deep;' | sum)"
  report -g none --dsos '![kernel]' >out
  assert_has out '\[xfs\]'
  assert_lacks out '% +\[kernel\]'
}

test_rows_stacks_and_lines_can_be_limited() {
  assert_eq "$(report -g none --max-rows 3 | count_lines -v '^#\|^$')" 3
  assert_eq "$(report --script --max-stack 2 | awk '/^\t/ { if (++n > most) most = n; next } { n = 0 } END { print most }')" 2
  assert_eq "$(COLUMNS=70 report --stdio | grep -- '<-' | awk 'length > 70' | count_lines .)" 0 'long lines'
}

test_perfs_spellings_give_what_ours_do() {
  local pid
  pid=$(report --script --json | jq -rs '.[-1].pid')
  same 'report --stdio --sort overhead,comm' '--stdio -s comm'
  same '--sort overhead,period,comm' '--show-total-period -s comm'
  same script --script
  same 'annotate --stdio vfs_read' '--stdio --annotate vfs_read'
  same "-p $pid" "--pid $pid"
  same "-t $pid" "--tid $pid"
  same '-t ,' --csv
  assert_status 2 report -p vfs_read
  assert_has err -.focus
}

test_script_columns_and_graph_styles() {
  report --script -g none -F time --ns >out
  assert_eq "$(count_lines -vE '^ *[0-9]+\.[0-9]{9}: *$' out)" 0 'lines with more than a time'
  report --header -g none >out
  assert_has out '^#.*cloud-amd64'
  report -g folded,count -S heavy >out
  assert_has out '[0-9]+ heavy;'
  report -U -g none >out
  assert_lacks out '\+0x'
}

test_an_instruction_can_be_asked_for_by_offset_or_address() {
  report --annotate vfs_read+0x5 >by_offset
  report --annotate "0x$(sed -nE 's/.*=> *([0-9a-f]{16}):.*/\1/p' by_offset)" >by_address
  assert_eq "$(count_lines '=>' by_offset)" 1
  diff by_offset by_address
  report --annotate vfs_read --hot >out
  assert_has out 'instructions without samples'
  assert_eq "$(count_lines -E '^ *[0-9.]+% +[0-9]+ ' out)" "$(count_lines -E '^ *[0-9.]+% +[0-9]+ ' by_offset)"
}

test_krec_takes_perfs_options() {
  need_recording
  gcc -O2 -o reads "$WORKLOADS/reads.c"
  krec -q -z -N -T -s --all-user -o user.krec ./reads 300000
  krep -q -g none user.krec >out
  assert_has out '\[\.\]'
  assert_lacks out '\[k\]'
  krec -q -D 60000 -o late.krec ./reads 300000
  assert_eq "$(krep -q --script late.krec | count_lines .)" 0 'samples before the delay is over'
  assert_status 125 krec --switch-output true
  assert_has err -.last
}

test_u_records_one_users_processes() {
  need_root
  setpriv --reuid 54321 timeout 20 md5sum /dev/zero 3>&- &
  wait_until pgrep -u 54321 md5sum >/dev/null
  krec -q -u 54321 -o user.krec sh -c 'timeout 0.5 sha1sum /dev/zero || :'
  kill $!
  krep -q -s comm user.krec >out
  assert_has out '% +md5sum$'
  assert_lacks out sha1sum
}

run_tests
