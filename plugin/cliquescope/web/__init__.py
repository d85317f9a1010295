"""The review page: a thin view over `features.review`, served on this machine only.

`app` puts it together behind a `guard`. The `views` show a worklist, `forms` change it, and `jobs`
runs what takes long. The script in `static` adds keys, and spares reloading the page.
"""

import logging
import socket
import sys
import threading
import webbrowser

from waitress.server import create_server

from cliquescope.core.errors import StoreError
from cliquescope.features.loading import FilePath
from cliquescope.features.review.desk import Desk
from cliquescope.features.session import Session
from cliquescope.web.app import make_app
from cliquescope.web.state import Review

LOOPBACK = "127.0.0.1"
_MOST_REQUEST_BYTES = 1 << 20
_SWITCH_SECONDS = 0.0005
"""While a job runs, a request waits this long each time that it needs the interpreter back."""


def serve(
    session: Session,
    port: int,
    read_only: bool,
    rules: FilePath | None,
    by: str | None,
    browser: bool,
) -> None:
    """Serve the page until Ctrl-C. If there is no audit to show, one is started."""
    review = Review(Desk(session, rules, by, read_only))
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise StoreError(
            f"Cannot use the port {port}: {error.strerror}", "choose another."
        ) from None
    with listener:
        if review.desk.worklist() is None:
            review.start_audit()
        else:
            threading.Thread(target=review.desk.read_ahead, daemon=True).start()
        sys.setswitchinterval(_SWITCH_SECONDS)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        server = create_server(
            make_app(review),
            sockets=[listener],
            max_request_body_size=_MOST_REQUEST_BYTES,
            outbuf_overflow=sys.maxsize,  # Or a large download would pass through a file.
        )
        home = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
        print(f"{home}?token={review.token}", flush=True)
        print("The review page is at this address until you press Ctrl-C.", file=sys.stderr)
        if browser:
            # Other users can read a browser's command line, so that gets a ticket for one visit.
            opening = f"{home}?ticket={review.ticket}"
            threading.Thread(target=webbrowser.open, args=[opening], daemon=True).start()
        server.run()
        review.jobs.finish_changes()
        review.drawing.shutdown(cancel_futures=True)
