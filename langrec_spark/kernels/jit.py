"""How every kernel is compiled, and the one instruction that numba has no word for."""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Serial on purpose: Spark already runs one task per core."""
    options = {"nogil": True, "error_model": "numpy", **options}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No folder to cache in: the package is read-only and so is the home folder.
        return numba.njit(**options)(function)


def _prefetch_source(typing: Any, array: Any, index: Any) -> Any:
    """In a kernel, prefetch(array, index) starts loading that element into the cache. Any index is harmless."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address, word = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, word(0), word(3), word(1)])  # To read, to keep close, and as data.

    return numba.void(array, index), emit


prefetch: Any = intrinsic(_prefetch_source)
