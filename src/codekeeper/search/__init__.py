"""One scanner over a content-addressed corpus, for saved files and repositories alike."""

from codekeeper.search.corpus import Corpus, Loader
from codekeeper.search.scan import Scan
from codekeeper.search.selection import Selection

__all__ = ["Corpus", "Loader", "Scan", "Selection"]
