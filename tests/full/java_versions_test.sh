#!/usr/bin/env bash
# Java's frames in each supported version of HotSpot.
# shellcheck source=tests/runtimes.sh
. "$(dirname "$0")/../runtimes.sh"
# shellcheck source=tests/conda.sh
. "$ROOT/tests/conda.sh"

setup() {
  need_root
  need jq
  conda_fetch jdk-11 openjdk=11
  "$CONDA/bin/jar" xf "$CONDA/lib/jvm/lib/src.zip" java.xml/com/sun/org/apache/{bcel,xerces,xpath}
}

# compile JDK [OPTION]...: real work for javac, whether or not this version accepts all of it.
compile() {
  find "$SHARED/java.xml" -name '*.java' >files
  krec -q -g -o run.krec "$1/bin/javac" "${@:2}" -nowarn --patch-module "java.xml=$SHARED/java.xml" \
    -d classes @files >javac.log 2>&1 || [ $? -eq 1 ]
  fold_inlined run.krec
}

# The flight recorder samples only threads that are in Java code.
compare_with_flight_recorder() {
  local method ours theirs
  compile "$2" -J-XX:StartFlightRecording=settings=profile,filename=run.jfr \
    -J-XX:FlightRecorderOptions=stackdepth=1024
  "$2/bin/jfr" print --events jdk.ExecutionSample --stack-depth 1024 run.jfr |
    awk '/^jdk.ExecutionSample/ { stack = "" } /line:/ { stack = stack ";" $1 }
      /^}/ && stack ~ /javac/ { print stack, 1 }' >flight
  for method in comp.Attr.attribClass parser.JavacParser.parseCompilationUnit comp.Resolve.findMethod; do
    theirs=$(folded_share flight "$method")
    ours=$(folded_share folded "$method.*_.j.\$" 'javac.*_.j.$')
    figure "$1: $method has $ours%, and by the flight recorder $theirs% of $(folded_count flight .) samples"
    assert_true "$theirs > 1 && ($ours - $theirs) ^ 2 < 10 ^ 2" "$method"
  done
}

check_version() {
  conda_fetch "jdk-$1" "openjdk=$1"
  local jdk=$CONDA/lib/jvm
  CLASSES=$PWD/turns
  mkdir turns && (cd turns && build_java "$jdk")
  check_java_service "$1, service" "$jdk"
  check_java_service "$1, interpreted" "$jdk" -Xint
  check_java_service "$1, first compiler alone" "$jdk" -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
  check_java_natives "$jdk"
  check_java_unloading "$1, unloading" "$jdk"
  check_java_service "$1, without counters" "$jdk" -XX:-UsePerfData
  compile "$jdk"
  assert_java_is_whole "$1, javac"
  compare_with_flight_recorder "$1" "$jdk"
  [ "$1" -ge 21 ] || return 0
  krec -q -g -o run.krec "$jdk/bin/java" -cp "$CLASSES" Turns virtual 2
  fold_inlined run.krec
  assert_stacks '^[^;]*;[^[].*;java.lang.VirtualThread.runContinuation_.j.;.*;Turns.heavy_.j.' 1000
}

test_java_11() { check_version 11; }
test_java_17() { check_version 17; }
test_java_21() { check_version 21; }
test_java_25() { check_version 25; }

run_tests
