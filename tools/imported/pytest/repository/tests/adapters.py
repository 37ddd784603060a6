"""Connect each function to your own code."""


def run_softmax(scores, dim):
    raise NotImplementedError


def run_rms_norm(rows, gain, eps):
    raise NotImplementedError


def run_attention(queries, keys, values, mask):
    """`mask` is True where a query may look at a key."""
    raise NotImplementedError


def run_schedule(step, peak, warm_up, total):
    """A linear warm-up from 0, then a cosine down to 0."""
    raise NotImplementedError
