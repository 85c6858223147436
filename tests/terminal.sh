# shellcheck shell=bash
# For tests that drive a program in a real terminal. Sources tests/lib.sh.
# shellcheck source=tests/lib.sh
. "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

term() { LC_ALL=C.UTF-8 tmux -S "$SOCKET" -f /dev/null "$@" 3>&-; }
press() { term send-keys "$@"; }
is_shown() { term capture-pane -p >screen && LC_ALL=C.UTF-8 grep -qE -- "$1" screen; }
expect() { (wait_until is_shown "$1") || fail "$(cat screen)"; }

# A shell in a terminal of 80x24, on a server of this test's own.
open_terminal() {
  need tmux
  SOCKET=$(mktemp -u -p "$SCRATCH")
  trap 'term kill-server' EXIT
  term new-session -d -x 80 -y 24 "env PS1='ready> ' bash --norc"
  expect '^ready>'
}
