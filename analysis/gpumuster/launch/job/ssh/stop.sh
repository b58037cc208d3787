# shellcheck shell=dash
# Ends what is left of the job with the folder $1 on this host, and prints the host's boot id.
# With a second argument it also removes that folder.
grep -lsxzF "GPUMUSTER_FOLDER=$1" /proc/[0-9]*/environ | cut -d / -f 3 | while read -r process; do
  kill -KILL "$process" 2>/dev/null
done
rm -f "$1/first-rank"
[ $# -lt 2 ] || rm -rf "$1"
cat /proc/sys/kernel/random/boot_id
