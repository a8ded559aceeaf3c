"""`dialin serve`: the studies of a store over HTTP, with a dashboard."""

import os
import sys
from typing import Annotated

from dialin.cli.output import option
from dialin.cli.study import DEFAULT_STORE, StoreOption


def serve(
    *,
    store: StoreOption = DEFAULT_STORE,
    host: Annotated[str, option("--host", "ADDRESS", "Where to listen.")] = "127.0.0.1",
    port: Annotated[int, option("--port", "N", "0 picks a free one.", min=0, max=65_535)] = 8150,
    prefix: Annotated[str, option("--prefix", "PATH", "Its path behind a proxy.")] = "",
    max_studies: Annotated[
        int, option("--max-studies", "N", "Create no more than these.", min=0)
    ] = 1_000,
    max_tickets: Annotated[
        int, option("--max-tickets", "N", "The most in a study.", min=1)
    ] = 10_000_000,
) -> None:
    """Serve ask and tell over HTTP, with a dashboard at / and a description at /openapi.json.

    To listen beyond this machine, set DIALIN_TOKEN to a secret that clients must send.
    """
    from dialin.errors import require_extra

    for module in ("fastapi", "prometheus_client", "uvicorn"):
        require_extra(module, "server")
    from dialin.server import create_app, listen, run

    token = os.environ.get("DIALIN_TOKEN") or None
    with listen(host, port, protected=token is not None) as listener:
        limits = {"max_studies": max_studies, "max_tickets": max_tickets}
        app = create_app(store, token=token, prefix=prefix, **limits)
        address, port = listener.getsockname()[:2]
        address = f"[{address}]" if ":" in address else address
        print(f"Serving on http://{address}:{port}/ until Ctrl-C.", file=sys.stderr, flush=True)
        run(app, listener)
