"""Sizes beyond which a file is taken to be broken. All are far above real use."""

FIELD_CHARACTERS = 10_000_000
LINE_CHARACTERS = 50_000_000
COLUMNS = 20_000
NESTING = 32
CLASSES = 10_000
IMAGE_PIXELS = 150_000_000
# An encoding is told from this many bytes at the start of a file.
ENCODING_BYTES = 64 * 2**20

# A compressed file may always grow to this many bytes, and beyond it by this factor.
DECOMPRESSED_BYTES = 256 * 2**20
COMPRESSION_RATIO = 200


def decompressed_bytes(compressed_bytes: int) -> int:
    return max(DECOMPRESSED_BYTES, COMPRESSION_RATIO * compressed_bytes)
