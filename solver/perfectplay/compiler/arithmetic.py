"""Python's operators on 64-bit ints, and IEEE operations on the bits of floats."""

from typing import Any

from llvmlite import ir

from perfectplay.compiler.code import OVERFLOW, WORD, Code

_DOUBLE = ir.DoubleType()


def on_integers(code: Code, name: str, a: Any, b: Any) -> Any:
    """`name` is the operator's name in the `operator` module."""
    if name in ("add", "sub", "mul"):
        return code.checked(name, a, b)
    if name in ("and_", "or_", "xor"):
        return code.op(name, a, b)
    if name in ("lshift", "rshift"):
        code.require(code.test(b, ">=", 0), "a negative shift")
        fits = code.test(b, "<", 64)
        count = code.select(fits, b, 63)
        if name == "rshift":
            return code.op("ashr", a, count)
        shifted = code.op("shl", a, count)
        restored = code.select(fits, code.op("ashr", shifted, count), 0)
        code.require(code.test(restored, "==", a), OVERFLOW)
        return shifted
    code.require(code.test(b, "!=", 0), "a division by zero")
    code.require(code.op("or_", code.test(a, "!=", -(2**63)), code.test(b, "!=", -1)), OVERFLOW)
    if isinstance(b, ir.Constant) and b.constant > 0 and b.constant.bit_count() == 1:
        return code.op("and_", a, b.constant - 1) if name == "mod" else code.op("ashr", a, b.constant.bit_length() - 1)
    quotient, rest = code.op("sdiv", a, b), code.op("srem", a, b)
    # The machine rounds towards zero, and Python downwards.
    adjust = code.op("and_", code.test(rest, "!=", 0), code.test(code.op("xor", rest, b), "<", 0))
    if name == "mod":
        return code.select(adjust, code.op("add", rest, b), rest)
    return code.select(adjust, code.op("sub", quotient, 1), quotient)


def count_bits(code: Code, a: Any) -> Any:
    return code.builder.ctpop(a)


def highest_bit(code: Code, a: Any) -> Any:
    return code.op("sub", 64, code.builder.ctlz(a, ir.IntType(1)(0)))


def on_floats(code: Code, name: str, *words: Any) -> Any:
    """An LLVM instruction, "sqrt", "pow" or "order". A result that is not finite bails out."""
    builder = code.builder
    floats = [builder.bitcast(bits, _DOUBLE) for bits in words]
    if name == "order":
        code.require(builder.fcmp_ordered("ord", *floats), "a float that is not a number")
        above, below = (builder.zext(builder.fcmp_ordered(relation, *floats), WORD) for relation in "><")
        return builder.sub(above, below)
    if name == "fptosi":
        return builder.fptosi(floats[0], WORD)
    if name == "sitofp":
        result = builder.sitofp(words[0], _DOUBLE)
    elif name == "sqrt":
        result = builder.call(code.module.declare_intrinsic("llvm.sqrt", [_DOUBLE]), floats)
    elif name == "pow":
        # The C library's own, as in Python: LLVM would rewrite special cases, and round them otherwise.
        power = code.module.globals.get("pow") or ir.Function(
            code.module, ir.FunctionType(_DOUBLE, [_DOUBLE] * 2), "pow"
        )
        power.attributes.add("nobuiltin")
        result = builder.call(power, floats)
    else:
        result = getattr(builder, name)(*floats)
    bits = builder.bitcast(result, WORD)
    code.require(code.test(code.op("and_", bits, 2**63 - 1), "<", 0x7FF << 52), "a float that is not finite")
    return bits
