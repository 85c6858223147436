#!/usr/bin/env bash
# --help, the manual pages and the completions name the same options.
# shellcheck source=tests/lib.sh
. "$(dirname "$0")/../lib.sh"

options_in() { grep -oE -- '(^|[ ,{(*'"'"'])(--[a-z][a-z0-9-]*|-[a-zA-Z]\b)' | sed 's/^[^-]//' | sort -u; }

help_options() { "$1" --help | sed -nE 's/^ {2}(-.(, --[a-z-]+)?| {4}--[a-z-]+).*/\1/p' | options_in; }

# Those that head a paragraph.
manual_options() {
  sed -n '/^\.TP/{n;s/\\-/-/g;s/"/ /g;p}' "$ROOT/packaging/man/$1.1" | options_in
}

# complete_bash WORD...: what bash offers for the last word.
complete_bash() {
  bash -c '. "$0"; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); "_$1"; printf "%s\n" "${COMPREPLY[@]}"' \
    "$ROOT/packaging/completion/bash/$1" "$@" | sort
}

# Runs the completion with an _arguments that prints the option of each specification.
zsh_options() {
  zsh -f -c '_arguments() { print -rl -- "$@" }; source $0' "$ROOT/packaging/completion/zsh/_$1" |
    sed -nE 's/^(\([^)]*\))?\*?(-[a-zA-Z0-9-]+)[+=]?\[.*/\2/p' | sort -u
}

check_program() {
  need zsh
  help_options "$1" >in_help
  assert_has in_help '^--output$'
  complete_bash "$1" - | diff in_help - || fail "$1's bash completion differs from --help"
  zsh_options "$1" | diff in_help - || fail "$1's zsh completion differs from --help"
  manual_options "$1" | diff in_help - || fail "$1's manual page differs from --help"
}

test_kreps_options_are_the_same_everywhere() { check_program krep; }
test_krecs_options_are_the_same_everywhere() { check_program krec; }

test_the_spellings_that_kreps_help_hides_are_in_its_manual() {
  sed -nE 's/.*\{ OPT_[A-Z_]+, [^,]+, "([a-z0-9-]+)".*/--\1/p' "$ROOT/report/cli/options.c" | sort >known
  assert_has known '^--stdio2$'
  sed 's/\\-/-/g;s/"/ /g' "$ROOT/packaging/man/krep.1" | options_in >in_manual
  assert_eq "$(comm -23 known in_manual)" ''
}

# The choices that krep lists when it refuses a value.
choices_of() {
  assert_status 2 krep "$1" '???'
  sed -E 's/.*(from:|one of) //; s/,| or//g' err | tr ' ' '\n' | sort
}

test_bash_offers_the_values_that_krep_takes() {
  local option
  for option in --sort --export --redact --weight --color -M; do
    assert_eq "$(complete_bash krep "$option" '')" "$(choices_of "$option")" "$option"
  done
  assert_eq "$(complete_bash krep --sort = dso,sy)" dso,sym
  assert_eq "$(complete_bash krec -aF 99 --call-graph dw)" dwarf
  complete_bash krec -a -e cycles : u -o file slee >offered
  assert_has offered '^sleep$'
}

test_every_value_that_krep_takes_is_in_its_help_manual_and_zsh_completion() {
  local option value page
  krep --help >help
  for option in --sort --export --redact; do
    for value in $(choices_of "$option"); do
      for page in help "$ROOT/packaging/man/krep.1" "$ROOT/packaging/completion/zsh/_krep"; do
        assert_has "$page" "(\\b|\\\\fB)$value\\b"
      done
    done
  done
}

test_the_manuals_format_without_warnings() {
  need man
  local page
  for page in krec.1 krep.1 krec.5; do
    MANWIDTH=80 man --warnings -l "$ROOT/packaging/man/$page" >out 2>err
    assert_has out "${page%.*} - .* profile"
    assert_eq "$(cat err)" '' "$page"
  done
}

run_tests
