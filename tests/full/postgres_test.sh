#!/usr/bin/env bash
# The waits of Debian's PostgreSQL under pgbench, on a private socket.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

PATH=/usr/lib/postgresql/15/bin:$PATH
AS_NOBODY=(setpriv --reuid 65534 --regid 65534 --clear-groups)

setup() {
  need_root
  need initdb pgbench jq
  mkdir server
  chown 65534 server
  "${AS_NOBODY[@]}" initdb -A trust -U bench -N server/data >/dev/null
  "${AS_NOBODY[@]}" postgres -D server/data -k "$PWD/server" -c listen_addresses= 2>server.log &
  local server=$!
  export PGHOST=$PWD/server PGUSER=bench PGDATABASE=postgres
  wait_until pg_isready -q
  pgbench -i -q 2>/dev/null
  krec -q --off-cpu --tree -p $server -o run.krec pgbench -n -c 8 -j 2 -T 5 >pgbench.log
  kill -INT $server
  wait $server
  krep -q --waits run.krec >text
  krep -q --waits --json run.krec >json
}

test_nearly_all_waiting_time_has_whole_stacks() {
  local share
  share=$(jq '100 * .complete_user_stack_weight / .weight' "$SHARED/json")
  figure "$share% of $(jq '.weight / 1e9' "$SHARED/json") s of waiting has whole stacks; $(grep -o '^tps = [0-9]*' "$SHARED/pgbench.log")"
  assert_true "$share >= 99"
}

test_row_lock_waits_lead_to_the_committing_backend() {
  local all committing
  read -r all committing < <(jq -r '[.places[] | select(.state == "sleeping" and (.idle | not)).paths[] |
    select(any(.stack[]; .sym == "XactLockTableWait")).wakers[]] |
    "\(map(.time_ns) | add) \(map(select(.comm == "postgres" and
      any(.stack[]?; .sym == "CommitTransactionCommand")).time_ns) | add)"' "$SHARED/json")
  figure "$committing of $all ns in XactLockTableWait were ended by a commit"
  assert_true "$committing > 0.8 * $all"
  head -n 50 "$SHARED/text" >screen
  assert_has screen XactLockTableWait
  assert_has screen CommitTransaction
}

run_tests
