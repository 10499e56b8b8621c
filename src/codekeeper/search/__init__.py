"""This package holds the indexes behind every search. All of them are caches, made from the store and the mirrors.

`documents` says what can be searched, and `follower` keeps a user's documents current. `text_index` serves the searches
for exact text, `ranked_index` those that rank, and `pages` the links. `open_indexes` holds them all for a process.
"""

from codekeeper.search.corpus import Corpus, Loader
from codekeeper.search.selection import LineScan, TextSelection

__all__ = ["Corpus", "LineScan", "Loader", "TextSelection"]
