"""From an image file to the block that a message carries."""

from zlib import crc32

from iris_domain.errors import IrisInputError
from iris_domain.messages import ImageBlock
from iris_domain.values import digest_of
from iris_images.limits import MAX_INPUT_BYTES


def prepare_image(data: bytes) -> ImageBlock:
    """Make a PNG, JPEG, WebP or GIF upright, small enough for any provider, and free of its location.

    A file that is so already is kept byte for byte. Raises `IrisInputError` for one that can't be used.
    A large image takes a second or more, so call this off the event loop.
    """
    if not data:
        raise IrisInputError("The image is empty.")
    if len(data) > MAX_INPUT_BYTES:
        raise IrisInputError(f"The image has {len(data):,} bytes, and the limit is {MAX_INPUT_BYTES:,}.")
    # Imported only now, so that a run with no image never loads Pillow.
    from iris_images.conversion import convert
    from iris_images.decoding import decode

    data = without_damaged_extras(data)
    decoded = decode(data)
    media_type, (width, height) = decoded.media_type, decoded.pixels.size
    if not decoded.sendable:
        media_type, (width, height), data = convert(decoded)
    return ImageBlock(media_type=media_type, width=width, height=height, digest=digest_of(data), data=data)


_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_MAX_CHUNKS = 100_000


def without_damaged_extras(data: bytes) -> bytes:
    """Viewers skip a PNG's optional chunks that are damaged, so such files are about."""
    if not data.startswith(_SIGNATURE):
        return data
    kept, at = [_SIGNATURE], len(_SIGNATURE)
    # Each chunk is a length, a name, its content, and a checksum of those two.
    while len(kept) < _MAX_CHUNKS and (end := at + 12 + int.from_bytes(data[at : at + 4])) <= len(data):
        chunk, at = data[at:end], end
        is_damaged_extra = chunk[4:5].islower() and crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:])
        kept.append(b"" if is_damaged_extra else chunk)
    return b"".join([*kept, data[at:]])
