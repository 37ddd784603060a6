"""For probes: watching any PyTorch training loop from outside. The judge decides what the facts are worth."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

import numpy as np

_INSPECTED_STEPS = 3
# Graph nodes that only rearrange or convert their input.
_RESHAPES = ("View", "Reshape", "UnsafeView", "Squeeze", "Unsqueeze", "Clone", "ToCopy", "Alias")


def _graph(loss: Any) -> set[Any]:
    nodes, waiting = set(), [loss.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in nodes:
            nodes.add(node)
            waiting += [source for source, _ in node.next_functions]
    return nodes


def _is_second_softmax(node: Any) -> bool:
    """Cross-entropy begins with a log-softmax, however it was called."""
    if not node.name().startswith("LogSoftmax"):
        return False
    source = node.next_functions[0][0]
    while source is not None and source.name().startswith(_RESHAPES):
        source = source.next_functions[0][0]
    return source is not None and source.name().startswith("Softmax")


def _key(row: Any) -> bytes:
    return np.asarray(row, np.float32).tobytes()


class _Observer:
    def __init__(self, test_inputs: Any) -> None:
        import torch

        self._torch, self._backward = torch, torch.Tensor.backward
        self._test_rows = set(map(_key, test_inputs))
        self._initial: dict[Any, Any] = {}  # the parameters that the first losses depend on
        self._held: set[Any] = set()
        self._used_gradients: dict[Any, Any] = {}
        self._was_blank = False
        self.run: dict[str, Any] = {"losses": [], "steps": 0, "fresh_optimizers": 0, "gradients_accumulate": False}

    def before_step(self, optimizer: Any, *_: object) -> None:
        self.run["steps"] += 1
        self._was_blank = not optimizer.state
        if self.run["steps"] <= _INSPECTED_STEPS:
            for parameter in (parameter for group in optimizer.param_groups for parameter in group["params"]):
                self._held.add(parameter)
                self._initial.setdefault(parameter, parameter.detach().clone())
                if parameter.grad is not None and parameter.grad.any():
                    self._used_gradients[parameter] = parameter.grad.clone()

    def after_step(self, optimizer: Any, *_: object) -> None:
        """Plain SGD remembers nothing, so making it anew is harmless and is not counted."""
        self.run["fresh_optimizers"] += self._was_blank and any(optimizer.state.values())

    def backward(self, loss: Any, *args: Any, **kwargs: Any) -> None:
        self.run["losses"].append(loss.item() if loss.numel() == 1 else float(loss.detach().mean()))
        for parameter, used in self._used_gradients.items():
            self.run["gradients_accumulate"] |= parameter.grad is not None and self._torch.equal(parameter.grad, used)
        self._used_gradients.clear()
        for node in _graph(loss) if len(self.run["losses"]) <= _INSPECTED_STEPS else ():
            if _is_second_softmax(node):
                self.run["softmax_twice"] = True
            elif isinstance(leaf := getattr(node, "variable", None), self._torch.nn.Parameter):
                self._initial.setdefault(leaf, leaf.detach().clone())
        self._backward(loss, *args, **kwargs)  # type: ignore[no-untyped-call]

    def watching(self, forward: Any) -> Any:
        torch = self._torch

        def note_test_rows(_: object) -> None:
            self.run["trained_on_test"] = True

        def watched(model: Any, /, *args: Any, **kwargs: Any) -> Any:
            if not torch.is_grad_enabled():
                is_lazy = any(map(torch.nn.parameter.is_lazy, model.parameters()))  # it draws its weights now
                before, output = torch.get_rng_state(), forward(model, *args, **kwargs)
                self.run["random_in_evaluation"] = not (is_lazy or torch.equal(before, torch.get_rng_state()))
                return output
            output = forward(model, *args, **kwargs)
            batch = next((value for value in (*args, *kwargs.values()) if isinstance(value, torch.Tensor)), None)
            if self._test_rows and batch is not None and getattr(output, "requires_grad", False):
                rows = np.asarray(batch.detach())
                if any(_key(row) in self._test_rows for row in (*rows[:1], *rows[-1:])):  # two a batch soon add up
                    output.register_hook(note_test_rows)  # only if a gradient really comes back
            return output

        return watched

    def finish(self) -> None:
        idle = [parameter for parameter, start in self._initial.items() if self._torch.equal(parameter, start)]
        self.run["backward_passes"] = len(self.run["losses"])
        self.run["parameters_changed"] = len(idle) < len(self._initial)
        left_out = [parameter for parameter in idle if self._held and parameter not in self._held]
        self.run["left_out_of_optimizer"] = len(left_out)


@contextmanager
def observe_training(model: Any = None, test_inputs: Any = ()) -> Iterator[dict[str, Any]]:
    """The dictionary is complete when the block ends; `training_hint` and `grade.check_training` read it.

    Given the `model` or its class, it also sees whether the last forward pass without gradients was random, and
    whether the model learns from `test_inputs`, which must all differ from the training inputs.
    """
    import torch
    from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

    observer = _Observer(test_inputs)
    with ExitStack() as stack:
        stack.enter_context(register_optimizer_step_pre_hook(observer.before_step))
        stack.enter_context(register_optimizer_step_post_hook(observer.after_step))
        stack.enter_context(mock.patch.object(torch.Tensor, "backward", lambda *a, **k: observer.backward(*a, **k)))
        if model is not None:
            kind: Any = model if isinstance(model, type) else type(model)  # so that copies of it are watched too
            stack.enter_context(mock.patch.object(kind, "forward", observer.watching(kind.forward)))
        yield observer.run
    observer.finish()
