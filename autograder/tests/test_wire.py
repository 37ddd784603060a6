import contextlib
import io
import pickle
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from mlgrade import wire

KEYS = st.none() | st.booleans() | st.integers() | st.text() | st.binary()
VALUES = st.recursive(
    KEYS | st.floats(allow_nan=False) | st.complex_numbers(allow_nan=False) | st.sets(KEYS),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(KEYS, inner),
    max_leaves=10,
)
DTYPES = arrays.boolean_dtypes() | arrays.integer_dtypes() | arrays.floating_dtypes() | arrays.complex_number_dtypes()
ARRAYS = arrays.arrays(DTYPES, arrays.array_shapes(min_dims=0, min_side=0))


def dumped(value):
    wire.dump(value, buffer := io.BytesIO())
    return buffer.getvalue()


def loaded(message, **limits):
    return wire.load(io.BytesIO(message), **limits)


@given(VALUES)
def test_values_come_back_equal(value):
    copy = loaded(dumped(value))
    assert copy == value and type(copy) is type(value)


@given(ARRAYS)
def test_arrays_come_back_equal_and_writable(array):
    copy = loaded(dumped([array.T]))[0]
    np.testing.assert_array_equal(copy, array.T, strict=True)
    assert copy.flags.writeable


@given(st.tuples(VALUES, ARRAYS), st.data())
def test_damaged_message_raises_only_our_errors(value, data):
    message = bytearray(dumped(value))
    message[data.draw(st.integers(0, len(message) - 1))] = data.draw(st.sampled_from(b'[]",-9O\0\xff'))
    with contextlib.suppress(wire.WireError, EOFError):
        loaded(bytes(message), max_bytes=2**20)
    with pytest.raises(EOFError):
        loaded(dumped(value)[:-1])


@pytest.mark.parametrize(
    "header",
    [
        b'["array","O",1]',
        b'["array","<f8",1000000,1000000]',
        b'["array","<f8",-1]',
        b'["bytes",-1]',
        b'["set",["list"]]',
        b'["#",1]',
        b'{"a":1}',
        b"[" * 100_000,
        pickle.dumps(print),
    ],
    ids=lambda header: repr(header[:20]),
)
def test_malformed_header_is_refused(header):
    with pytest.raises(wire.WireError):
        loaded(struct.pack("<Q", len(header)) + header + bytes(8), max_bytes=2**20)


def test_nothing_is_written_for_a_value_that_cannot_be_sent():
    with pytest.raises(wire.WireError, match="not plain data"):
        wire.dump([np.zeros(3), object()], buffer := io.BytesIO())
    assert buffer.getvalue() == b""
