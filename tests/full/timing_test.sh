#!/usr/bin/env bash
# Each end-to-end test file that has a `bound` again, with the limits that hold on an idle machine.
# It runs alone, as those need.
export IDLE_MACHINE=1
status=0
for file in "$(dirname "$0")"/../e2e/*_test.sh; do
  ! grep -q '[$](bound ' "$file" || "$file" || status=1
done
exit $status
