add_library(vkmlc-passes STATIC
  AttentionPattern.cpp BindingCount.cpp BuildPlan.cpp ChooseLayouts.cpp ChoosePrecision.cpp
  EliminateBroadcasts.cpp FoldBatchNorm.cpp FoldConstants.cpp FoldTransposes.cpp Fuse.cpp
  FusionGroups.cpp InferShapes.cpp InsertCopies.cpp KeepCounts.cpp MarkExact.cpp MergeProducts.cpp
  MultiplyBytes.cpp OverlapDispatches.cpp PackOutputs.cpp PlaceBarriers.cpp PlaceWeights.cpp
  PlanArena.cpp Rewrite.cpp RowGroups.cpp Segments.cpp SimplifyAttention.cpp SimplifyViews.cpp
  SinkRearrangements.cpp SplitSegments.cpp UseWinograd.cpp VerifyPlan.cpp)
target_link_libraries(vkmlc-passes PUBLIC vkmlc-dialects MLIRPass)
target_precompile_headers(vkmlc-passes REUSE_FROM vkmlc-dialects)
vkmlc_tablegen(vkmlc-passes Passes.td Passes.h.inc "-gen-pass-decls -name Vkmlc")
