"""Print the tables of docs/performance.md. Run it on a machine that is doing nothing else."""

import argparse
import subprocess
import sys
from importlib import import_module

from benchmarks.inputs import OBJECT_SETS, MissingDataError
from benchmarks.timing import Row

SPEED = (
    "indexing",
    "gabor",
    "hamming",
    "large_search",
    "startup",
    "day",
    "scaling",
    "cluster",
    "gpu",
)
QUALITY = ("quality", "codes", "objects")

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument(
    "parts",
    nargs="*",
    help=f"Of {', '.join(SPEED + QUALITY)}. Default: all of speed. "
    f"After `objects`, any of {', '.join(OBJECT_SETS)} run only that much of it.",
)
parser.add_argument("--here", action="store_true", help=argparse.SUPPRESS)
options = parser.parse_args()

if options.here:
    try:
        for row in import_module(f"benchmarks.{options.parts[0]}").measure(*options.parts[1:]):
            print(row, flush=True)
    except MissingDataError as error:
        print(Row(f"The rest of `{options.parts[0]}` is skipped", str(error)))
else:
    sets = [name for name in options.parts if name in OBJECT_SETS and "objects" in options.parts]
    parts = [part for part in options.parts if part not in sets] or list(SPEED)
    if unknown := set(parts) - {*SPEED, *QUALITY}:
        parser.error(f"there is no part {', '.join(unknown)}")
    print(Row("Work", "rsretrieval", "Against", "Ratio"), Row(*["---"] * 4), sep="\n", flush=True)
    # A process for each part: FAISS, OpenVINO and torch bring threads that disturb one another.
    command = [sys.executable, "-m", "benchmarks", "--here"]
    runs = ([*command, part, *(sets if part == "objects" else ())] for part in parts)
    sys.exit(max(subprocess.run(arguments).returncode for arguments in runs))
