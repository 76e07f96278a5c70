"""`python -m statlr` is the command line."""

import sys

from statlr.cli.command import main

sys.exit(main())
