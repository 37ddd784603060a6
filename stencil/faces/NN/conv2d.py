"""Two-dimensional convolution. Images are [N, H, W, C] and filters are [I, J, C, K]."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def calc_size(h: int, kh: int, pad: str | int, sh: int) -> int:
    """Output length along one axis, for input length h, filter length kh and stride sh."""
    if pad == "SAME":
        return -(-h // sh)
    total_padding = 0 if pad == "VALID" else int(pad)
    return (h + total_padding - kh) // sh + 1


def calc_pad(pad: str | int, in_siz: int, out_siz: int, stride: int, ksize: int) -> int:
    """Total padding along one axis, both ends together."""
    if pad == "SAME":
        return max((out_siz - 1) * stride + ksize - in_siz, 0)
    return 0 if pad == "VALID" else int(pad)


def extract_sliding_windows(
    x: np.ndarray,
    ksize: Sequence[int],
    pad: str | Sequence[int],
    stride: Sequence[int],
    floor_first: bool = True,
) -> np.ndarray:
    """Every I x J patch of the zero-padded images, as a read-only view [N, H', W', I, J, C].

    ksize is (I, J) and stride is a pair too. Odd padding has its smaller half first if floor_first.
    """
    margins = []
    for axis in (0, 1):
        length, axis_pad = x.shape[axis + 1], pad if isinstance(pad, str) else pad[axis]
        out_length = calc_size(length, ksize[axis], axis_pad, stride[axis])
        total = calc_pad(axis_pad, length, out_length, stride[axis], ksize[axis])
        before = total // 2 if floor_first else total - total // 2
        margins.append((before, total - before))
    padded = np.pad(np.ascontiguousarray(x), [(0, 0), *margins, (0, 0)])
    windows = sliding_window_view(padded, (ksize[0], ksize[1], x.shape[3]), axis=(1, 2, 3))
    return windows[:, :: stride[0], :: stride[1], 0]


def conv2d(x: np.ndarray, w: np.ndarray, pad: str | Sequence[int] = "SAME") -> np.ndarray:
    """Slide the filters over the images with stride 1, without flipping them (a correlation).

    pad is "SAME", "VALID", or the total padding (P, Q) of the two axes.
    The result is [N, H + P - I + 1, W + Q - J + 1, K]; "SAME" keeps H and W.
    """
    if x.shape[3] != w.shape[2]:
        raise ValueError(
            f"conv2d: images {x.shape} have {x.shape[3]} channels, but filters {w.shape} expect {w.shape[2]}"
        )
    windows = extract_sliding_windows(x, w.shape[:2], pad, (1, 1))
    w = np.ascontiguousarray(w)
    # One image at a time: copying out the patches of a whole batch takes hundreds of megabytes.
    return np.stack([np.tensordot(patches, w, axes=3) for patches in windows])
