# shellcheck shell=bash
# Set-up shared by the scripts. Its messages go to stderr, so that stdout is the program's own.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# Installs those of the named Debian or Ubuntu packages that are missing.
install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "lockstep: no apt here, so assuming that these are installed: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package in "$@"; do
    dpkg-query -W -f='${db:Status-Status}\n' "$package" 2>/dev/null | grep -qx installed ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "lockstep: as root, run: apt-get install ${missing[*]}" >&2
      exit 3
    fi
    as_root=(sudo)
  fi
  echo "lockstep: installing ${missing[*]}" >&2
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  # One unreachable source fails the update, though the others may serve all that we need.
  "${apt[@]}" update >&2 || true
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2 </dev/null || exit 3
}

# The same, but the servers in them are not left running on all interfaces, as Debian would have it.
install_without_services() {
  local package
  for package in "$@"; do
    command -v "$package" >/dev/null && continue
    install_packages "$package"
    if [[ -d /run/systemd/system && -f /lib/systemd/system/$package.service ]]; then
      if ((EUID == 0)); then systemctl disable --now "$package"; else sudo systemctl disable --now "$package"; fi
    fi
  done
}

install_build_packages() {
  local packages=(g++ cmake ninja-build libbenchmark-dev libboost-dev libcereal-dev libcli11-dev
    libcurl4-openssl-dev libdw-dev libeigen3-dev libfmt-dev libgloo-dev libgmock-dev libgtest-dev
    libhwy-dev liblz4-dev libpugixml-dev librapidcheck-dev libre2-dev libutfcpp-dev libxxhash-dev
    libzstd-dev nlohmann-json3-dev prometheus-cpp-dev)
  # An MPI that the user already has is the one they want checked.
  if ! command -v mpicc >/dev/null || ! command -v mpiexec >/dev/null; then
    packages+=(libopenmpi-dev openmpi-bin)
  fi
  install_packages "${packages[@]}"
}

install_lint_packages() {
  # From version 21 on, clang-tidy skips system headers, and takes a quarter of the time.
  install_packages clang-format clang-tidy-22 jq shellcheck
  # Debian has no actionlint, and only version 1 of docker-compose.
  local tools=$root/build/tools
  if [[ ! -x $tools/bin/actionlint ]] && command -v micromamba >/dev/null; then
    micromamba create --quiet --yes --prefix "$tools" --override-channels --channel conda-forge \
      actionlint=1.7 docker-compose >&2 || exit 3
  fi
}

# Exports LOCKSTEP_PYTHON, an interpreter with PyTorch, the frameworks above it, pytest, ruff and
# mypy. Unless the caller has set it, all that comes from conda-forge, since Debian's PyTorch is too old.
install_pytorch() {
  [[ -z ${LOCKSTEP_PYTHON:-} ]] || return 0
  local prefix=$root/build/pytorch
  export LOCKSTEP_PYTHON=$prefix/bin/python
  [[ ! -e $prefix/complete ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "lockstep: install micromamba, or set LOCKSTEP_PYTHON to a Python that has torch," \
      "transformers, accelerate, lightning, pytest, ruff and mypy" >&2
    exit 3
  fi
  echo "lockstep: installing PyTorch in build/pytorch" >&2
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge \
    python=3.12 pytorch-cpu=2.13 transformers=5.17 accelerate=1.13 lightning=2.6 pytest ruff mypy >&2 || exit 3
  touch "$prefix/complete"
}

# Tells a newcomer how long the first build of the CMake target will take. The figures are rounded
# up from a build on the machine that docs/reference.md describes.
announce_first_build() {
  local cores processor_minutes=12 what=Lockstep
  cores=$(nproc)
  [[ $1 == product ]] || processor_minutes=14 what="Lockstep and its tests"
  echo "lockstep: compiling $what in build/. That takes about" \
    "$(((processor_minutes + cores - 1) / cores)) min on $cores cores, and only this once." >&2
}

# Builds the named CMake target in build/, one script at a time.
build() {
  local log="$root/build/configure.log" lock
  mkdir -p "$root/build"
  exec {lock}>"$root/build/lock"
  flock "$lock" || true # some network file systems have no locks
  [[ -x $root/build/bin/lockstep ]] || announce_first_build "$1"
  if ! cmake -S "$root" --preset "${LOCKSTEP_PRESET:-default}" -B "$root/build" >"$log" 2>&1; then
    cat "$log" >&2
    exit 3
  fi
  NINJA_STATUS=${NINJA_STATUS:-'[%f of %t, %e s] '} \
    cmake --build "$root/build" --target "$1" --parallel "$(nproc)" >&2 || exit 3
  exec {lock}>&-
}
