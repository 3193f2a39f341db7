"""Counts rows per brand with DuckDB, which splits the plain view among its own threads.

lzofs mount /data /mnt/lzo --views plain
python count_duckdb.py /mnt/lzo/phones.csv
"""

import argparse

import duckdb

QUERY = """
    SELECT brand, count(*)
    FROM read_csv(?, header = false, names = ['id', 'role', 'score', 'brand', 'level', 'day'])
    GROUP BY brand
    ORDER BY brand
"""


def main() -> None:
    parser = argparse.ArgumentParser(description="Count rows per brand with DuckDB.")
    parser.add_argument("csv", help="a plain view, or a glob of them")
    for brand, rows in duckdb.execute(QUERY, [parser.parse_args().csv]).fetchall():
        print(brand, rows)


if __name__ == "__main__":
    main()
