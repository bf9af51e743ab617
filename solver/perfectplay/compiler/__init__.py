"""A just-in-time compiler from a subset of Python to machine code, for the rules of games.

Compiled code gives Python's result, or it *bails out* and leaves the state to the interpreter. docs/compiler.md takes
one rule through every stage.

- `source` finds a function's syntax tree, which `statements` and `expressions` translate.
- `operators`, `calls` and `functions` resolve operators and calls. A call is evaluated by `folding`, replaced by one of
  the `overloads`, compiled, or left to the interpreter by `callbacks`.
- `types` represents Python's values in 64-bit words, and `inference` finds the types by iterating to a fixed point.
- `effects` proves that loops do not depend on the order of sets, and `purity` checks calls for side effects.
- `builder`, `flow` and `llvm` emit LLVM IR, `routines` links it, and `program` runs it and deoptimises it.
- `trace` records what a translation reads of a game, and `reuse` runs its code for other games that agree with that.
- `expansion` emits the function that the solvers call, which lists the successors of a state.
"""
