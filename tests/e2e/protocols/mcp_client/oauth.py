"""A server on the official SDK that is its own authorization server, with the SDK's routes.

The user always agrees. A refresh token is good for one use, which ends the old access token.
"""

import asyncio
import secrets
import socket
import sys
import time

import uvicorn
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import MCPServer
from mcp.shared.auth import OAuthClientInformationFull as Client
from mcp.shared.auth import OAuthToken
from starlette.requests import Request
from starlette.responses import PlainTextResponse

listener = socket.create_server(("127.0.0.1", 0))
origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
clients, codes, access_tokens, refresh_tokens, refreshes = {}, {}, {}, {}, []
# With a port as its argument it registers no client, and knows only this one.
if sys.argv[1:]:
    clients["ours"] = Client(
        client_id="ours",
        client_secret="the-clients-s3cret",
        redirect_uris=[f"http://localhost:{sys.argv[1]}/callback"],
        token_endpoint_auth_method="client_secret_basic",
        scope="read write",
    )


def issue(grant: AuthorizationCode | RefreshToken) -> OAuthToken:
    access, refresh = secrets.token_hex(16), secrets.token_hex(16)
    fields = {"client_id": grant.client_id, "scopes": grant.scopes, "resource": grant.resource}
    access_tokens[access] = AccessToken(token=access, **fields)
    refresh_tokens[refresh] = RefreshToken(token=refresh, **fields)
    return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


class Provider:
    async def get_client(self, client_id: str) -> Client | None:
        return clients.get(client_id)

    async def register_client(self, client: Client) -> None:
        clients[client.client_id] = client

    async def authorize(self, client: Client, params: AuthorizationParams) -> str:
        code = secrets.token_hex(16)
        fields = params.model_dump(exclude={"state"})
        codes[code] = AuthorizationCode(
            code=code, client_id=client.client_id, expires_at=time.time() + 600, **fields
        )
        return construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client: Client, code: str) -> AuthorizationCode | None:
        return codes.pop(code, None)

    async def exchange_authorization_code(
        self, client: Client, code: AuthorizationCode
    ) -> OAuthToken:
        return issue(code)

    async def load_refresh_token(self, client: Client, token: str) -> RefreshToken | None:
        return refresh_tokens.get(token)

    async def exchange_refresh_token(
        self, client: Client, token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        del refresh_tokens[token.token]
        refreshes.append(token)
        access_tokens.clear()
        # This leaves time for a second process to use the same token.
        await asyncio.sleep(0.5)
        return issue(token)

    async def load_access_token(self, token: str) -> AccessToken | None:
        return access_tokens.get(token)

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        access_tokens.pop(token.token, None)
        refresh_tokens.pop(token.token, None)


server = MCPServer(
    "guarded",
    log_level="ERROR",
    auth_server_provider=Provider(),
    auth=AuthSettings(
        issuer_url=origin,
        resource_server_url=f"{origin}/mcp",
        validate_token_resource=True,
        required_scopes=["read"],
        client_registration_options=ClientRegistrationOptions(enabled=not sys.argv[1:]),
        revocation_options=RevocationOptions(enabled=True),
    ),
)


@server.tool()
def whoami() -> str:
    token = get_access_token()
    return f"{token.token} may {' and '.join(token.scopes)}, after {len(refreshes)} refreshes"


@server.tool()
def expire(for_good: bool = False) -> str:
    access_tokens.clear()
    if for_good:
        refresh_tokens.clear()
    return "expired"


@server.tool()
def demand(scope: str) -> str:
    server.settings.auth.required_scopes.append(scope)
    return "demanded"


@server.custom_route("/tokens", methods=["GET"])
async def count_tokens(request: Request) -> PlainTextResponse:
    return PlainTextResponse(str(len(access_tokens) + len(refresh_tokens)))


print(origin, flush=True)
uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run([listener])
