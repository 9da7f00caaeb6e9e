# shellcheck shell=bash
# Sourced as root, in network and process namespaces of the caller's own. It makes a second host,
# "other", in which the process $other sleeps, with two links: here 198.18.N.1, and there 198.18.N.2.
unshare --net --uts --mount sh -c 'hostname other && mount -t tmpfs none /dev/shm && exec sleep 600' &
other=$!
trap 'kill $other' EXIT
until [[ $(cat /proc/$other/comm) == sleep ]]; do sleep 0.05; done
there() { nsenter --target $other --net --uts --mount --wd="$PWD" "$@"; }
ip link set lo up
there ip link set lo up
for link in 1 2; do
  ip link add "here$link" type veth peer name "there$link" netns $other
  ip address add "198.18.$link.1/24" dev "here$link"
  there ip address add "198.18.$link.2/24" dev "there$link"
  ip link set "here$link" up
  there ip link set "there$link" up
done
