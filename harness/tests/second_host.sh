# shellcheck shell=bash
# Source this as root, in the caller's own network and process namespaces. It makes a second host
# named "other", whose namespaces the sleeping process $other holds open. Two links join the hosts:
# on link N, this one has the address 198.18.N.1 and the other has 198.18.N.2.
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
