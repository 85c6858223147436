#!/usr/bin/env bash
# Waits in a real terminal, on a recording of a program whose waits are known.
# shellcheck source=tests/terminal.sh
. "$(dirname "$0")/../terminal.sh"

# The keeper takes the gate, lets the visitor start, and sleeps for 0.3 s before it gives way.
setup() {
  need_root
  need tmux
  cat >gate.c <<'END'
#define _GNU_SOURCE
#include <pthread.h>
#include <unistd.h>
pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
void pass_gate(void) { pthread_mutex_lock(&gate); }
void doze(void) { usleep(300000); }
void open_gate(void) { pthread_mutex_unlock(&gate); }
void *visit(void *unused) {
  pthread_setname_np(pthread_self(), "visitor");
  pass_gate();
  return unused;
}
int main(void) {
  pthread_t visitor;
  pthread_mutex_lock(&gate);
  pthread_create(&visitor, NULL, visit, NULL);
  while (__atomic_load_n(&gate.__data.__lock, __ATOMIC_RELAXED) < 2) usleep(1000);
  doze();
  open_gate();
  return pthread_join(visitor, NULL);
}
END
  cc -O0 -g -pthread gate.c -o keeper
  krec -q --off-cpu -o gate.krec ./keeper
}

# browse ENV_ASSIGNMENTS ARGUMENTS
browse() {
  SOCKET=$(mktemp -u -p "$SCRATCH")
  trap 'term kill-server' EXIT
  term new-session -d -x 80 -y 24 "env $1 $BUILD/krep --tui $2 $SHARED/gate.krec"
  expect '\? help'
}

test_a_user_goes_from_a_lock_to_its_holder_and_back_and_into_the_code() {
  browse '' --waits
  expect '\[8 Waits\]'
  press / 'visitor sleeping in pass_gate' Enter Enter
  expect '\[5 Timeline\]'
  expect ':visitor .*={10}'
  expect ' m?s sleeping in pass_gate .* on gate; woken by'
  press w
  expect '^ Woken by keeper [0-9]+ in open_gate < main'
  expect ' m?s sleeping in doze '
  press w
  expect 'A timer ended this wait'
  press BSpace
  expect ' m?s sleeping in pass_gate '
  press BSpace a
  expect '%.*(call|bl).*pthread_mutex_lock'
}

test_the_view_has_the_words_and_numbers_of_the_text() {
  browse '' --waits
  press P
  expect 'Saved as'
  # Only the places where lines are broken differ.
  diff <(sed 1,2d krep-1.txt | tr -s ' ' '\n' | grep .) \
    <(krep --waits "$SHARED/gate.krec" | grep -v '^#' | tr -s ' ' '\n' | grep .)
}

test_the_states_can_be_told_apart_in_plain_ascii_against_the_time_of_day() {
  local from
  browse 'LC_ALL=C NO_COLOR=1' ''
  press 5 c
  expect '[|][0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{3}'
  expect ':visitor .*={10}'
  expect ':keeper .*\.{10}'
  assert_lacks screen $'[\x80-\xff]'
  from=$(awk -F'|' '/Tid:Command/ { print $3 }' screen)
  press T "$from," Enter
  expect '> time [0-9.]+,'
}

test_the_flame_graph_tells_waiting_from_running() {
  browse NO_COLOR=1 --wall
  press 3
  expect '\|w:pass_gate'
  expect ' (9[0-9]|100)% waiting, '
}

run_tests
