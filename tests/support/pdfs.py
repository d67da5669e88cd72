"""The smallest PDFs that a reader accepts."""

import zlib

from tests.support.site import Reply

# No password gives these hashes, so the empty one is refused too.
_LOCK = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'11' * 32}> /U <{'22' * 32}> >> /ID [<{'33' * 16}> <33>]"


def pdf(*texts, title=None, locked=False, padding=0):
    """A page for each text. Bytes in place of a text are that page's deflated content stream."""
    kids = " ".join(f"{5 + 2 * number} 0 R" for number in range(len(texts)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(texts)} /MediaBox [0 0 612 792] >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        f"<< /Title <FEFF{title.encode('utf-16-be').hex()}> >>" if title else "<< >>",
    ]
    for text in texts:
        stream = (text if isinstance(text, bytes) else _drawn(text)).decode("latin-1")
        objects += [
            f"<< /Type /Page /Parent 2 0 R /Resources << /Font << /F 3 0 R >> >> /Contents {len(objects) + 2} 0 R >>",
            f"<< /Length {len(stream)} /Filter /FlateDecode >>\nstream\n{stream}\nendstream",
        ]
    body, table = f"%PDF-1.4\n%{'.' * padding}\n", "0000000000 65535 f \n"
    for number, each in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{each}\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R /Info 4 0 R {_LOCK * locked} >>"
    return f"{body}xref\n0 {size}\n{table}{trailer}\nstartxref\n{len(body)}\n%%EOF\n".encode("latin-1")


def served(body, media_type="application/pdf", **headers):
    return Reply(body, headers={"Content-Type": media_type, **{k.replace("_", "-"): v for k, v in headers.items()}})


def _drawn(text):
    lines = " ".join(f"({line}) '" for line in text.splitlines())
    return zlib.compress(f"BT /F 10 Tf 12 TL 50 760 Td {lines} ET".encode())
