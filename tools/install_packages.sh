#!/usr/bin/env bash
# Installs those of the named Debian packages that are missing. Elsewhere, only names them.
# With --download=PACKAGE, apt need only know where to find that one.
set -euo pipefail

if ! command -v apt-get >/dev/null || ! command -v dpkg-query >/dev/null; then
  echo "This is not Debian. If the next step fails, install your system's equivalents of:" \
    "${*#--download=}" >&2
  exit 0
fi

missing=() unknown=()
for package in "$@"; do
  if [[ $package == --download=* ]]; then
    apt-cache show "${package#*=}" &>/dev/null || unknown+=("${package#*=}")
    continue
  fi
  status=$(dpkg-query --show --showformat='${db:Status-Status}\n' "$package" 2>/dev/null || true)
  grep -qx installed <<<"$status" || missing+=("$package")
done
((${#missing[@]} + ${#unknown[@]} > 0)) || exit 0

as_root=()
if (($(id -u) != 0)); then
  if ! command -v sudo >/dev/null; then
    echo "Packages are missing, and so is sudo. As root, run:" \
      "apt-get update && apt-get install ${missing[*]}" >&2
    exit 1
  fi
  as_root=(sudo)
fi

echo "Fetching missing packages${as_root[*]:+ through sudo}:" "${missing[@]}" "${unknown[@]}" >&2
# One broken source fails the update, though the others may have all that is needed.
"${as_root[@]}" apt-get update -qq >&2 || echo "Going on with the package lists at hand." >&2
((${#missing[@]} > 0)) || exit 0
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
  apt-get install -qq --no-install-recommends "${missing[@]}" >&2
