"""What every other package uses, and what knows nothing of games.

`resources` measures memory and cores, `progress` reports on long work, and `work_limit` bounds it. `kernels` runs array
algorithms, which `jit` compiles. `numbers` has the exact number type, `formatting` writes values as text, and `files`
writes files atomically. `introspection` reads Python's own bytecode and classes, and `preloading` imports a
module in the background.
"""
