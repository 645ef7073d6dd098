"""Packs rows of bytes that change little from one to the next, as readings do, into about a fifth of their size."""

import pickle
import zlib
from array import array
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate


class Rows:
    """Those that are not packed yet. Rows of one length are taken to be of one kind."""

    __slots__ = ("_data", "_lengths")

    def __init__(self) -> None:
        self._data, self._lengths = bytearray(), array("I")

    def __len__(self) -> int:
        return len(self._lengths)

    def __iter__(self) -> Iterator[bytes]:
        data = bytes(self._data)
        return (data[end - length : end] for length, end in zip(self._lengths, accumulate(self._lengths), strict=True))

    @property
    def size(self) -> int:
        return len(self._data)

    def add(self, row: bytes) -> None:
        self._data += row
        self._lengths.append(len(row))

    def packed(self) -> bytes:
        """Each row keeps only the bits that changed, and is stored down a column, so what stands still is zeros."""
        counts = Counter(self._lengths)
        tables = {length: bytearray(length * count) for length, count in counts.items()}
        last, places = dict.fromkeys(counts, 0), dict.fromkeys(counts, 0)
        for row in self:
            length, bits = len(row), int.from_bytes(row)
            tables[length][places[length] :: counts[length]] = (bits ^ last[length]).to_bytes(length)
            last[length], places[length] = bits, places[length] + 1
        packer = zlib.compressobj(wbits=-12, memLevel=4)  # small tables are quicker to clear
        return packer.compress(pickle.dumps((self._lengths.tolist(), *map(bytes, tables.values())))) + packer.flush()


def unpacked(data: bytes) -> Iterator[bytes]:
    lengths, *columns = pickle.loads(zlib.decompress(data, -12))
    counts = Counter(lengths)
    tables = dict(zip(counts, columns, strict=True))
    last, places = dict.fromkeys(counts, 0), dict.fromkeys(counts, 0)
    for length in lengths:
        last[length] ^= int.from_bytes(tables[length][places[length] :: counts[length]])
        places[length] += 1
        yield last[length].to_bytes(length)
