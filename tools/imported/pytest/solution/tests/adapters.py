"""Connect each function to your own code."""

from tiny_lm import layers


def run_softmax(scores, dim):
    return layers.softmax(scores, dim)


def run_rms_norm(rows, gain, eps):
    return layers.rms_norm(rows, gain, eps)


def run_attention(queries, keys, values, mask):
    """`mask` is True where a query may look at a key."""
    return layers.attention(queries, keys, values, mask)


def run_schedule(step, peak, warm_up, total):
    """A linear warm-up from 0, then a cosine down to 0."""
    return layers.schedule(step, peak, warm_up, total)
