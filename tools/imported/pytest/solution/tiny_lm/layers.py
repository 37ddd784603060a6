"""Write the layers here."""

import math


def softmax(scores, dim):
    powers = (scores - scores.amax(dim, keepdim=True)).exp()
    return powers / powers.sum(dim, keepdim=True)


def rms_norm(rows, gain, eps):
    return rows * gain / (rows.square().mean(-1, keepdim=True) + eps).sqrt()


def attention(queries, keys, values, mask):
    scores = queries @ keys.transpose(-1, -2) / math.sqrt(keys.shape[-1])
    return softmax(scores.masked_fill(~mask, -math.inf), -1) @ values


def schedule(step, peak, warm_up, total):
    if step < warm_up:
        return peak * step / warm_up
    progress = min(1, (step - warm_up) / (total - warm_up))
    return peak * (1 + math.cos(math.pi * progress)) / 2
