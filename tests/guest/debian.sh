# shellcheck shell=bash
# Packages of other Debian releases and architectures. They come from the machine's own mirror, through lists that
# are kept apart from the machine's.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/kerntop-guest

debian_mirror() {
  # shellcheck disable=SC2016
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

# other_apt RELEASE ARCHITECTURE apt-get|apt-cache ARGUMENT...
other_apt() {
  local home=$cache/apt-$1-$2
  local options=(-o "Dir::State::lists=$home/lists" -o "Dir::Etc::sourcelist=$home/sources.list" -o Dir::Etc::sourceparts=-
    -o "Dir::Cache=$home" -o Dir::State::status=/dev/null -o "APT::Architecture=$2" -o "APT::Architectures=$2"
    -o APT::Sandbox::User=root)
  if [[ ! -f $home/updated ]]; then
    mkdir -p "$home/lists/partial"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(debian_mirror) $1 main" >"$home/sources.list"
    apt-get "${options[@]}" update -qq --error-on=any >&2 && touch "$home/updated"
  fi
  "$3" "${options[@]}" "${@:4}"
}
