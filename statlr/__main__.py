"""`python -m statlr` is the command line."""

import sys

from statlr.cli import main

sys.exit(main())
