#!/bin/sh
# Fails a CI job when a level is over budget or not approved. A viewer's token is enough.
#
#   SETDRESS_URL=https://levels.example SETDRESS_TOKEN=... ./check-level.sh LEVEL [STATE] [PROFILE]
#
# A webhook's `level` and `revision` are the first two arguments.
set -u
level=${1:?give the name of a level}
state=${2:-head}
profile=${3:-desktop}
failed=0

if approval=$(setdress approve "$level" --check --at "$state" --profile "$profile"); then
    printf '%s\n' "$approval"
    # It says "Approved revision N". Editing goes on, so the budget is checked on that very revision.
    state=$(printf '%s\n' "$approval" | awk '{ print $3; exit }')
else
    failed=1
fi

setdress cost "$level" --at "$state" || failed=1
exit "$failed"
