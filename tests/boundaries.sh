# shellcheck shell=bash
# Compares list-instructions with objdump. For tests that have sourced lib.sh.

# objdump_starts OBJDUMP ARGS...: each instruction's offset, and a direct transfer's target.
objdump_starts() {
  "$@" --no-show-raw-insn -z | awk -F'\t' '/^ *[0-9a-f]+:\t/ {
    offset = $1; gsub(/[ :]/, "", offset); text = $2 " " $3; sub(/ *(\/\/|<).*/, "", text)
    if (text ~ /^((bnd|cs|ds|addr32|data16|rex.W) )*(j[a-z]+(,p[nt])?|call|loop[a-z]*|xbegin|bl?|b\.[a-z]+|[ct]bn?z) / &&
        match(text, / 0x[0-9a-f]+ *$/)) {
      target = substr(text, RSTART + 3); sub(/ +$/, "", target)
      if (length(target) < 8) offset = offset " " target
    }
    print offset }'
}

# assert_agreement OURS THEIRS WHAT: at least 99.99% of the lines of each are in the other.
assert_agreement() {
  local all differing
  all=$(wc -l <"$2")
  differing=$(comm -3 <(sort "$1") <(sort "$2") | wc -l)
  figure "$3: $differing lines differ from objdump's $all instructions"
  assert_true "$all > 100000 && $differing <= $all / 10000" "$3"
}
