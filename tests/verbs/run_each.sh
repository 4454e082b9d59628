#!/usr/bin/env bash
# Runs each test of a plan in a process of its own, between marks that run_suites.py reads.
#
#   run_each.sh guest|hardware BUILD SECONDS PLAN
#
# A line of PLAN has a program in BUILD/bin, a test, its scale, and the near and far devices.
set -euo pipefail
place=$1 build=$2 limit=$3 plan=$(<"$4")
here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")

if [[ $place == guest ]]; then
  export TEST_IN_GUEST=1
  # With fixed addresses, QEMU translates a program's code once instead of once in each process.
  echo 0 >/proc/sys/kernel/randomize_va_space
  # The host's files are slow to reach, and each process would load every card's driver.
  copy=$(mktemp -d)
  mkdir "$copy"/{bin,lib,drivers}
  chmod a+rx "$copy"
  cut -d ' ' -f 1 <<<"$plan" | sort -u | xargs -I {} cp "$build/bin/{}" "$copy/bin"
  cp -P "$build"/lib/libheadway.so* "$copy/lib"
  cp /etc/libibverbs.d/{rxe,siw}.driver "$copy/drivers"
  mount --bind "$copy/drivers" /etc/libibverbs.d
  build=$copy
  export LD_LIBRARY_PATH=$copy/lib
  cd "$copy"
  read -r flaps </sys/class/net/veth0/carrier_changes
fi

# Once its link has been down, rxe may lose the queue pair that carries connection requests, and
# only a new device has another.
renew_devices() {
  local now end
  read -r now </sys/class/net/veth0/carrier_changes
  [[ $now != "$flaps" || ! -e /sys/class/infiniband/rxe0 || ! -e /sys/class/infiniband/rxe1 ]] ||
    return 0
  ip link set veth0 up
  for end in 0 1; do
    [[ ! -e /sys/class/infiniband/rxe$end ]] || rdma link delete "rxe$end"
    rdma link add "rxe$end" type rxe netdev "veth$end"
  done
  read -r flaps </sys/class/net/veth0/carrier_changes
}

export LSAN_OPTIONS="suppressions='$here/leaks.supp':print_suppressions=0"

while read -r program test TEST_SCALE TEST_NEAR_DEVICE TEST_FAR_DEVICE; do
  export TEST_SCALE TEST_NEAR_DEVICE TEST_FAR_DEVICE
  start=${EPOCHREALTIME/[.,]/} status=0
  echo "@@ begin"
  timeout --foreground -k 5 "$limit" "$build/bin/$program" "--gtest_filter=$test" </dev/null ||
    status=$?
  printf '\n@@ end %d %d\n' "$status" $((${EPOCHREALTIME/[.,]/} - start))
  [[ $place != guest ]] || renew_devices
done <<<"$plan" 2>&1
