"""This module is the process that decodes pictures and PDFs. Only it imports Pillow and PDFium."""

import warnings
from bisect import bisect_right
from contextlib import closing
from io import BytesIO

import pypdfium2
from PIL import ExifTags, Image, ImageOps

from codekeeper import limits, processes
from codekeeper.media import pdf_text
from codekeeper.text.markup.pages import PAGE_BREAK

# Pillow has more, and hands one of them to Ghostscript.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "AVIF", "BMP", "TIFF", "ICO")
_TAKEN_BY_MODELS = ("PNG", "JPEG", "GIF", "WEBP")
_JPEG_QUALITY = 80
_SIDE_STEP = 8
# These are EXIF's orientations, which say how the camera was held.
_UPRIGHT = 1
_SIDEWAYS = range(5, 9)
# A page that takes more as a PNG is a scan or a photograph.
_PAGE_PNG_BYTES = 512 * limits.KIB


class Unreadable(Exception):
    """An attachment cannot be read, for the reason that is this exception's argument."""


def serve() -> None:
    """Answer the parent's jobs until it goes away. This is the worker's main function."""
    Image.MAX_IMAGE_PIXELS = limits.PICTURE_PIXELS
    # A library's warning could quote the file.
    warnings.simplefilter("ignore")
    warnings.simplefilter("error", Image.DecompressionBombWarning)
    processes.serve(_reply, limits.DECODER_BYTES)


def _reply(job: bytes, data: bytes) -> list[bytes]:
    """Do one job: `pdf`, `page` and its number, or the most bytes that a picture may take.

    The first part of the reply is the reason for a failure, or empty.
    """
    try:
        if job == b"pdf":
            return [b"", _pdf_text(data)]
        if job.startswith(b"page "):
            return [b"", *_pdf_page(data, int(job.removeprefix(b"page ")))]
        return [b"", *_picture(data, int(job))]
    except Unreadable as error:
        return [str(error).encode()]
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        return [b"too_many_pixels"]
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        return [b"encrypted" if is_locked else b"damaged"]
    except Exception:  # noqa: BLE001 - Pillow raises errors of a dozen kinds for damaged files
        return [b"damaged"]


def _pdf_text(data: bytes) -> bytes:
    pages = []
    size = 0
    with closing(pypdfium2.PdfDocument(data)) as document:
        if len(document) > limits.PDF_PAGES:
            raise Unreadable("too_many_pages")
        document.init_forms()
        for page in document:
            with closing(page):
                pages.append(pdf_text.page_text(page))
            size += len(pages[-1].encode())
            if size > limits.FILE_BYTES:
                raise Unreadable("too_much_text")
    return pdf_text.with_hyphens_settled(PAGE_BREAK.join(pages)).encode() + b"\n"


def _pdf_page(data: bytes, number: int) -> list[bytes]:
    """Draw a page with its filled fields, and reply as for a picture."""
    with closing(pypdfium2.PdfDocument(data)) as document:
        document.init_forms()
        with closing(document[number - 1]) as page:
            image = page.render(scale=limits.PICTURE_SIDE / max(page.get_size())).to_pil()
    kind = "PNG"
    encoded = _encoded(image, kind)
    if len(encoded) > _PAGE_PNG_BYTES:
        kind = "JPEG"
        encoded = _encoded(image.convert("RGB"), kind)
    return _picture_reply(encoded, kind, image.size, image.size)


def _picture(data: bytes, max_bytes: int) -> list[bytes]:
    """Reply with a picture as it is if a model takes that, and otherwise scaled and encoded anew."""
    with Image.open(BytesIO(data), formats=_FORMATS) as image:
        kind = image.format or ""
        orientation = image.getexif().get(ExifTags.Base.Orientation, _UPRIGHT)
        original = image.size
        if orientation in _SIDEWAYS:
            original = (image.height, image.width)
        is_plain = kind in _TAKEN_BY_MODELS and orientation == _UPRIGHT and not getattr(image, "is_animated", False)
        if is_plain and len(data) <= max_bytes and max(original) <= limits.PICTURE_SIDE:
            image.load()  # A model's API would refuse the whole request for one damaged picture.
            size = original
        else:
            data, kind, size = _scaled(image, max_bytes)
    return _picture_reply(data, kind, size, original)


def _picture_reply(data: bytes, kind: str, size: tuple[int, int], original: tuple[int, int]) -> list[bytes]:
    """Return a picture's bytes, their media type, and its width and height as shown and as stored."""
    sides = [b"%d" % side for side in (*size, *original)]
    return [data, f"image/{kind.lower()}".encode(), *sides]


def _scaled(image: Image.Image, max_bytes: int) -> tuple[bytes, str, tuple[int, int]]:
    """Encode a picture as a PNG if that fits, which keeps a screenshot's text sharp, or else as the largest JPEG."""
    side = limits.PICTURE_SIDE
    is_photo = image.format in ("JPEG", "MPO")
    image.draft("RGB", (side, side))
    image = _in_colour(image)
    image.thumbnail((side, side))
    ImageOps.exif_transpose(image, in_place=True)
    image.info.clear()
    if not is_photo:
        data = _encoded(image, "PNG")
        if len(data) <= max_bytes:
            return data, "PNG", image.size

    flat = Image.new("RGB", image.size, "white")
    flat.paste(image, mask=image if image.mode == "RGBA" else None)
    data = _encoded(flat, "JPEG")
    if len(data) > max_bytes:
        sides = range(_SIDE_STEP, max(flat.size), _SIDE_STEP)
        fitting = bisect_right(sides, max_bytes, lo=1, key=lambda side: len(_encoded(_within(flat, side), "JPEG")))
        flat = _within(flat, sides[fitting - 1])
        data = _encoded(flat, "JPEG")
    return data, "JPEG", flat.size


def _within(image: Image.Image, side: int) -> Image.Image:
    smaller = image.copy()
    smaller.thumbnail((side, side))
    return smaller


def _in_colour(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):
        # Converting alone would turn every value over 255 white.
        image = image.convert("I").point(lambda value: value / 256)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    if image.mode == mode:
        return image
    return image.convert(mode)


def _encoded(image: Image.Image, kind: str) -> bytes:
    stream = BytesIO()
    image.save(stream, kind, quality=_JPEG_QUALITY)
    return stream.getvalue()
