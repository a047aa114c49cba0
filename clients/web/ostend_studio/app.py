"""The web server: a few static files, and one WebSocket through which everything else goes."""

import asyncio
import secrets
import signal
import threading
import webbrowser
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler

from ostend import AsyncClient
from ostend_studio.visit import Visit

_STATIC = Path(__file__).with_name("static")
_OWN_NAMES = ("127.0.0.1", "localhost", "::1")
_MAX_MESSAGE_BYTES = 350 << 20
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; media-src data: blob:; "
    "frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


@dataclass(frozen=True)
class Settings:
    server: str | None
    lexicon: str
    encoder: str
    key: str
    """Other users of this machine can reach loopback too, but they do not have the link."""


async def serve(settings: Settings, host: str, port: int, browser: bool) -> None:
    """Until SIGTERM or SIGINT."""
    async with AsyncClient(settings.server) as client:

        async def index(request: web.Request) -> web.StreamResponse:
            return web.FileResponse(_STATIC / "index.html")

        async def socket(request: web.Request) -> web.StreamResponse:
            page = web.WebSocketResponse(max_msg_size=_MAX_MESSAGE_BYTES, compress=False)
            if not secrets.compare_digest(quote(request.query.get("key", "")), quote(settings.key)):
                raise web.HTTPForbidden(text="Open the link that `ostend studio` printed.")
            await page.prepare(request)
            await Visit(page, client, settings.lexicon, settings.encoder).run()
            return page

        app = web.Application(middlewares=[_own_pages_only])
        app.add_routes([web.get("/", index), web.get("/socket", socket), web.static("/", _STATIC)])
        runner, stopping = (
            web.AppRunner(app, access_log=None, shutdown_timeout=0.2),
            asyncio.Event(),
        )
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
        await runner.setup()
        try:
            await web.TCPSite(runner, host, port).start()
            name = "[::1]" if host == "::1" else "127.0.0.1"
            link = f"http://{name}:{runner.addresses[0][1]}/#{quote(settings.key, safe='')}"
            print(f"The studio is at {link}\nCtrl-C ends it.", flush=True)
            if browser:
                threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
            await stopping.wait()
        finally:
            await runner.cleanup()


@web.middleware
async def _own_pages_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Another site could otherwise call it, by its address or under a name that it controls."""
    own = f"{request.scheme}://{request.host}"
    if request.url.host not in _OWN_NAMES or request.headers.get("Origin", own) != own:
        raise web.HTTPForbidden(text="The studio answers only its own page, at 127.0.0.1.")
    response = await handler(request)
    if not response.prepared:
        response.headers.update(_HEADERS)
    return response
