#!/usr/bin/env bash
# Moves a file over each transport, then measures each. Usage: demo.sh PROGRAM_DIRECTORY [FILE]
set -euo pipefail

bin=$1
file=${2-$(find /usr/lib /usr/bin -type f -size +30M -size -512M -readable -print -quit 2>/dev/null || true)}
[[ -n $file || $# -gt 1 ]] || file=$bin/headway
if [[ ! -f $file || ! -r $file ]]; then
  echo "demo: \"$file\" is not a readable file" >&2
  exit 1
fi

scratch=$(mktemp -d)
receiver=
clean_up() {
  [[ -z $receiver ]] || kill "$receiver" 2>/dev/null || true
  rm -rf "$scratch"
}
trap clean_up EXIT
mkfifo "$scratch/output"

transfer() {
  "$bin/transfer" receive 127.0.0.1:0 "$scratch/copy" >"$scratch/output" &
  receiver=$!
  {
    read -r _ _ address
    "$bin/transfer" send "$address" "$file"
    cat
  } <"$scratch/output"
  wait "$receiver"
  receiver=
  cmp -- "$file" "$scratch/copy"
  rm "$scratch/copy"
}

transports=$("$bin/headway" info | sed -n 's/^  \([a-z]*\)  *available.*/\1/p')
if [[ -z $transports ]]; then
  echo "demo: no transport is available; $bin/headway info says why" >&2
  exit 1
fi

for transport in $transports; do
  printf '\n== %s: moving %s\n' "$transport" "$file"
  HEADWAY_TRANSPORTS=$transport transfer
  for test in latency rate overlap; do
    echo
    "$bin/headway" perf "$test" --transport "$transport"
  done
done
