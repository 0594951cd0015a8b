# Sizes, indices and scalars need no MLIR, so the kernel generator can use them without it.
add_library(vkmlc-expr STATIC
  Expr/Bounds.cpp Expr/Expr.cpp Expr/Print.cpp Expr/Shape.cpp Expr/Simplify.cpp Expr/SizeSet.cpp
  NN/NarrowFloat.cpp NN/Scalar.cpp)
target_link_libraries(vkmlc-expr PUBLIC vkmlc-options)

add_library(vkmlc-dialects STATIC
  NN/Access.cpp NN/Builder.cpp NN/Decoding.cpp NN/Evaluate.cpp NN/EvaluateMatmuls.cpp
  NN/EvaluateSearches.cpp NN/Fold.cpp NN/FoldIotas.cpp NN/HostTensor.cpp NN/Locations.cpp
  NN/NNDialect.cpp NN/ShapeRules.cpp NN/SizeRules.cpp NN/Steps.cpp NN/Syntax.cpp Plan/Plan.cpp)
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
