# Sizes, indices and scalars need no MLIR, so the kernel generator can use them without it.
file(GLOB expr CONFIGURE_DEPENDS Expr/*.cpp NN/Names.cpp NN/NarrowFloat.cpp NN/Scalar.cpp)
add_library(vkmlc-expr STATIC ${expr})
target_link_libraries(vkmlc-expr PUBLIC vkmlc-options)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${expr})
add_library(vkmlc-dialects STATIC ${sources})
target_link_libraries(vkmlc-dialects PUBLIC
  vkmlc-expr MLIRFuncDialect MLIRIR MLIRInferTypeOpInterface MLIRSideEffectInterfaces)
target_precompile_headers(vkmlc-dialects PRIVATE Precompiled.h)

vkmlc_tablegen(vkmlc-dialects NN/NNBase.td
  NN/NNInterfaces.h.inc -gen-op-interface-decls NN/NNInterfaces.cpp.inc -gen-op-interface-defs)
vkmlc_tablegen(vkmlc-dialects NN/NNOps.td
  NN/NNDialect.h.inc -gen-dialect-decls NN/NNDialect.cpp.inc -gen-dialect-defs
  NN/NNTypes.h.inc -gen-typedef-decls NN/NNTypes.cpp.inc -gen-typedef-defs
  NN/NNAttrs.h.inc -gen-attrdef-decls NN/NNAttrs.cpp.inc -gen-attrdef-defs
  NN/NNOps.h.inc -gen-op-decls NN/NNOps.cpp.inc -gen-op-defs)
vkmlc_tablegen(vkmlc-dialects Plan/PlanOps.td
  Plan/PlanDialect.h.inc "-gen-dialect-decls -dialect=plan"
  Plan/PlanDialect.cpp.inc "-gen-dialect-defs -dialect=plan"
  Plan/PlanTypes.h.inc "-gen-typedef-decls -typedefs-dialect=plan"
  Plan/PlanTypes.cpp.inc "-gen-typedef-defs -typedefs-dialect=plan"
  Plan/PlanOps.h.inc -gen-op-decls Plan/PlanOps.cpp.inc -gen-op-defs)
