"""Pictures and PDFs, made on the spot."""

import random
import struct
import zlib
from io import BytesIO

from PIL import Image


def encoded(image, kind="PNG", **options):
    image.save(stream := BytesIO(), kind, **options)
    return stream.getvalue()


def picture(colour="red", size=(40, 30), kind="PNG", **options):
    return encoded(Image.new("RGB", size, colour), kind, **options)


def noise(size, kind="PNG"):
    """It does not compress."""
    return encoded(Image.frombytes("RGB", size, random.Random(0).randbytes(size[0] * size[1] * 3)), kind)


def png_claiming(width, height):
    data = picture()
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:]


def pdf(*pages, trailer="", fields=()):
    """All ASCII. Each page is its lines of text. `fields` are the widgets of a form, on every page."""
    widgets = " ".join(f"{4 + 2 * len(pages) + index} 0 R" for index in range(len(fields)))
    form = f"/AcroForm<</Fields[{widgets}]>>" if fields else ""
    annotations = f"/Annots[{widgets}]" if fields else ""
    kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{form}>>",
        f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}/MediaBox[0 0 600 800]/Resources<</Font<</F 3 0 R>>>>>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
    ]
    for page in pages:
        drawn = "BT /F 12 Tf 20 TL 50 750 Td " + " ".join(f"({line}) '" for line in page.split("\n")) + " ET"
        objects.append(f"<</Type/Page/Parent 2 0 R/Contents {len(objects) + 2} 0 R{annotations}>>")
        objects.append(f"<</Length {len(drawn)}>>\nstream\n{drawn}\nendstream")
    objects += fields
    text, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    return f"{text}{table}trailer\n<</Size {len(objects) + 1}/Root 1 0 R{trailer}>>\nstartxref\n{len(text)}\n%%EOF\n".encode()


def locked_pdf():
    keys = f"/O<{'ab' * 32}>/U<{'cd' * 32}>"
    return pdf("secret", trailer=f"/ID[<{'01' * 16}><{'01' * 16}>]/Encrypt<</Filter/Standard/V 1/R 2/P -4{keys}>>")
