"""Post a webhook call, signed as the Standard Webhooks specification says."""

import base64
import hmac
from contextlib import suppress
from socket import SOCK_STREAM, getaddrinfo, socket
from typing import Any

import requests
from requests.adapters import HTTPAdapter

from crawler import __version__
from crawler.core.options import AGENT_TOKEN
from crawler.rules.addresses import is_public

_TIMEOUT = 10


class _PrivateError(Exception):
    pass


class _PublicOnly(HTTPAdapter):
    """Checks before connecting, so that a fault tells nothing of a private port, and after, as DNS may change."""

    def get_connection_with_tls_context(self, *arguments: Any, **options: Any) -> Any:
        pool: Any = super().get_connection_with_tls_context(*arguments, **options)

        class Checked(pool.ConnectionCls):  # type: ignore[misc]
            def _new_conn(self) -> socket:
                with suppress(OSError, UnicodeError):  # Connecting reports a name that is unknown.
                    for *_, found in getaddrinfo(self.host.strip("[]"), None, type=SOCK_STREAM):
                        if not is_public(str(found[0])):
                            raise _PrivateError(f"{found[0]} is not a public address")
                connected: socket = super()._new_conn()
                if not is_public(address := connected.getpeername()[0]):
                    connected.close()
                    raise _PrivateError(f"{address} is not a public address")
                return connected

        pool.ConnectionCls = Checked
        return pool


def signature(secret: str, call_id: str, timestamp: int, body: bytes) -> str:
    key = secret.encode()
    if secret.startswith("whsec_"):
        with suppress(ValueError):
            key = base64.b64decode(secret.removeprefix("whsec_") + "==")
    return "v1," + base64.b64encode(hmac.digest(key, f"{call_id}.{timestamp}.".encode() + body, "sha256")).decode()


def post(url: str, secret: str, call_id: str, timestamp: int, body: bytes, *, may_be_private: bool) -> str | None:
    """Gives the fault, if it was not accepted. That never quotes the URL, which may hold a secret."""
    headers = {
        "Content-Type": "application/json",
        "User-Agent": f"{AGENT_TOKEN}/{__version__}",
        "Webhook-Id": call_id,
        "Webhook-Timestamp": str(timestamp),
        "Webhook-Signature": signature(secret, call_id, timestamp, body),
    }
    with requests.Session() as session:
        if not may_be_private:
            session.trust_env = False  # Through a proxy, the address could not be checked.
            for scheme in ("http://", "https://"):
                session.mount(scheme, _PublicOnly())
        try:
            with session.post(
                url, body, headers=headers, timeout=_TIMEOUT, allow_redirects=False, stream=True
            ) as reply:
                return None if 200 <= reply.status_code < 300 else f"it answered HTTP {reply.status_code}"
        except _PrivateError as error:
            return str(error)
        except requests.Timeout:
            return f"it did not answer within {_TIMEOUT} s"
        except requests.exceptions.SSLError:
            return "its certificate was not accepted"
        except requests.ConnectionError:
            return "it could not be reached"
        except (requests.RequestException, ValueError):
            return "its URL or its answer is not valid"
