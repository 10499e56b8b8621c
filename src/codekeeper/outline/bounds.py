"""These bounds keep an outline's time and memory in proportion to its file."""

from codekeeper.limits import MIB

DEPTH = 32
PART_CHARS = 200
NAME_CHARS = 1_000
TOTAL_NAME_CHARS = 64 * MIB
# Looking for macros and parsing again would bring a larger C file near the deadline.
MACRO_BYTES = 4 * MIB
CACHE_BYTES = 64 * MIB
WORKER_BYTES = 3_072 * MIB
