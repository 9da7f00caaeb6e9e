#!/usr/bin/env bash
# two_hosts.sh LOCKSTEP SCENARIO
# Run it as root, in its own network and mount namespaces. It makes a second host, with one link for
# control and another for MPI, and runs a check over both.
set -euo pipefail
if [[ ${0##*/} == shell ]]; then
  # Under this name the script stands in for ssh, so it passes on no environment.
  exec nsenter --target "$OTHER_HOST" --net --uts --mount env -i PATH="$PATH" HOME="$HOME" sh -c "${*:2}"
fi
lockstep=$1 scenario=$2
# shellcheck source=harness/tests/second_host.sh
source "$(dirname "$0")/second_host.sh"

printf '198.18.1.1 slots=2\n198.18.1.2 slots=2\n' >hosts
cp "$0" shell
export OTHER_HOST=$other PATH=$PWD:$PATH OMPI_MCA_plm_rsh_agent=shell OMPI_MCA_oob_tcp_if_include=198.18.1.0/24
check=("$lockstep" check --hostfile hosts --control-address 198.18.1.1:7000 --ranks 3 --json results.json
  --timeout 2s --launch-timeout 6s --mca pml ob1 --mca btl "self,tcp" --mca btl_tcp_if_include 198.18.2.0/24)
case $scenario in
  sound) "${check[@]}" ring@mpi --cases 300 ;;
  wrong) "${check[@]}" planted:reads-before-wait --cases 20 ;;
  no-token)
    # Open connections that send nothing, and others that announce a huge message.
    (for ((made = 0; made < 600 && SECONDS < 30; )); do
      command exec {socket}<>/dev/tcp/198.18.1.1/7000 || continue
      ((++made % 2)) || printf '\377%.0s' {1..64} >&"$socket"
    done && touch connected && sleep 1) 2>/dev/null &
    "${check[@]}" ring@mpi --cases 50
    wait $! && [[ -e connected ]]
    ;;
  cut-*)
    "${check[@]}" ring@mpi --time 10m &
    until [[ $(ss -Htn state established sport 7000 | wc -l) == 3 ]]; do sleep 0.1; done
    sleep 1
    there ip link set there2 down
    [[ $scenario == cut-data ]] || there ip link set there1 down
    status=0
    wait $! || status=$?
    # The ranks on the other host must end by themselves.
    for _ in {1..300}; do
      [[ -n $(pgrep --ns $other --nslist net -f lockstep-worker) ]] || exit $status
      sleep 0.1
    done
    exit 9
    ;;
esac
