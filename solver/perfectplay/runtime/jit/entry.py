"""Emits the function that Python calls. It reads a kernel's arguments, runs it, and boxes the result.

It is `PyObject *entry(PyObject *classes, PyObject *arguments)`, a built-in function whose `self` is `classes`. That
lists the class of each object in the tuple of arguments, depth first, with the dtype after that of an array. If the
arguments do not match those, or are not of the types that the code was made for, it returns `classes` itself. So most
calls cost Python no look at the arguments.
"""

import itertools
from typing import Any

from perfectplay.runtime.jit.backend import ENTRY_POINT
from perfectplay.runtime.jit.emitter import NOTHING, Emitter, Operand, Typed, number, packed, strides_of
from perfectplay.runtime.jit.statements import KernelModule
from perfectplay.runtime.jit.types import BOOL, FLOAT, INT, ArrayType, KernelType, Scalar, TupleType, record_name

_DECLARATIONS = """
declare ptr @PyTuple_GetItem(ptr, i64)
declare i64 @PyTuple_Size(ptr)
declare i32 @PyObject_IsTrue(ptr)
declare i64 @PyLong_AsLongLong(ptr)
declare i64 @PyLong_AsUnsignedLongLongMask(ptr)
declare double @PyFloat_AsDouble(ptr)
declare ptr @PyBool_FromLong(i64)
declare ptr @Py_BuildValue(ptr, ...)
declare ptr @PyErr_Occurred()
declare ptr @PyErr_NoMemory()
declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare void @Py_IncRef(ptr)
"""
_EXITS = """
mismatch:
call void @Py_IncRef(ptr %classes)
ret ptr %classes
raised:
ret ptr null
failure:
call void @release(ptr %heap, ptr null, ptr null, i64 0)
%nothing = call ptr @PyErr_NoMemory()
ret ptr %nothing
"""
# Where the fields are, in bytes after an object's header. Those of an array are part of NumPy's stable C interface.
_CLASS, _DATA, _DIMENSIONS, _SHAPE, _STRIDES, _DTYPE, _FLAGS = -8, 0, 8, 16, 24, 40, 48


def translate(function: Any, arguments: TupleType) -> tuple[str, Any]:
    """Return the IR of a kernel for these types of arguments, and the form of its result.

    The form is None if the entry returns the result itself. If not, it returns the result's words and its heap.
    """
    module, emitter = KernelModule(), Emitter()
    kernel = module.specialise(function, arguments)
    given = _Unboxer(emitter).value("%arguments", arguments)
    emitter.go_on_if(emitter.emit(f"icmp eq ptr {emitter.emit('call ptr @PyErr_Occurred()')}, null"), "%raised")
    thread = None if hasattr(function, "keeps_gil") else emitter.emit("call ptr @PyEval_SaveThread()")
    has_succeeded, result = kernel.call(emitter, given)
    if thread:
        emitter.do(f"call void @PyEval_RestoreThread(ptr {thread})")
    emitter.fail_unless(has_succeeded)
    if form := _form_of(result.type):
        result = packed([result, number(INT, emitter.emit("load i64, ptr %heap"))])
    codes, operands = _boxed(emitter, result)
    boxed = emitter.emit(f"call ptr (ptr, ...) @Py_BuildValue({', '.join(['ptr @codes', *operands])})")
    emitter.do(f"ret ptr {boxed}")
    # A kernel that allocates is a long algorithm, and inlining all of it would take twice as long and gain nothing.
    entry = [
        f"attributes #0 = {{ nounwind {'inlinehint' if kernel.may_fail else 'alwaysinline'} }}",
        f'@codes = private constant [{len(codes) + 1} x i8] c"{codes}\\00"',
        f"define ptr @{ENTRY_POINT}(ptr %classes, ptr %arguments) {{",
        "%heap = alloca ptr\nstore ptr null, ptr %heap",
        f"{emitter.text()}{_EXITS}}}",
    ]
    return "\n".join([_DECLARATIONS, *module.definitions, *entry]), form


