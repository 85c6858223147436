# shellcheck shell=bash
# For the tests in tests/full that need another version of a program than Debian's.

# conda_fetch NAME SPEC...: makes CONDA the folder of those conda-forge packages. It is kept in
# $BUILD for the next run.
conda_fetch() {
  CONDA=$BUILD/conda/$1
  [ ! -e "$CONDA/.whole" ] || return 0
  need micromamba
  micromamba create -qy -p "$CONDA" --override-channels -c conda-forge "${@:2}" >&2 ||
    skip "conda-forge has no ${*:2} for this machine"
  touch "$CONDA/.whole"
}
