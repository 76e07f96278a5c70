"""The long run: `python -m tests.invariance 20000`, or with a first seed, `... 1 1234`."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor

from tests.invariance.checks import INVARIANCES, check
from tests.invariance.designs import design_for


def finding(seed):
    """Return whether the invariance was tested, and what was wrong if anything was."""
    try:
        return check(seed), None
    except Exception as error:
        name = INVARIANCES[seed % len(INVARIANCES)].__name__
        return True, f"seed {seed}, {name}, {design_for(seed)}\n    {error!r}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", type=int)
    parser.add_argument("first", type=int, nargs="?", default=0)
    options = parser.parse_args()
    tested = found = 0
    with ProcessPoolExecutor() as pool:
        seeds = range(options.first, options.first + options.designs)
        for was_tested, wrong in pool.map(finding, seeds, chunksize=20):
            tested, found = tested + was_tested, found + bool(wrong)
            if wrong:
                print(wrong, flush=True)
    print(f"{options.designs:,} designs, {tested:,} invariances tested, {found:,} findings")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