class _Unboxer:
    """Emits the checks and the reads that turn Python's objects into words."""

    def __init__(self, emitter: Emitter) -> None:
        self._emitter, self._emit, self._positions = emitter, emitter.emit, itertools.count()

    def value(self, obj: str, typ: KernelType) -> Typed:
        emit = self._emit
        self._require_next_class(self._field(obj, _CLASS, "ptr"))
        match typ:
            case ArrayType():
                return self._array(obj, typ)
            case TupleType(items, cls):
                self._require("i64", emit(f"call i64 @PyTuple_Size(ptr {obj})"), len(items))
                return packed((self.value(self._item(obj, index), item) for index, item in enumerate(items)), cls)
            case Scalar.BOOL:
                return number(BOOL, emit(f"icmp ne i32 {emit(f'call i32 @PyObject_IsTrue(ptr {obj})')}, 0"))
            case Scalar.FLOAT:
                return number(FLOAT, emit(f"call double @PyFloat_AsDouble(ptr {obj})"))
            case Scalar():
                reader = "PyLong_AsLongLong" if typ is INT else "PyLong_AsUnsignedLongLongMask"
                return number(typ, emit(f"call i64 @{reader}(ptr {obj})"))
        return Typed(typ)

    def _array(self, obj: str, typ: ArrayType) -> Typed:
        self._require_next_class(self._field(obj, _DTYPE, "ptr"))
        self._require("i32", self._field(obj, _DIMENSIONS, "i32"), typ.dimensions)
        self._require("i32", self._emit(f"and i32 {self._field(obj, _FLAGS, 'i32')}, 1"), int(typ.is_contiguous))
        words = [self._field(obj, _DATA, "ptr")]
        for offset in (_SHAPE,) if typ.is_contiguous else (_SHAPE, _STRIDES):
            start = self._field(obj, offset, "ptr")
            words += [self._load(start, 8 * axis, "i64") for axis in range(typ.dimensions)]
        return Typed(typ, tuple(words))

    def _item(self, obj: str, index: int) -> str:
        return self._emit(f"call ptr @PyTuple_GetItem(ptr {obj}, i64 {index})")

    def _field(self, obj: str, offset: int, kind: str) -> str:
        return self._load(obj, object.__basicsize__ + offset, kind)

    def _load(self, address: str, offset: int, kind: str) -> str:
        return self._emit(f"load {kind}, ptr {self._emit(f'getelementptr i8, ptr {address}, i64 {offset}')}")

    def _require_next_class(self, found: str) -> None:
        self._require("ptr", found, self._item("%classes", next(self._positions)))

    def _require(self, kind: str, found: str, expected: Operand) -> None:
        self._emitter.go_on_if(self._emit(f"icmp eq {kind} {found}, {expected}"), "%mismatch")


def _form_of(typ: KernelType) -> Any:
    """Return what Python needs to know to make a result of its words, as JSON, or None if it needs nothing."""
    if isinstance(typ, ArrayType):
        return typ.dtype
    if not isinstance(typ, TupleType):
        return None
    forms = [_form_of(item) for item in typ.items]
    return [record_name(typ.cls), forms] if any(forms) or typ.cls is not tuple else None


def _boxed(emitter: Emitter, value: Typed) -> tuple[str, list[str]]:
    """Return the format and the arguments with which `Py_BuildValue` makes a value.

    An array becomes its address, its shape and its strides.
    """
    match value.type:
        case ArrayType(_, dimensions):
            address = number(INT, emitter.emit(f"ptrtoint ptr {value.word} to i64"))
            shape, strides = value.words[1 : 1 + dimensions], strides_of(emitter, value)
            lists = (packed(number(INT, word) for word in words) for words in (shape, strides))
            return _boxed(emitter, packed([address, *lists]))
        case TupleType():
            items = [_boxed(emitter, item) for item in value.items]
            return f"({''.join(codes for codes, _ in items)})", [each for _, operands in items for each in operands]
        case Scalar.BOOL:
            return "N", [f"ptr {emitter.emit(f'call ptr @PyBool_FromLong(i64 {emitter.integer(value)})')}"]
        case Scalar():
            return {INT: "L", FLOAT: "d"}.get(value.type, "K"), value.operands
    if value != NOTHING:
        raise TypeError(f"a kernel cannot return {value.type!r}")
    return "z", ["ptr null"]
