"""Put libcurl's errors into the crawler's words."""

from typing import NamedTuple

import pycurl

_LONGEST_DETAIL = 300

# pycurl has no names for these two.
_E_PROXY = 97
_E_SSL_CLIENTCERT = 98

_REASONS = {
    pycurl.E_COULDNT_RESOLVE_HOST: "dns",
    pycurl.E_COULDNT_RESOLVE_PROXY: "proxy",
    _E_PROXY: "proxy",
    pycurl.E_COULDNT_CONNECT: "connect",
    pycurl.E_OPERATION_TIMEDOUT: "timeout",
    pycurl.E_PARTIAL_FILE: "truncated",
    pycurl.E_GOT_NOTHING: "connection",
    pycurl.E_SEND_ERROR: "connection",
    pycurl.E_RECV_ERROR: "connection",
    pycurl.E_SSL_CONNECT_ERROR: "tls",
    pycurl.E_SSL_CERTPROBLEM: "tls",
    pycurl.E_SSL_CIPHER: "tls",
    pycurl.E_PEER_FAILED_VERIFICATION: "tls",
    pycurl.E_USE_SSL_FAILED: "tls",
    pycurl.E_SSL_CACERT_BADFILE: "tls",
    pycurl.E_SSL_SHUTDOWN_FAILED: "tls",
    pycurl.E_SSL_ISSUER_ERROR: "tls",
    pycurl.E_SSL_PINNEDPUBKEYNOTMATCH: "tls",
    pycurl.E_SSL_INVALIDCERTSTATUS: "tls",
    _E_SSL_CLIENTCERT: "tls",
}


class Fault(NamedTuple):
    """Why a request got no usable answer."""

    reason: str  # One word, which is stored with the URL.
    detail: str  # A sentence for the user.


def fault_of(code: int, message: str) -> Fault:
    """The fault that one of libcurl's results stands for."""
    detail = message[:_LONGEST_DETAIL] or "the answer was not HTTP"
    if code == pycurl.E_PEER_FAILED_VERIFICATION:
        detail += "; see --ca-file and --no-verify-tls"
    return Fault(_REASONS.get(code, "protocol"), detail)
