"""Has a vendored urllib3, and so `requests`, send through the host as `http.client` does."""

from types import ModuleType
from typing import Any

from harness_sdk._connection import connect


def route_pools_through_host(pools: ModuleType) -> None:
    """`pools` is the module `urllib3.connectionpool`."""
    base: Any = pools.HTTPConnection

    class Connection(base):  # type: ignore[misc]
        def __init__(self, host: str, port: int | None = None, **_options: Any) -> None:
            """Options for sockets and TLS are ignored: the host always checks the certificate."""
            super().__init__(host, port)
            self.is_verified = True

        def connect(self) -> None:
            connect(self)

    class SecureConnection(Connection):
        default_port = 443

    pools.HTTPConnectionPool.ConnectionCls = Connection
    pools.HTTPSConnectionPool.ConnectionCls = SecureConnection
