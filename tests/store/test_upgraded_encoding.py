"""A format 1 stay model knew its categories' values only by their digests."""

import hashlib

import polars as pl

from decursus.encoding.encoding import Encoding
from decursus.store.format_1.encoding import upgraded_encoding


def test_codes_are_respelt_as_they_were():
    values = ["01"] * 50 + ["02"] * 50 + ["1", "leprosy"]
    digests = [hashlib.blake2b(value.encode(), digest_size=4).hexdigest() for value in set(values)]
    old = Encoding.fit(pl.DataFrame({"ward": values})).state() | {"seen": {"ward": digests}}
    upgraded = upgraded_encoding({"model": {"encoding": old}})["model"]["encoding"]
    respelt = Encoding.restore(upgraded).respelt(pl.DataFrame({"ward": ["1", "2", "01"]}))
    assert respelt["ward"].to_list() == ["1", "02", "01"]
    assert not any(digest in str(upgraded) for digest in digests)
