"""What attachments hold: a picture at a size that fits, and a PDF's text."""

from codekeeper.media.decoder import Decoder, Picture

__all__ = ["Decoder", "Picture"]
