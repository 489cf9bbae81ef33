# shellcheck shell=bash disable=SC2034
# What the scripts share: the Debian packages that each needs, and how to build.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
build=$root/build

library_packages=(libbpf-dev libtracefs-dev libtraceevent-dev libtracecmd-dev libdw-dev libelf-dev libncurses-dev
  libzstd-dev zlib1g-dev libfmt-dev libcli11-dev nlohmann-json3-dev libseccomp-dev libcap-dev libiberty-dev)
build_packages=(g++ clang meson ninja-build pkgconf bpftool "${library_packages[@]}")
# What the tests run inside a guest.
guest_packages=(python3-pytest python3-jsonschema tmux procps busybox-static kmod e2fsprogs btrfs-progs mount stress-ng
  linux-perf trace-cmd binutils libc6-dbg bindfs fuse3 fio dmsetup zstd iproute2 nftables curl socat mdadm sqlite3)
# The real services whose troubles the tests stage. They are not in the arm64 guests.
service_packages=(postgresql nginx-light redis-server default-jdk-headless openssh-server openssh-client nfs-kernel-server)
boot_packages=(qemu-system-x86 busybox-static cpio kmod e2fsprogs xz-utils)
test_packages=("${guest_packages[@]}" "${service_packages[@]}" "${boot_packages[@]}" catch2 clang-19 libclang-rt-19-dev
  golang-go musl-tools mandoc zsh chromium)
bench_packages=(python3 libbpf-tools bpftrace linux-perf htop atop iproute2 postgresql redis-server default-jdk-headless "${boot_packages[@]}")
lint_packages=(git clang-format clang-tidy shellcheck flake8 mypy)

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

install_missing() {
  local package missing=()
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt here, so nothing is installed. This needs what Debian calls: $*" >&2
    return
  fi
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing ${missing[*]}" >&2
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# The versions of runtimes that Debian lacks, from conda-forge, each in a folder of its own.
runtimes=${KERNTOP_RUNTIMES:-/var/tmp/kerntop-runtimes}
install_runtimes() {
  local package
  for package in postgresql={13..18} openjdk={21,25} python=3.{8..14} go-nocgo=1.{18,{20..26}} py-spy; do
    [[ -d $runtimes/${package/=/} ]] || micromamba create -q -y -p "$runtimes/${package/=/}" -c conda-forge "$package" >&2
  done
}

# once NAME COMMAND...   Runs the command, unless it has passed in this release run, on these very sources.
once() {
  local stamp=${KERNTOP_PASSED:+$KERNTOP_PASSED/$1}
  if [[ -f $stamp ]]; then
    echo "$1: passed earlier"
    return
  fi
  "${@:2}"
  [[ -z $stamp ]] || touch "$stamp"
}

# build_in FOLDER [MESON OPTION]... -- [TARGET]...   Prints only to standard error.
build_in() {
  local folder=$1 options=()
  shift
  while [[ $1 != -- ]]; do
    options+=("$1")
    shift
  done
  shift
  if [[ ! -f $folder/build.ninja ]]; then
    meson setup "$folder" "$root" "${options[@]}" >&2
  elif ((${#options[@]})); then
    meson configure "$folder" "${options[@]}" >&2
  fi
  ninja -C "$folder" "$@" >&2
}
