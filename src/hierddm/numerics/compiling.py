"""How kernels are compiled, cached on disk, and called from other compiled code.

Large kernels call each other by address rather than by linking. Each is then compiled once, on its
own: the likelihood engine serves every family, and a PyTensor graph holds only three calls.
"""

import hashlib
import re
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

Vector = types.float64[::1]
Matrix = types.float64[:, ::1]
Integers = types.int64[::1]

# Infinities and NaNs carry meaning here, so the flags that assume them away stay off.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "nsz"}}
_INNER: dict[str, Any] = {**_OPTIONS, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^ *(?:from (\.*)([\w.]*) )?import (\([^)]*\)|.*)", re.MULTILINE)


def _inner(function: Any, **options: bool) -> Any:
    dispatcher = numba.njit(**_INNER, **options)(function)
    # Numba would compile a copy for each constant argument, which doubles the first run's wait.
    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, kws: template([*map(types.unliteral, args)], kws)
    return dispatcher


def inline[F: Callable[..., Any]](function: F) -> F:
    """A small step that LLVM inlines. It counts no references, so it cannot allocate."""
    return _inner(function, forceinline=True, _nrt=False)


def routine[F: Callable[..., Any]](function: F) -> F:
    """A larger step that stays a call. Like `inline`, it cannot allocate or return an array."""
    return _inner(function, _nrt=False)


def allocating[F: Callable[..., Any]](function: F) -> F:
    """A step that makes or returns arrays, or draws from a Generator."""
    return _inner(function)


def _module_file(name: Path) -> Path | None:
    return next((f for f in (name.with_suffix(".py"), name / "__init__.py") if f.is_file()), None)


@cache
def _imports(path: Path) -> set[Path]:
    """The package's files that this one imports, in any form. Parsing it whole is too slow."""
    files = set()
    for dots, package, names in _IMPORT.findall(re.sub("#.*", "", path.read_text("utf-8"))):
        home = (path.parents[len(dots) - 1] if dots else _SOURCE_ROOT) / package.replace(".", "/")
        for name in re.findall(r"(?:^|[(,])\s*([\w.]+|\*)", names):
            if dots or (package or name).partition(".")[0] == __name__.partition(".")[0]:
                files.add(_module_file(home / name.replace(".", "/")) or _module_file(home))
    return {file for file in files if file}


@cache
def source_hash(path: Path) -> str:
    """A hash of a module and of all that it imports from the package, directly or not."""
    files = {path}
    while found := set().union(*map(_imports, files)) - files:
        files |= found
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()[:12]


def watching_imports[F: Callable[..., Any]](function: F) -> F:
    """Numba's cache watches only the defining file. This name makes it watch the imports too."""
    function.__qualname__ += "_" + source_hash(Path(function.__code__.co_filename))
    return function


def entry[F: Callable[..., Any]](function: F, *, allocates: bool = True) -> F:
    """A kernel that Python calls: cached on disk, and run without the GIL."""
    options = {"no_cfunc_wrapper": True, "_nrt": allocates, **_OPTIONS}
    return numba.njit(cache=True, nogil=True, **options)(watching_imports(function))


def address_of(function: Any, signature: Any) -> int:
    """Compile a jitted function for one signature, and say where `caller` will find it."""
    with global_compiler_lock:
        if signature.args not in function.overloads:
            function.compile(signature)
            function.disable_compile()
        compiled = function.overloads[signature.args]
        return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


class Native:
    """A cached kernel of one signature, compiled on first use, that has an address."""

    def __init__(self, function: Callable[..., Any], signature: Any, allocates: bool) -> None:
        self.function: Any = entry(function, allocates=allocates)
        self.signature = signature
        self.symbol = f"{function.__module__}.{function.__qualname__}"

    def __call__(self, *arguments: Any) -> Any:
        _ = self.address
        return self.function(*arguments)

    @cached_property
    def address(self) -> int:
        return address_of(self.function, self.signature)

    def locator(self) -> Callable[[], int]:
        """A compiled function that gives the address, in code that stays cacheable.

        The address differs in each process, so cached code finds it by symbol when it is loaded.
        """
        symbol = self.symbol
        binding.add_symbol(symbol, self.address)

        @intrinsic
        def locate(_: Any) -> Any:
            def emit(context: Any, builder: Any, *_: Any) -> Any:
                kind = ir.FunctionType(ir.VoidType(), [])
                declared = cgutils.get_or_insert_function(builder.module, kind, symbol)
                return builder.ptrtoint(declared, ir.IntType(64))

            return types.int64(), emit

        return locate


def native(signature: Any, *, allocates: bool = False) -> Callable[[Callable[..., Any]], Native]:
    return lambda function: Native(function, signature, allocates)


def _conform(context: Any, builder: Any, value: Any, source: Any, target: Any) -> Any:
    """A value as the type that a kernel takes, and whether it is a copy that must be released."""
    if isinstance(source, types.Array) and source.layout != "C" and target.layout == "C":
        function = context.typing_context.resolve_value_type(np.ascontiguousarray)
        signature = function.get_call_type(context.typing_context, (source,), {})
        return context.get_function(function, signature)(builder, [value]), True
    return context.cast(builder, value, source, target), False


def caller(signature: Any) -> Callable[..., Any]:
    """`call(address, (arguments...))`, for compiled code to run a `Native` of this signature."""

    @intrinsic
    def call(_: Any, address: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, given: Any, values: Any) -> Any:
            convention, result, wanted = context.call_conv, signature.return_type, signature.args
            kind = convention.get_function_type(result, wanted)
            unpacked = cgutils.unpack_tuple(builder, values[1])
            triples = zip(unpacked, given.args[1], wanted, strict=True)
            cast, copied = zip(*(_conform(context, builder, *x) for x in triples), strict=True)
            function = builder.inttoptr(values[0], kind.as_pointer())
            status, value = convention.call_function(builder, function, result, wanted, cast)
            for argument, target, is_copy in zip(cast, wanted, copied, strict=True):
                if is_copy:
                    context.nrt.decref(builder, target, argument)
            with cgutils.if_unlikely(builder, status.is_error):
                convention.return_status_propagate(builder, status)
            return value

        return signature.return_type(types.int64, arguments), emit

    return call
