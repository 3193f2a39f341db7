#!/bin/bash
# Counts rows per brand in one member of a .tar.lzo. The plain view is seekable, so tar
# jumps over the other members, and most of their blocks are never decoded.
#
#   lzofs mount /data /mnt/lzo --views plain
#   count_tar.sh /mnt/lzo/backup.tar phones.csv
set -euo pipefail

usage='Usage: count_tar.sh ARCHIVE MEMBER'
archive=${1:?$usage}
member=${2:?$usage}

tar --extract --to-stdout --force-local --file "$archive" -- "$member" |
    awk -F, '{ rows[$4]++ } END { for (brand in rows) print brand, rows[brand] }' |
    sort
