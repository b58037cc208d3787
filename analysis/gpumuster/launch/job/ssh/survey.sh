# shellcheck shell=dash
# Runs on each host before the job, and prints a line of "KEY VALUE" for each thing that it finds.
# Arguments: the host's name; more folders of libraries; the paths of gpumuster and of mpirun on the
# launching host, each whole and from its home; the options of `gpumuster run`.

tell() { printf '%s %s\n' "$1" "$2"; }

# At the same path, at the same place in the home folder, or on the PATH.
find_like() { command -v "$1" || command -v "$HOME/$2" || command -v "${1##*/}"; }

survey() {
  export GPUMUSTER_NODE="${GPUMUSTER_NODE:-$1}"
  libraries=$2${2:+${LD_LIBRARY_PATH:+:}}${LD_LIBRARY_PATH:-}
  program=$(find_like "$3" "$4")
  mpirun=$(find_like "$5" "$6")
  shift 6
  tell node "$GPUMUSTER_NODE"
  tell boot "$(cat /proc/sys/kernel/random/boot_id)"
  if mkdir -m 700 "$GPUMUSTER_FOLDER" || { [ ! -L "$GPUMUSTER_FOLDER" ] && [ -O "$GPUMUSTER_FOLDER" ]; }; then
    tell folder "$GPUMUSTER_FOLDER"
  fi

  prefix=$(dirname "$(dirname "$(readlink -f "$mpirun")")")
  if [ -n "$mpirun" ] && [ "$prefix" != /usr ]; then
    libraries=$prefix/lib${libraries:+:}$libraries
  fi
  export LD_LIBRARY_PATH="$libraries"
  tell libraries "$libraries"
  tell connection "${SSH_CONNECTION:-}"
  if grep -qs '^ *btl_tcp_if_' "$prefix/etc/openmpi-mca-params.conf" \
    /etc/openmpi/openmpi-mca-params.conf "$HOME/.openmpi/mca-params.conf"; then
    tell interfaces chosen
  fi
  if [ -n "$mpirun" ]; then
    tell mpi "$("$mpirun" --version 2>&1 | head -n 1)"
    for daemon in orted prted; do
      tell $daemon "$(command -v "$prefix/bin/$daemon" || command -v $daemon)"
    done
  fi

  [ -n "$program" ] || return 0
  tell program "$program"
  tell version "$("$program" --version 2>&1 | tail -n 1)"
  { "$program" run --list-gpus "$@" || echo "refused"; } 2>&1 | sed 's/^/listed /'
}

# The rest of this script is the input, which no command may read.
survey "$@" </dev/null
