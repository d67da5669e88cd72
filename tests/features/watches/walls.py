"""Walls, and the pages that they hide."""

from tests.support.site import Reply, words

CHALLENGE = "<title>Shop</title><form id=challenge-form></form><p>Einen Augenblick<script>solve()</script>"
BY_HEADER = Reply(status=202, headers={"x-amzn-waf-action": "challenge"})
SIGN_IN = "<title>Kirjaudu</title><h1>Kirjaudu</h1><form method=post action=/login><input name=u><input type=password>"
WAITING_ROOM = "<title>Waiting room</title><meta http-equiv=refresh content=20><h1>You are now in line.</h1>"
CONSENT = "<title>Shop</title><h1>Before you continue</h1><form method=post><button>Accept all</button></form>"
MARKED = {"challenge": CHALLENGE, "header": BY_HEADER, "sign_in": SIGN_IN, "queue": WAITING_ROOM, "consent": CONSENT}


def unmarked(hit):
    """In Finnish, and never twice the same."""
    return f"<h1>Hetkinen</h1><p>Palvelussamme on juuri nyt ruuhkaa, joten odota vuoroasi. Tunnus {hit.at}"


def article(name, edition=0):
    return f"<title>{name}</title><h1>{name}</h1><p>{words((name, edition), 40)}<p><a href=/{name}/more>more</a>"
