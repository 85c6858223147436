#!/usr/bin/env bash
# The tests of waits and of wall-clock time again, with the bounds that hold on an idle machine.
# It runs alone, as they do.
export IDLE_MACHINE=1
status=0
for name in waits wall_clock; do "$(dirname "$0")/../e2e/${name}_test.sh" || status=1; done
exit $status
