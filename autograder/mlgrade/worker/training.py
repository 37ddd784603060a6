"""For probes: watching any PyTorch training loop from outside."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

_INSPECTED_STEPS = 3


@contextmanager
def observe_training() -> Iterator[dict[str, Any]]:
    """The dictionary is complete when the block ends; the judge's `training_hint` reads it."""
    import torch
    from torch.optim.optimizer import register_optimizer_step_pre_hook

    run: dict[str, Any] = {"losses": [], "steps": 0, "gradients_accumulate": False}
    initial: dict[Any, Any] = {}
    used_gradients: dict[Any, Any] = {}
    backward = torch.Tensor.backward

    def before_step(optimizer: Any, *_: object) -> None:
        run["steps"] += 1
        if run["steps"] <= _INSPECTED_STEPS:
            for parameter in (parameter for group in optimizer.param_groups for parameter in group["params"]):
                initial.setdefault(parameter, parameter.detach().clone())
                if parameter.grad is not None and parameter.grad.any():
                    used_gradients[parameter] = parameter.grad.clone()

    def observed_backward(loss: Any, *args: Any, **kwargs: Any) -> None:
        run["losses"].append(float(loss.detach().mean()))
        for parameter, used in used_gradients.items():
            run["gradients_accumulate"] |= parameter.grad is not None and torch.equal(parameter.grad, used)
        used_gradients.clear()
        backward(loss, *args, **kwargs)  # type: ignore[no-untyped-call]

    with (
        register_optimizer_step_pre_hook(before_step),
        mock.patch.object(torch.Tensor, "backward", observed_backward),
    ):
        yield run
    run["backward_passes"] = len(run["losses"])
    run["parameters_changed"] = any(not torch.equal(parameter, start) for parameter, start in initial.items())
