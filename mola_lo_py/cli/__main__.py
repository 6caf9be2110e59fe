"""`python -m mola_lo_py.cli`, for where `mola-lo` is not on the path."""

import sys

from mola_lo_py.cli.main import main

sys.exit(main())
