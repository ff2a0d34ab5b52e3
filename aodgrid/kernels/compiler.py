"""A shorter way through numba's compiler, for kernels that are plain loops.

numba optimises a function three times and turns it into machine code, and does the same again inside each
function that calls it, and inside their callers. Here all of that happens once, in the kernel that Python
calls. This overrides private methods, so a numba that lacks one of them compiles in its usual way.
"""

import gc
from typing import Any

from llvmlite import binding as llvm

from aodgrid.core.internals import Compiler, JITCodeLibrary

# Plain loops have no closures or array expressions, no variable that changes its type, and nothing to free.
_IDLE_PASSES = {
    "inline_closure_likes", "inline_overloads", "nopython_rewrites", "reconstruct_ssa", "strip_phis",
    "ir_legalization",
}  # fmt: skip


class _Library(JITCodeLibrary):
    """The code of a kernel, and of all that it calls."""

    vectorize = True

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = str(self.codegen.target_data)

    def _optimize_final_module(self) -> None:
        # A private function that is called once is inlined, and leaves no second copy.
        _relink(self._final_module, llvm.Linkage.linkonce_odr, llvm.Linkage.internal)
        options = llvm.create_pipeline_tuning_options(speed_level=3 if self.vectorize else 2)
        options.loop_vectorization = options.loop_unrolling = self.vectorize
        options.slp_vectorization = False
        passes = llvm.create_pass_builder(self.codegen._tm, options)
        passes.getModulePassManager().run(self._final_module, passes)


class _InnerLibrary(_Library):
    """The code of a function that only kernels call. They get it as it is, and no machine code is made."""

    def _optimize_final_module(self) -> None:
        self._for_callers = self._final_module.clone()
        _relink(self._for_callers, llvm.Linkage.external, llvm.Linkage.linkonce_odr)
        for linkage in (llvm.Linkage.external, llvm.Linkage.linkonce_odr):
            _relink(self._final_module, linkage, llvm.Linkage.available_externally)

    def _get_module_for_linking(self) -> Any:
        return self._for_callers


def _relink(module: Any, old: llvm.Linkage, new: llvm.Linkage) -> None:
    for function in module.functions:
        if not function.is_declaration and function.linkage == old:
            function.linkage = new


def lean_compiler(*, inner: bool, vectorize: bool) -> type:
    """A ``pipeline_class`` for numba."""

    class Lean(Compiler):
        def define_pipelines(self) -> list[Any]:
            pipelines = super().define_pipelines()
            for pipeline in pipelines:
                pipeline.passes = [step for step in pipeline.passes if step[0].name() not in _IDLE_PASSES]
                pipeline.finalize()
            return pipelines

        def compile_extra(self, function: Any) -> Any:
            codegen = self.state.targetctx.codegen()
            if _can_override(codegen):
                self.state.library = (_InnerLibrary if inner else _Library)(codegen, function.__qualname__)
                self.state.library.vectorize = vectorize
                self.state.library.enable_object_caching()
            # Compiling makes so many objects that the collector would keep searching the whole heap.
            collecting = gc.isenabled()
            gc.disable()
            try:
                return super().compile_extra(function)
            finally:
                if collecting:
                    gc.enable()

    return Lean


def _can_override(codegen: Any) -> bool:
    library = codegen.create_library("probe")
    names = ("_optimize_functions", "_optimize_final_module", "_get_module_for_linking", "_final_module")
    return hasattr(codegen, "_tm") and all(hasattr(library, name) for name in names)
