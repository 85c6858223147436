#!/usr/bin/env bash
# Names and whole stacks in CPython with its trampolines, and in .NET.
# shellcheck source=tests/recording.sh
. "$(dirname "$0")/../recording.sh"
# shellcheck source=tests/conda.sh
. "$ROOT/tests/conda.sh"

setup() { need_recording; }

# profile WHAT MODE COMMAND...: the command prints the PIDs whose files are to be removed.
profile() {
  local pid whole
  krec -q --call-graph "$2" -o run.krec "${@:3}" >pids
  while read -r pid; do rm -f /tmp/{perf-"$pid".map,perfinfo-"$pid".map,jit-"$pid".dump}; done <pids
  fold run.krec
  whole=$(folded_share folded '^[^;]*;[^[]')
  figure "$1, $2: $whole% whole"
  assert_true "$whole >= 99" "$1, $2: whole stacks"
}

# check_python VERSION OPTION...
check_python() {
  local option mode script=$WORKLOADS/languages/forks.py
  conda_fetch "python-$1" "python=$1"
  for option in "${@:2}"; do
    for mode in live dwarf; do
      profile "Python $1, -X $option" $mode "$CONDA/bin/python" -X "$option" "$script"
      assert_stacks ';_start;.*;py::main:[^;]*;.*;py::work:[^;]*;.*;py::fib:' 200
      assert_stacks ';_start;.*;py::child:[^;]*;.*;py::fib:' 200
    done
  done
}

test_python_3_12() { check_python 3.12 perf; }
test_python_3_13() { check_python 3.13 perf perf_jit; }
test_python_3_14() { check_python 3.14 perf perf_jit; }

test_dotnet_with_its_map_and_its_jitdump() {
  local framework mode
  conda_fetch dotnet dotnet-sdk
  export DOTNET_ROOT=$CONDA/lib/dotnet DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
  framework=$(echo "$DOTNET_ROOT"/shared/Microsoft.NETCore.App/*)
  printf -- "-r:$framework/System.%s.dll\n" Private.CoreLib Runtime Console Linq \
    Diagnostics.Process ComponentModel.Primitives >references
  "$DOTNET_ROOT/dotnet" "$DOTNET_ROOT"/sdk/*/Roslyn/bincore/csc.dll -nologo -optimize \
    -out:words.dll @references "$WORKLOADS/languages/Words.cs"
  jq -n --arg version "${framework##*/}" \
    '{runtimeOptions: {framework: {name: "Microsoft.NETCore.App", $version}}}' >words.runtimeconfig.json
  for mode in live dwarf; do
    DOTNET_PerfMapEnabled=1 DOTNET_ReadyToRun=0 profile .NET $mode "$DOTNET_ROOT/dotnet" words.dll
    assert_stacks 'Words::Main.*Words::CountWords' 200
    assert_true "$(folded_share folded ';.jit.\+0x') < 2" "stacks with unnamed code"
  done

  krec -q -g -o run.krec "$DOTNET_ROOT/dotnet" words.dll
  krep --info run.krec >notes
  assert_has notes 'start it with DOTNET_PerfMapEnabled=1'
  assert_has notes 'DOTNET_ReadyToRun=0'
}

run_tests
