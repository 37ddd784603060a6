"""How Python values cross between the judge and a worker, and stay in step on both sides."""
