# shellcheck shell=bash
# What the job scripts share. They keep the arguments of `gpumuster run` in the array `arguments`.

# These plugins would start the GPU driver inside mpirun, before it is timed.
export HWLOC_COMPONENTS=${HWLOC_COMPONENTS:--opencl,-cuda,-nvml}

# Sets `output` to the file that the arguments name, or else adds this one to them.
choose_output() {
  local argument previous=
  output=
  for argument in "${arguments[@]}"; do
    case $previous:$argument in
    -o:* | --output:*) output=$argument ;;
    *:--output=*) output=${argument#--output=} ;;
    *:-o?*) output=${argument#-o} ;;
    esac
    previous=$argument
  done
  if [[ -z $output ]]; then
    output=$1
    arguments+=(-o "$output")
  fi
}

# conclude RUN_STATUS [COMMAND...]
# Runs those commands of gpumuster-analyze and then the verdict, and exits with the job's status.
conclude() {
  local status=$1 verdict=0 command
  shift
  # After a refusal, a file at that path is somebody else's.
  ((status != 2)) || exit 2
  # MPI also exits with 1 when it cannot start, which says nothing about a GPU.
  [[ -f $output ]] || exit 3
  for command; do
    gpumuster-analyze "$command" -- "$output" || true
    echo
  done
  echo "Results in $output"
  gpumuster-analyze verdict -- "$output" || verdict=$?
  ((status != 1 && verdict != 1)) || exit 1
  # Any other status is the launcher's word for ranks that were killed.
  exit $((status == 0 ? 0 : 3))
}
