#!/bin/bash
# Mounts an rclone remote at FOLDER/remote, and lzofs over it at FOLDER/lzo.
#
#   mount_rclone.sh warehouse:logs /mnt/logs --views plain
#
# To undo it: lzofs unmount FOLDER/lzo && fusermount3 -u FOLDER/remote
set -euo pipefail

usage='Usage: mount_rclone.sh REMOTE:PATH FOLDER [LZOFS_OPTION...]'
remote=${1:?$usage}
folder=$(realpath --canonicalize-missing -- "${2:?$usage}")
shift 2

# Without its disk cache, rclone makes a new request for every read out of order, and so
# for every block header. RCLONE_VFS_CACHE_MAX_SIZE limits the cache.
export RCLONE_VFS_CACHE_MODE=${RCLONE_VFS_CACHE_MODE:-full}

mkdir -p "$folder/remote"
rclone mount --daemon --read-only -- "$remote" "$folder/remote"

if ! lzofs mount "$folder/remote" "$folder/lzo" "$@"; then
    fusermount3 -u "$folder/remote"
    exit 1
fi
