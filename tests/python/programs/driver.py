"""The stand-in driver, called as a Python extension calls CUDA: with the GIL released."""

import ctypes

cuda = ctypes.CDLL("libcuda.so.1")
context, module = ctypes.c_void_p(), ctypes.c_void_p()
assert cuda.cuInit(0) == 0
assert cuda.cuCtxCreate_v4(ctypes.byref(context), None, 0, 0) == 0
assert cuda.cuLibraryGetModule(ctypes.byref(module), b"") == 0


def arguments(name="alpha", grid=1):
    """For cuda.cuLaunchKernel, so that the caller's own frame can be the innermost."""
    function = ctypes.c_void_p()
    cuda.cuCtxSetCurrent(context)
    assert cuda.cuModuleGetFunction(ctypes.byref(function), module, name.encode()) == 0
    return function, grid, 1, 1, 32, 1, 1, 0, None, None, None
