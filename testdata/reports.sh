# shellcheck shell=bash
# The reports that are kept beside each recording of testdata/v2.

# read_alone ARGUMENT...: krep, with nothing but the recording to go by.
read_alone() { krep -q --symfs /nonexistent "$@"; }

# v2_report FILE: its stacks, every sample, and the view that the file is there for.
v2_report() {
  local view views=('--export folded' '--script --ns')
  case ${1##*/} in
    syscalls.krec | probes.krec) views+=('--csv -s comm --stats duration') ;;
    faults.krec) views+=('--csv -s dso_daddr,symbol_daddr') ;;
    group.krec | counters.krec) views+=('--csv --group') ;;
    waits.krec | merged-waits.krec) views+=(--waits --processes '--wall --export folded') ;;
    python.krec | java.krec) views+=('--csv -s sym,srcline') ;;
    branches.krec) views+=('--csv -b') ;;
  esac
  for view in "${views[@]}"; do
    echo "== krep $view"
    # shellcheck disable=SC2086 # several words
    read_alone $view "$1" | sed '/^#/d'
  done
}
