"""A version as a zstd frame: whole (a keyframe), or a delta against one."""

import sys

from codekeeper.limits import KIB

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

DamagedFrame = zstd.ZstdError

# zstd refuses a shorter prefix.
MIN_BASE_BYTES = 8
# Past this size the default match finder no longer reaches across the whole base.
LONG_RANGE_BYTES = 256 * KIB


def pack(data: bytes, base: bytes | None = None) -> bytes:
    if base is None:
        return zstd.compress(data)
    options: dict[int, int] = {zstd.CompressionParameter.window_log: max(10, (len(base) + len(data)).bit_length())}
    if len(base) > LONG_RANGE_BYTES:
        options[zstd.CompressionParameter.enable_long_distance_matching] = 1
    return zstd.compress(data, options=options, zstd_dict=zstd.ZstdDict(base, is_raw=True).as_prefix)


def unpack(frame: bytes, base: bytes | None = None) -> bytes:
    if base is None:
        return zstd.decompress(frame)
    return zstd.decompress(frame, zstd_dict=zstd.ZstdDict(base, is_raw=True).as_prefix)
