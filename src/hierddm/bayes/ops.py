"""PyTensor Ops that call the numba kernels natively, with their analytic gradients.

Each Op compiles to one call by address. No Python runs in the sampling loop, and a new graph does
not compile the kernels again.
"""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pytensor.tensor as pt
from numba import types
from pytensor.gradient import DisconnectedType, grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from hierddm.bayes.transport import place, place_back
from hierddm.likelihood.engine import evaluate
from hierddm.likelihood.process import Process
from hierddm.model.links import link, link_back
from hierddm.numerics.compiling import Native, caller, source_hash


def _tensor(kind: Any) -> Any:
    return pt.tensor(dtype=str(kind.dtype), shape=(None,) * kind.ndim)


class KernelOp(Op):
    """Its inputs start with a packed `index` and `values`; the third is the one differentiated."""

    __props__: tuple[str, ...] = ()
    kernel: ClassVar[Native]

    def make_node(self, *inputs: Any) -> Apply:
        result = self.kernel.signature.return_type
        outputs = result if isinstance(result, types.BaseTuple) else [result]
        return Apply(self, [pt.as_tensor(x) for x in inputs], [_tensor(kind) for kind in outputs])

    def outputs(self, *inputs: Any) -> list[Any]:
        return list(self.make_node(*inputs).outputs)

    def run(self, *inputs: np.ndarray) -> Any:
        return self.kernel(*inputs)

    def perform(self, node: Apply, inputs: Sequence[Any], storage: Sequence[Any]) -> None:
        results = self.run(*(np.require(x, requirements=["C", "W"]) for x in inputs))
        for cell, result in zip(storage, results if len(storage) > 1 else [results], strict=True):
            cell[0] = result

    def backward(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> Any:
        raise NotImplementedError("hierddm's kernels have first derivatives only.")

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        cotangents = [
            pt.zeros_like(output) if isinstance(given.type, DisconnectedType) else given
            for output, given in zip(outputs, cotangents, strict=True)
        ]
        constants = [grad_not_implemented(self, k, inputs[k]) for k in range(2)]
        return [*constants, self.backward(inputs, outputs, cotangents)]

    def jitted(self) -> Callable[..., Any]:
        locate, call = self.kernel.locator(), caller(self.kernel.signature)

        @numba_njit
        def run(*inputs: Any) -> Any:
            return call(locate(), inputs)

        return run


class PlaceBack(KernelOp):
    kernel = place_back


class Place(KernelOp):
    """unit -> x, log prior in parts, spread, and saved factors."""

    kernel = place

    def backward(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> Any:
        return PlaceBack()(*inputs, *outputs, *cotangents[:2])


class LinkBack(KernelOp):
    kernel = link_back


class Link(KernelOp):
    """x -> theta, and saved slopes."""

    kernel = link

    def backward(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> Any:
        return LinkBack().outputs(*inputs[:2], outputs[1], cotangents[0])[0]


class LogLikelihood(KernelOp):
    """theta -> each cell's log likelihood, its gradient, and the engine's row values.

    The inputs are `Rows.packed` and theta. Only the first output is differentiable.
    """

    __props__ = ("family",)
    kernel = evaluate

    def __init__(self, family: str) -> None:
        self.family = family

    @property
    def solver(self) -> tuple[Native, Native, Native]:
        return Process(self.family).kernels

    def run(self, *inputs: np.ndarray) -> Any:
        return evaluate(tuple(kernel.address for kernel in self.solver), *inputs, True)

    def backward(self, inputs: list[Any], outputs: list[Any], cotangents: list[Any]) -> Any:
        return cotangents[0][:, None] * outputs[1]

    def jitted(self) -> Callable[..., Any]:
        locate, call = evaluate.locator(), caller(evaluate.signature)
        prepare, solve, abreast = (kernel.locator() for kernel in self.solver)

        @numba_njit
        def run(index: Any, values: Any, theta: Any) -> Any:
            return call(locate(), ((prepare(), solve(), abreast()), index, values, theta, True))

        return run


@register_funcify_and_cache_key(KernelOp)
def _funcify(op: KernelOp, node: Apply, **kwargs: Any) -> tuple[Callable[..., Any], str]:
    kernels = (op.kernel, *getattr(op, "solver", ()))
    key = "+".join([source_hash(Path(__file__)), *(k.symbol for k in kernels)])
    return op.jitted(), hashlib.sha256(key.encode()).hexdigest()  # it becomes a file's name
