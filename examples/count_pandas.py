"""Counts rows per brand with pandas, in one process per core.

lzofs mount /data /mnt/lzo --views splits --parts 8 --header-lines 1
python count_pandas.py /mnt/lzo/phones.csv.lzo.splits
"""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd


def count_part(part: Path) -> Counter[str]:
    # Every part starts with the header, so each is a whole CSV file.
    brands = pd.read_csv(part, usecols=["brand"], dtype=str, na_filter=False)["brand"]
    return Counter({str(brand): rows for brand, rows in brands.value_counts().items()})


def main() -> None:
    parser = argparse.ArgumentParser(description="Count rows per brand with pandas.")
    parser.add_argument("parts", type=Path, help="a NAME.lzo.splits folder")
    parts = parser.parse_args().parts.iterdir()

    with ProcessPoolExecutor() as pool:
        totals = sum(pool.map(count_part, parts), Counter[str]())
    for brand, rows in sorted(totals.items()):
        print(brand, rows)


if __name__ == "__main__":
    main()
