"""pandas' kinds of value, with their labels and column types."""

import importlib
from typing import Any

import numpy as np

from mlgrade.values.arrays import objects
from mlgrade.values.kind import Kind, Parts


def _pandas() -> Any:
    return importlib.import_module("pandas")


def _column_parts(values: Any) -> Parts:
    """For a Series, an Index or an extension array."""
    pandas, dtype = _pandas(), values.dtype
    if isinstance(dtype, np.dtype):
        return ["numpy", np.asarray(values)]
    if isinstance(dtype, pandas.CategoricalDtype):
        return ["category", pandas.Categorical(values).codes, dtype.categories, dtype.ordered]
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return ["zoned", pandas.DatetimeIndex(values).tz_convert(None).to_numpy(), str(dtype.tz)]
    if isinstance(dtype, pandas.PeriodDtype):
        return ["other", [str(period) for period in values], str(dtype)]
    return ["other", np.asarray(values.to_numpy(dtype=object, na_value=None)).tolist(), str(dtype)]


def _column(parts: Parts) -> Any:
    pandas = _pandas()
    match parts:
        case ["category", codes, categories, ordered]:
            return pandas.Categorical.from_codes(codes, categories, ordered)
        case ["zoned", times, str(zone)]:
            return pandas.DatetimeIndex(times).tz_localize("UTC").tz_convert(zone).array
        case ["other", list(items), str(dtype)]:
            return pandas.array(objects(items), dtype=dtype)
    return np.array(parts[1])


def _index_parts(index: Any) -> Parts:
    if isinstance(index, _pandas().RangeIndex):
        return [[index.name], range(index.start, index.stop, index.step)]
    return [list(index.names), *(_column_parts(index.get_level_values(level)) for level in range(index.nlevels))]


def _index(parts: Parts) -> Any:
    pandas, (names, *levels) = _pandas(), parts
    if isinstance(levels[0], range):
        return pandas.RangeIndex(levels[0], name=names[0])
    flat = [pandas.Index(one, dtype=one.dtype, tupleize_cols=False) for one in map(_column, levels)]
    return flat[0].rename(names[0]) if len(flat) == 1 else pandas.MultiIndex.from_arrays(flat, names=names)


def _series(parts: Parts) -> Any:
    name, index, values = parts[0], parts[1], _column(parts[2])
    return _pandas().Series(values, index=index, name=name, dtype=values.dtype)


def _frame(parts: Parts) -> Any:
    index, labels, *columns = parts
    frame = _pandas().DataFrame({place: _series([None, None, column]) for place, column in enumerate(columns)})
    frame = frame if columns else _pandas().DataFrame(index=index)
    frame.index, frame.columns = index, labels
    return frame


def _update_series(series: Any, parts: Parts) -> None:
    _pandas().Series.__init__(series, _series(parts))


KINDS = [
    Kind(
        "frame",
        ("pandas.DataFrame",),
        lambda frame: [frame.index, frame.columns, *(_column_parts(column) for _, column in frame.items())],
        _frame,
        lambda frame, parts: _pandas().DataFrame.__init__(frame, _frame(parts)),
    ),
    Kind(
        "series",
        ("pandas.Series",),
        lambda series: [series.name, series.index, _column_parts(series)],
        _series,
        _update_series,
    ),
    Kind("index", ("pandas.Index",), _index_parts, _index),
    Kind("column", ("pandas.api.extensions.ExtensionArray",), _column_parts, _column),
    Kind(
        "timestamp",
        ("pandas.Timestamp", "pandas.api.typing.NaTType"),
        lambda time: [str(time)],
        lambda parts: _pandas().Timestamp(parts[0]),
    ),
    Kind("missing", ("pandas.api.typing.NAType",), lambda _: [], lambda _: _pandas().NA),
    Kind(
        "interval",
        ("pandas.Interval",),
        lambda interval: [interval.left, interval.right, interval.closed],
        lambda parts: _pandas().Interval(*parts),
    ),
]
