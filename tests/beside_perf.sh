# shellcheck shell=bash
# For the tests that set krec's stacks, in run.krec, beside perf's, in perf.data.

# Both tools are judged alike: a user stack is complete if its outermost frame is where threads
# start. A stripped _start has no name, so it is known by being __libc_start_main's caller.
ROOTS='^(_start|_dl_start_user|start_thread|_*clone3?|runtime[.](goexit|mstart|rt0_go|mcall|morestack(_noctxt)?|sigtramp|clone)([.]abi0)?)$'

# Reads "ROOT;...;LEAF COUNT", with ? for a frame without a name. Prints the two percentages.
judge() {
  awk -v roots="$ROOTS" '{
      count = $NF; sub(/ [0-9]+$/, ""); depth = split($0, frames, ";")
      stacks += count
      if (frames[1] ~ roots || frames[2] ~ /^__libc_start_main/) complete += count
      for (i = 1; i <= depth; i++) { all += count; if (frames[i] != "?") named += count }
    } END { printf "%.1f %.1f\n", 100 * complete / stacks, 100 * named / all }'
}

our_stacks() {
  krep --no-inline --export=folded run.krec | tee folded |
    sed -E 's/;[^;]*_\[k\]//g; s/;\[truncated\]//; s/;([^;]*\+0x[0-9a-f]+|\[unknown\]|0x[0-9a-f]+)/;?/g' |
    sed -n 's/^[^;]*;//p'
}

perfs_stacks() {
  perf script --no-inline -F ip,sym 2>/dev/null | awk '
    !NF { if (stack != "") print stack, 1; stack = ""; next }
    length($1) == 16 && $1 ~ /^ffff/ { next }
    { $1 = ""; name = substr($0, 2); sub(/@.*/, "", name); gsub(/;/, ":", name)
      stack = (name == "[unknown]" ? "?" : name) (stack == "" ? "" : ";" stack) }'
}
