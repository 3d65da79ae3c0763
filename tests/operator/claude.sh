#!/bin/sh
# A stand-in for Claude Code.
printf '%s|' "$@"
echo "${SLUICE_LAUNCH:-unmarked}"
exit 7
