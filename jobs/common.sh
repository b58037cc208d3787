# shellcheck shell=bash
# What the job scripts share.

# The interpreter that has the analysis package: the one that gpumuster-analyze names, or else the
# one beside it.
analysis_python() {
  local program first_line
  program=$(readlink -f "$(command -v gpumuster-analyze)")
  read -r first_line <"$program"
  if [[ $first_line =~ ^#!(/[^ ]*/python[0-9.]*)( |$) ]]; then
    echo "${BASH_REMATCH[1]}"
  else
    PATH=${program%/*}:$PATH command -v python3
  fi
}

# find_programs JOBS_FOLDER
# Loads the site's modules, and puts both programs on the PATH.
find_programs() {
  local top=$1/.. modules own_path program
  if [[ -n ${GPUMUSTER_MODULES:-} ]]; then
    # After sbatch --export, the shell may lack the function that a login defines.
    if ! command -v module >/dev/null; then
      own_path=$PATH
      # shellcheck source=/dev/null
      source /etc/profile
      PATH=$own_path:$PATH
    fi
    read -ra modules <<<"$GPUMUSTER_MODULES"
    module load "${modules[@]}" || exit 2
  fi
  # Beside the scripts of a checkout, and beside those of an installation.
  export PATH=${GPUMUSTER_BIN:+$GPUMUSTER_BIN:}$PATH:$top/build:$top/build-quickstart:$top/.venv/bin:$top/../../bin
  for program in gpumuster gpumuster-analyze; do
    if ! command -v "$program" >/dev/null; then
      echo "gpumuster: cannot find $program; add its folder to PATH or GPUMUSTER_BIN" >&2
      exit 2
    fi
  done
}

# Runs gpumuster-job with these arguments, and exits with its status.
run_job() {
  local status=0
  # Outlive scancel and the time limit, to report what the ranks have saved.
  trap : TERM INT
  PYTHONSAFEPATH=1 "$(analysis_python)" -m gpumuster.launch.job "$@" || status=$?
  exit_as_python "$status"
}

# exit_as_python STATUS
exit_as_python() {
  local status=$1
  case $status in
  0 | 2 | 3) exit "$status" ;;
  # Python's own failures are 1, so a finding comes as 10.
  10) exit 1 ;;
  esac
  ((status < 128)) || exit 3
  echo "gpumuster: Python failed; install the analysis package of this release: pip install ./analysis" >&2
  exit 2
}
