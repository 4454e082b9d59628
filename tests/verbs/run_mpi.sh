#!/usr/bin/env bash
# Runs mpi_test.py in the guest, between the marks that run_suites.py reads. Then it becomes the
# command, if there is one, so that other tests share the boot.
#
#   run_mpi.sh BUILD SECONDS SCALE [COMMAND...]
set -euo pipefail
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")

start=${EPOCHREALTIME/[.,]/} status=0
echo "@@ begin"
TEST_IN_GUEST=1 TEST_SCALE=$3 PROGRAMS=$1/bin MPI_SCENARIOS=$1/bin/mpi_scenarios \
  timeout --foreground -k 5 "$2" python3 -B "$here/mpi_test.py" 2>&1 || status=$?
printf '\n@@ end %d %d\n' "$status" $((${EPOCHREALTIME/[.,]/} - start))
exec "${@:4}"
