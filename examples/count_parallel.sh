#!/bin/bash
# Counts rows per brand with GNU parallel: one awk for each part, then one to add up.
#
#   lzofs mount /data /mnt/lzo --views splits --parts "$(nproc)"
#   count_parallel.sh /mnt/lzo/phones.csv.lzo.splits
set -euo pipefail

parts=${1:?Usage: count_parallel.sh PARTS_FOLDER}

# shellcheck disable=SC2016 # The dollars are awk's.
count='{ rows[$4]++ } END { for (brand in rows) print brand, rows[brand] }'

# Kept in a variable, so that a damaged part stops the script before any total is printed.
per_part=$(printf '%s\0' "$parts"/part-* |
    parallel --null --quote --halt now,fail=1 awk -F, "$count")

awk 'NF { rows[$1] += $2 } END { for (brand in rows) print brand, rows[brand] }' <<<"$per_part" |
    sort
