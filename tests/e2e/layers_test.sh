#!/usr/bin/env bash
# tests/check-layers passes this tree, and catches each kind of wrong include.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

# check STATUS FILE HEADER: checks a tree whose only file includes that header.
check() {
  rm -rf tree
  mkdir -p tree/{libcommon,format,record,report} "tree/$(dirname "$2")"
  echo "#include $3" >"tree/$2"
  assert_status "$1" "$ROOT/tests/check-layers" tree
}

test_this_trees_includes_point_downwards() { assert_status 0 "$ROOT/tests/check-layers"; }

test_an_include_that_points_upwards_is_caught() {
  check 0 report/output/a.c '"report/model/table.h"'
  check 1 report/model/a.c '"report/output/json.h"'
  assert_has err '^report/model/a.c:1: report/model may not include report/output/json.h$'
  check 1 libcommon/base/a.h '<format/reader.h>'
}

test_the_programs_may_not_include_each_other() {
  check 1 record/code/a.c '"report/symbols/image.h"'
  check 1 report/cli/a.c '"record/settings.h"'
}

test_the_folders_of_record_include_only_those_before_them() {
  check 0 record/tasks/a.c '"record/code/objects.h"'
  check 1 record/code/a.c '"record/tasks/tracker.h"'
  check 1 record/broker/a.c '"record/sandbox/client.h"'
  check 1 record/output/a.c '"record/recorder.h"'
}

test_the_broker_may_not_include_a_parser_of_other_users_files() {
  check 0 record/code/a.c '"libcommon/elf/binary.h"'
  check 1 record/broker/a.c '"libcommon/elf/binary.h"'
  check 1 record/broker/a.c '"libcommon/jit/jit_log.h"'
}

test_a_view_may_not_read_the_container() { check 1 report/tui/a.c '"format/reader.h"'; }

test_a_relative_path_is_no_way_round() {
  check 1 report/model/a.c '"../output/json.h"'
  check 1 report/model/a.c '"report/model/../output/json.h"'
}

test_a_library_stays_in_its_layer() {
  check 0 report/annotate/a.c '<capstone/capstone.h>'
  check 1 record/a.c '<capstone/capstone.h>'
  check 1 report/tui/a.c '<curses.h>'
}

test_a_new_folder_must_be_given_a_layer() { check 1 report/new/a.c '<stdio.h>'; }

run_tests
