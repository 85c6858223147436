#!/usr/bin/env bash
# The guest test of this name, at krec's default rate.
RATE='' exec "$(dirname "$0")/../guest/mixed_programs_test.sh"
