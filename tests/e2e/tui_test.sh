#!/usr/bin/env bash
# The real binary in a real terminal, on a recording from a guest under xfs load.
# shellcheck source=tests/terminal.sh
. "$(dirname "$0")/../terminal.sh"

RECORDING=$ROOT/testdata/v1/x86_64-live.krec

# browse [ENV_ASSIGNMENTS] [ARGUMENTS]
browse() {
  open_terminal
  press "stty -g >modes; ${1:-} sh -c 'echo \$\$ >pid; exec $BUILD/krep ${2:-} $RECORDING'" Enter
  expect '\? help'
}

assert_restored() {
  expect '^ready>$|ready> *$'
  # shellcheck disable=SC2016
  press 'clear; stty -g | cmp - modes; echo "restored $?"' Enter
  expect '^restored 0'
  assert_eq "$(term display-message -p '#{alternate_on} #{cursor_flag} #{mouse_any_flag}')" '0 1 0' \
    'alternate screen, cursor and mouse'
}

# stdio_rows OPTIONS...: self and total percent, and the last word of the name.
stdio_rows() {
  krep --stdio --children -g none "$@" "$RECORDING" | awk '/^ +[0-9.]+%/ { print $2, $1, $NF }' | sort
}

# Likewise for the view on the screen.
saved_rows() {
  rm -f krep-1.txt
  press P
  wait_until test -s krep-1.txt
  expect 'Saved as krep-1.txt'
  awk '/^ +[0-9.]+%/ { print $2 ~ /%$/ ? $1 " " $2 : "0.00% " $1, $NF }' krep-1.txt | sort
}

test_a_user_finds_the_hot_module_function_its_callers_and_its_code_and_narrows_the_time() {
  local hot caller
  hot=$(krep --stdio -g none --dsos xfs "$RECORDING" | awk '/^ +[0-9.]+%/ && !n++ { print $NF }')
  caller=$(krep --export folded --dsos xfs --symbols "$hot" "$RECORDING" |
    awk -F';' '{ split($NF, leaf, " "); sum[$(NF - 1)] += leaf[2] }
      END { for (name in sum) print sum[name], name }' | sort -k1,1nr -k2 |
    awk 'NR == 1 { sub(/_\[k\]/, "", $2); print $2 }')
  browse
  press / xfs Enter g d
  expect 'in \[xfs\]'
  press u Down Enter g
  expect "^─ $hot "
  press +
  expect "[├└]─. $caller"
  press Down a
  expect "Beneath.* $caller "
  press q
  expect "[├└]─. $caller"

  # In vfs_read every read passes through one call, which may end in a tail call.
  press u Enter / vfs_read Enter g a
  expect 'Beneath.* vfs_read '
  press / rw_verify_area Enter Enter
  expect '^─ from vfs_read'
  expect '\[kernel\] (rw_verify_area|[a-z_]+_permission) '
  press Left
  expect 'Beneath.* vfs_read '
  press u Enter 5 Right Space Right Right Right Enter 1
  expect '› time [0-9.]+,[0-9.]+'
  press q
  assert_restored
}

test_the_numbers_equal_those_of_stdio_under_the_same_filters() {
  local range
  browse
  term resize-window -x 100 -y 24
  saved_rows >tui
  assert_true "$(wc -l <tui) > 50" rows
  stdio_rows | diff - tui
  press 5 Right Right Space Right Right Right Right Right Right Right Right Right Enter 1 z / read Enter
  expect 'time .* no idle .*\*read\*'
  range=$(grep -oE 'time [0-9.,]+' screen | cut -d' ' -f2)
  saved_rows >tui
  assert_true "$(wc -l <tui) > 0" rows
  stdio_rows --time "$range" --no-idle --symbols '*read*' | diff - tui
}

test_annotate_opens_the_function_with_the_percentages_of_stdio() {
  browse '' '--annotate vfs_read'
  expect 'vfs_read  self'
  press P
  expect 'Saved as'
  assert_has krep-1.txt '% .*call.*rw_verify_area'
  diff <(grep -E '^ +[0-9.]+%' krep-1.txt | awk '{ print $1 }') \
    <(krep --annotate vfs_read "$RECORDING" | awk '/^ +[0-9.]+%/ { print $1 }')
}

test_the_terminal_is_restored_after_ctrl_z_and_after_each_fatal_signal() {
  local signal
  browse
  press C-z
  expect 'Stopped'
  assert_restored
  press fg Enter
  expect '\? help'
  press 3
  expect '\[3 Flame\]'
  press C-c
  assert_restored
  for signal in TERM HUP QUIT ABRT SEGV; do
    press "clear; (ulimit -c 0; sh -c 'echo \$\$ >pid; exec $BUILD/krep $RECORDING'; true)" Enter
    expect '\? help'
    kill -"$signal" "$(cat pid)"
    wait_until test ! -e "/proc/$(cat pid)"
    assert_restored
  done
}

test_it_survives_resizes_and_takes_the_mouse() {
  browse
  term resize-window -x 3 -y 2
  press 3 Down 5
  term resize-window -x 120 -y 40
  expect '^─.{119}$'
  press -l $'\033[M 0!\033[M#0!'
  expect '\[2 Tree\]'
}

test_without_utf8_and_colour_the_screen_is_plain_ascii() {
  browse 'LC_ALL=C NO_COLOR=1'
  press E
  expect '[|`]-'
  term capture-pane -p -e >screen
  press 3
  expect '[|]k:'
  term capture-pane -p -e >>screen
  assert_lacks screen $'[\x80-\xff]|\033\\[[0-9;]*[34][0-8][;m]'
}

test_a_filter_on_fields_is_typed_checked_and_undone() {
  browse
  press f 'comn == dd' Enter
  expect "unknown field 'comn'; did you mean comm"
  press f C-u 'cpu == 0' Enter
  expect '› where cpu == 0'
  assert_eq "$(saved_rows)" "$(stdio_rows --where 'cpu == 0')" 'the rows'
  press Escape
  expect '6,899 samples *$'
}

test_a_recording_from_a_pipe_can_be_browsed() {
  open_terminal
  press "cat $RECORDING | $BUILD/krep --tui -" Enter
  expect '\? help'
  press 3
  expect '\[3 Flame\]'
}

test_without_a_usable_terminal_it_says_so() {
  assert_status 1 krep --tui "$RECORDING"
  assert_has err 'needs a terminal.*--stdio'
  open_terminal
  press "TERM=dumb $BUILD/krep --tui $RECORDING" Enter
  expect "cannot drive a terminal of type 'dumb'"
}

run_tests
