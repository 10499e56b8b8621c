"""This package reads what attachments hold: a picture at a size that fits, and a PDF's text."""

from codekeeper.media.decoder import PDF_TEXT_VERSION, Decoder, Picture

__all__ = ["PDF_TEXT_VERSION", "Decoder", "Picture"]
