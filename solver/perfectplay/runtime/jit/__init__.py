"""Compiles kernels to machine code. docs/kernels.md describes the subset of Python that they are written in.

A game's rules are not trusted, and `perfectplay.compiler` guards every operation in them. A kernel is trusted, and has
the machine's own semantics, so its translation is short and direct.

- `primitives` has what kernels can call besides built-ins, and `types` has the types of their values.
- `dispatch` calls the machine code for the types of some arguments, which `cache` keeps on disk and `backend` loads.
- The rest is imported only if that code is not on disk. `statements`, `expressions` and `calls` translate syntax to
  LLVM IR, by way of `emitter`, `arithmetic` and `memory`. `overloads` has library functions that are written as
  helpers, and `entry` emits the function that Python calls.
"""
