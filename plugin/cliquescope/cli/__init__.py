"""The command line. Results go to standard output, and everything else to standard error.

    main(["query", "films.db", "MATCH (f:Film) RETURN f.title", "--format", "csv"])

That finds `commands.query` through `listing`, opens the database through `location`, and prints
the rows through `output`. A command's signature gives its flags, and its docstring is its help.
"""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence

from cliquescope.cli.listing import make_app
from cliquescope.core.errors import CliquescopeError, CliquescopeWarning, spell_controls


def _show_note(message: Warning | str, *_: object) -> None:
    print(f"Note: {message}", file=sys.stderr)


def _discard_output() -> None:
    """Keep Python from trying again at exit to write what could not be written."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and turn an error that the user can put right into a message."""
    arguments = sys.argv[1:] if arguments is None else arguments
    atexit.register(gc.freeze)  # Collecting numba's objects at exit takes a fifth of a second.
    # Between matrix products, OpenBLAS's idle threads would spin on the cores that ours need.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", CliquescopeWarning)
            warnings.showwarning = _show_note  # type: ignore[assignment]
            app = make_app(runs_a_command=bool(arguments) and not arguments[0].startswith("-"))
            app(arguments, result_action="return_value")
        sys.stdout.flush()
    except CliquescopeError as error:
        sys.exit(f"Error: {error}")
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        _discard_output()
    except OSError as error:
        if error.filename is None:
            _discard_output()
        action = f"use {error.filename}" if error.filename else "write the output"
        sys.exit(spell_controls(f"Error: Cannot {action}: {error.strerror or error}"))
