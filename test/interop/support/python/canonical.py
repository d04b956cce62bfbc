"""Arrow tables as JSON that loses nothing, and is the same whichever engine read them."""

import uuid

import pyarrow as pa
from pyarrow import types


def integer(value):
    """A number where JavaScript holds it exactly, and otherwise its digits."""
    return value if value is None or abs(value) < 2**53 else str(value)


def rows(table):
    columns = [[value for chunk in column.chunks for value in values(chunk)] for column in table.columns]
    return [dict(zip(table.column_names, row)) for row in zip(*columns)]


def values(array):
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "arrow.uuid":
            return each(array.storage, lambda value: str(uuid.UUID(bytes=value)))
        return values(array.storage)
    if types.is_dictionary(kind):
        return values(array.dictionary_decode())
    if types.is_floating(kind):
        bits = array.view(pa.uint32() if kind.bit_width == 32 else pa.uint64()).to_pylist()
        return where_valid(array, (f"{v}#{b or 0:0{kind.bit_width // 4}x}" for v, b in zip(array.to_pylist(), bits)))
    if types.is_temporal(kind):
        return each(array.view(pa.int32() if kind.bit_width == 32 else pa.int64()), integer)
    if types.is_integer(kind):
        return each(array, integer)
    if types.is_decimal(kind):
        return each(array, lambda value: format(value, "f"))
    if types.is_struct(kind):
        names = [field.name for field in kind]
        fields = [values(field) for field in array.flatten()]
        return where_valid(array, (dict(zip(names, row)) for row in zip(*fields)))
    if types.is_map(kind):
        entries = array.values
        return lists(array, list(zip(values(entries.field(0)), values(entries.field(1)))))
    if types.is_list(kind) or types.is_large_list(kind):
        return lists(array, values(array.values))
    if types.is_string(kind):
        return each(array.view(pa.binary()), text)
    return each(array, lambda value: value.hex() if isinstance(value, bytes) else value)


def text(data):
    """ClickHouse has one type for text and for bytes."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.hex()


def each(array, convert):
    return [None if value is None else convert(value) for value in array.to_pylist()]


def where_valid(array, converted):
    return [value if valid else None for value, valid in zip(converted, array.is_valid().to_pylist())]


def lists(array, elements):
    offsets = array.offsets.to_pylist()
    return where_valid(array, (elements[start:end] for start, end in zip(offsets, offsets[1:])))
