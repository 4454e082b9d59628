#!/bin/sh
# Stands in for ssh between the hosts that cluster.py makes, which links to this from its folder.
# As with ssh, a shell runs the command, and none of the caller's variables reach it.
set -eu
while [ "${1#-}" != "$1" ]; do shift; done
folder=$(dirname "$0")
read -r holder <"$folder/$1"
shift
exec nsenter --target "$holder" --net --uts \
  env --ignore-environment --chdir=/ PATH=/usr/bin:/bin HOME="$folder" TMPDIR="$folder" sh -c "$*"
