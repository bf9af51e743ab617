"""Runs LLVM, through llvmlite, to make and load machine code for this processor: that of kernels, and that of games."""

import ctypes
import functools
import threading
from collections.abc import Callable
from typing import Any

import llvmlite
import llvmlite.binding as llvm

ENTRY_POINT = "perfectplay_kernel"

_PYTHON_FUNCTIONS = """
    PyBool_FromLong PyErr_NoMemory PyErr_Occurred PyEval_RestoreThread PyEval_SaveThread PyFloat_AsDouble
    PyLong_AsLongLong PyLong_AsUnsignedLongLongMask PyMem_RawCalloc PyMem_RawFree PyMem_RawMalloc PyMem_RawRealloc
    PyObject_IsTrue PyTuple_GetItem PyTuple_Size Py_BuildValue Py_IncRef
"""
_METH_VARARGS = 1
_new_builtin = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)
_lock = threading.Lock()


class _MethodDefinition(ctypes.Structure):
    """Python's `PyMethodDef`, which is part of its stable ABI."""

    _fields_ = (("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p))


@functools.cache
def host() -> tuple[str, str, str, str]:
    """Return the target triple, the processor, its features and llvmlite's version, on which machine code depends."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    features = llvm.get_host_cpu_features().flatten()
    return llvm.get_process_triple(), llvm.get_host_cpu_name(), features, llvmlite.__version__


def _target_machine(level: int) -> Any:
    """Return a new code generator for this processor, with this level of optimisation."""
    triple, processor, features, _ = host()
    return llvm.Target.from_triple(triple).create_target_machine(processor, features, level, jit=True)


def _optimised(text: str, context: Any, target: Any, level: int, *, vectorises: bool) -> Any:
    """Return the module of some IR, after LLVM's standard passes for this level."""
    module = llvm.parse_assembly(text, context)
    module.triple, module.data_layout = target.triple, str(target.target_data)
    module.verify()
    if level:
        options = llvm.create_pipeline_tuning_options(speed_level=level)
        options.loop_vectorization = options.loop_interleaving = vectorises
        options.slp_vectorization = False
        builder = llvm.create_pass_builder(target, options)
        passes = builder.getModulePassManager()
        passes.run(module, builder)
        # llvmlite's own `close` misses this one, and loses about 200 kB each time.
        llvm.ffi.lib.LLVMPY_DisposeNewModulePassManger(passes)
        passes.detach()
    return module


def engine_for(text: str, level: int) -> Any:
    """Compile a game's IR, with a level of optimisation from 0 to 2, and return the engine that holds its code."""
    with _lock:
        # A context of its own, since LLVM frees constants and types only with their context.
        context, target = llvm.create_context(), _target_machine(2 if level else 0)
        engine = llvm.create_mcjit_compiler(_optimised(text, context, target, level, vectorises=False), target)
        engine.context = context
        engine.finalize_object()
    return engine


def object_code(text: str) -> bytes:
    """Compile a kernel's IR to the contents of an object file."""
    context, target = llvm.create_context(), _target_machine(2)
    with context, _optimised(text, context, target, 2, vectorises=True) as module:
        return bytes(target.emit_object(module))


@functools.cache
def _link_python() -> None:
    """Tell LLVM where the functions are that kernels call. Not every system lets it find them by name."""
    for name in _PYTHON_FUNCTIONS.split():
        llvm.add_symbol(name, ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value)


def load(code: bytes) -> Callable[[object], Callable[..., Any]]:
    """Load a kernel's object code. Return a function that binds its entry to the classes of some arguments.

    That gives a built-in function, which is much quicker to call than one of ctypes. The code is never unloaded, as a
    thread may be in it at exit.
    """
    _link_python()
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), _target_machine(0))
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    definition = _MethodDefinition(b"kernel", engine.get_function_address(ENTRY_POINT), _METH_VARARGS, None)
    engine.detach()
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(definition))  # It must outlast the functions that point to it.
    return lambda classes: _new_builtin(ctypes.addressof(definition), classes, None)
