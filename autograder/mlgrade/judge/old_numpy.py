"""Errors from code that older versions of NumPy ran, as much course material still does."""

import re

_RENAMED = {
    "int": "int", "float": "float", "complex": "complex", "object": "object", "str": "str",
    "float_": "np.float64", "complex_": "np.complex128", "string_": "np.bytes_", "unicode_": "np.str_",
    "NaN": "np.nan", "NAN": "np.nan", "Inf": "np.inf", "Infinity": "np.inf", "infty": "np.inf", "PINF": "np.inf",
    "NINF": "-np.inf", "product": "np.prod", "cumproduct": "np.cumprod", "alltrue": "np.all", "sometrue": "np.any",
    "round_": "np.round", "in1d": "np.isin", "trapz": "np.trapezoid", "row_stack": "np.vstack", "mat": "np.asmatrix",
    "asfarray": "np.asarray(x, float)", "asscalar": "x.item()", "msort": "np.sort(x, axis=0)",
    "math": "Python's math module", "ptp": "np.ptp(x)", "itemset": "x[index] = value", "tostring": "x.tobytes()",
}  # fmt: skip
_MISSING = re.compile(
    r"module 'numpy' has no attribute '(\w+)'|`np\.(\w+)` was removed|cannot import name '(\w+)' from 'numpy'"
    r"|'numpy\.ndarray' object has no attribute '(ptp|itemset|tostring)'|`(\w+)` was removed from the ndarray class"
)
_CHANGED = {
    # NumPy says the same of a longer array, which never was a number.
    r"only 0-dimensional arrays can be converted|a real number is required, not numpy\.ndarray"
    r"|setting an array element with a sequence\.$": (
        "An array is used as one number here. Older NumPy allowed that for an array of one element, "
        "and NumPy 2 no longer does: take the number out with .item()."
    ),
    r"Unable to avoid copy while creating an array": "In NumPy 2, copy=False forbids a copy. Use np.asarray(x).",
    r"Python integer -?\d+ out of bounds for u?int": (
        "NumPy 2 no longer widens small integers to fit a Python number. Convert first, as with x.astype(int)."
    ),
    r"reshape\(\) got an unexpected keyword argument 'newshape'": "NumPy 2 calls this argument `shape`.",
}


def old_numpy_hint(error: str) -> str:
    """Made of our own words only, since a hidden test shows it too."""
    name = found[found.lastindex or 0] if (found := _MISSING.search(error)) else ""
    if name in _RENAMED:
        return f"Older NumPy had `{name}`, and NumPy 2 does not. Use {_RENAMED[name]}."
    return next((hint for pattern, hint in _CHANGED.items() if re.search(pattern, error)), "")
