"""The command line. Results go to standard output, and everything else to standard error."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

from cliquescope.cli.listing import make_app
from cliquescope.graph.errors import CliquescopeError


def main(arguments: Sequence[str] | None = None) -> None:
    atexit.register(gc.freeze)  # Collecting numba's objects at exit takes a fifth of a second.
    try:
        make_app()(arguments, result_action="return_value")
        sys.stdout.flush()
    except CliquescopeError as error:
        sys.exit(f"Error: {error}")
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
