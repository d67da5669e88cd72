"""What walls say. Phrases know only some languages, so they are the last resort, for a page with none to compare."""

import re


def _any_of(*phrases: str) -> re.Pattern[str]:
    return re.compile("|".join(phrases), re.IGNORECASE)


_PLACE_IN = r"\b(?:are|re|now|place|position|number) (?:\w+ ){0,2}in"  # "You are number 12 in".

# These show a bot check or a queue on any short page.
PROOF = _any_of(
    r"(?:verify|confirm|prove) (?:that )?you(?: are|.re) (?:a )?human",
    r"are you (?:a human|a robot)",
    r"not a robot",
    rf"{_PLACE_IN} (?:the|a|our) queue",
    r"you(?: are|.re) (?:now )?in line",
    # German
    r"ein mensch sind",
    r"kein roboter",
    r"in der warteschlange",
    # French
    r"pas un robot",
    r"dans la file d.attente",
    # Spanish
    r"no (?:eres|es) un robot",
    # Italian
    r"non sei un robot",
    r"sei in coda",
    # Dutch
    r"geen robot",
    r"in de wachtrij",
    # Portuguese
    r"não é um robô",
    # Polish
    r"jesteś w kolejce",
    # Russian
    r"вы не робот",
)

# These show a waiting room or a consent page, but only together with an interstitial's markup.
INTERSTITIAL = _any_of(
    r"waiting room",
    rf"{_PLACE_IN} (?:the |a |our )?(?:line|queue)",
    r"before you continue",
    r"\bconsent\b",
    r"(?:use|uses|accept|allow|of) (?:all )?cookies",
    r"accept all",
    r"your privacy",
    r"(?:verify|confirm) (?:that )?you",
    r"are you over",
    # German
    r"warteschlange",
    r"warteraum",
    r"zustimm",
    r"einwillig",
    r"alle akzeptieren",
    # French
    r"(?:file|salle) d.attente",
    r"tout accepter",
    # Spanish
    r"sala de espera",
    r"aceptar tod",
    # Italian
    r"accetta tutt",
    r"prima di continuare",
    # Dutch
    r"alles accepteren",
    # Portuguese
    r"aceitar tod",
    # Polish
    r"akceptuj wszyst",
)
