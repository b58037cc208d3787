# shellcheck shell=bash
# What .ci/arm and .ci/mpich share. Source it from the top of the checkout.
# shellcheck source=jobs/setup.sh
source jobs/setup.sh

# unpack_packages FOLDER ARCHITECTURE WITH_THEIR_NEEDS ALONE
# Unpacks two lists of Debian packages into that folder. Installed, they would change the system's MPI.
unpack_packages() {
  local folder=$1 state=$1-apt with_needs alone package
  [[ $(cat "$folder/unpacked" 2>/dev/null) != "$*" ]] || return 0
  read -ra with_needs <<<"$3"
  read -ra alone <<<"$4"
  local apt=(apt-get -qq -o "APT::Architecture=$2" -o "APT::Architectures=$2" -o APT::Sandbox::User=root
    -o "Dir::State=$state" -o Dir::State::status=/dev/null -o "Dir::Cache=$state" -o "Dir::Cache::archives=$state")
  say "Fetching packages for $2 into $folder"
  rm -rf "$folder" "$state"
  mkdir -p "$folder" "$state"/{,lists/}partial
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends "${with_needs[@]}"
  (cd "$state" && "${apt[@]}" download "${alone[@]}")
  for package in "$state"/*.deb; do
    dpkg --extract "$package" "$folder"
  done
  rm -rf "$state"
  echo "$*" >"$folder/unpacked"
}

# build_cheaply FOLDER [CMAKE_OPTION...] -- TARGET...
build_cheaply() {
  local folder=$1 options=()
  shift
  while [[ $1 != -- ]]; do
    options+=("$1")
    shift
  done
  shift
  cmake --preset quickstart -B "$folder" -DGPUMUSTER_{STRICT,TESTS,KOKKOS,UCX,LIBFABRIC}=ON -DGPUMUSTER_CUDA=OFF \
    -DCMAKE_CXX_FLAGS_RELEASE=-O0 "${options[@]}" | grep '^-- gpumuster'
  cmake --build "$folder" --parallel "$(build_jobs)" --target "$@" >&2
}
