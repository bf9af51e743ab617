"""Has LLVM turn a module's text into machine code, which lives as long as its `NativeCode`."""

import ctypes
import threading
import weakref
from collections.abc import Callable

ENTRY = "perfectplay_entry"

_LONG = 3000  # Lines. In a longer module, LLVM's second level takes half as long again, and gains nothing.
_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, ctypes.c_int64)
_lock = threading.Lock()


class NativeCode:
    """The function `int64 ENTRY(int64 context, int64 argument)`. Unoptimised code is far quicker to make."""

    def __init__(self, text: str, optimise: bool) -> None:
        import llvmlite.binding as llvm

        with _lock:
            llvm.initialize_native_target()
            llvm.initialize_native_asmprinter()
            target = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
                cpu=llvm.get_host_cpu_name(),
                features=llvm.get_host_cpu_features().flatten(),
                opt=2 * optimise,
                jit=True,
            )
            # A context of its own, since LLVM frees constants and types only with their context.
            context = llvm.create_context()
            module = llvm.parse_assembly(text, context)
            module.triple, module.data_layout = target.triple, str(target.target_data)
            module.verify()
            if optimise:
                options = llvm.create_pipeline_tuning_options(speed_level=1 if text.count("\n") > _LONG else 2)
                options.loop_vectorization = options.slp_vectorization = options.loop_interleaving = False
                builder = llvm.create_pass_builder(target, options)
                passes = builder.getModulePassManager()
                passes.run(module, builder)
                # llvmlite's own `close` misses this one, and loses about 200 kB each time.
                llvm.ffi.lib.LLVMPY_DisposeNewModulePassManger(passes)
                passes.detach()
            engine = llvm.create_mcjit_compiler(module, target)
            engine.finalize_object()
            self.address: int = engine.get_function_address(ENTRY)
        # The engine must go before its context does, and the cycle collector keeps no order. So only a finaliser holds
        # the engine, and only the engine holds the context. That is safe even if Ctrl-C stops the finaliser.
        engine.context = context
        weakref.finalize(self, engine.close).atexit = False
        self.run: Callable[[int, int], int] = _SIGNATURE(self.address)
