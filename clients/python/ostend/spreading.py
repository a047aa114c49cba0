"""A long list of recordings, shared among several private servers.

Short calls are largely Python, so one server fills little more than a core with them.
"""

import contextlib
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized

from ostend import bulk
from ostend.bulk import Item, Result
from ostend.connection import Connection
from ostend.errors import InputError, OstendError
from ostend.local import LocalServer

ITEMS_A_SERVER = 150
"""Starting one takes about as long as answering half this many short calls."""
MAX_SERVERS = 4


def each(
    connection: Connection,
    services: Sequence[str],
    work: Callable[[Connection, Item], Result],
    items: Iterable[Item],
) -> Iterator[Result | InputError]:
    """As `bulk.each`, for `work` that stores nothing and needs only those `services`."""
    wanted = min(MAX_SERVERS, len(items) // ITEMS_A_SERVER) if isinstance(items, Sized) else 1
    under_way, lock = {connection: 0}, threading.Lock()

    def join(server: LocalServer) -> None:
        with contextlib.suppress(OstendError):  # The others then do its share.
            replica = channels.enter_context(contextlib.closing(connection.to(server)))
            with lock:
                under_way[replica] = 0

    def on_the_idlest(item: Item) -> Result:
        with lock:
            chosen = min(under_way, key=under_way.__getitem__)
            under_way[chosen] += 1
        try:
            return work(chosen, item)
        finally:
            with lock:
                under_way[chosen] -= 1

    with contextlib.ExitStack() as channels, contextlib.ExitStack() as servers:
        for server in connection.local.replicas(wanted - 1, services) if connection.local else ():
            (joining := threading.Thread(target=join, args=[server], daemon=True)).start()
            servers.callback(joining.join)
            servers.callback(server.close)
        yield from bulk.each(on_the_idlest, items)
