"""One scanner over a content-addressed corpus, for saved files and repositories alike."""

from codekeeper.search.corpus import Corpus, Loader
from codekeeper.search.selection import Scan, Selection

__all__ = ["Corpus", "Loader", "Scan", "Selection"]
