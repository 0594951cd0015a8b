// RUN: vkmlc-opt %s --split-input-file --vkmlc-pipeline='targets={name=cpu winograd=true},{name=gpu max-buffers=8},{name=long max-binding-bytes=1073741824},{name=portable}' \
// RUN:   | FileCheck %s --implicit-check-not=nn.targets --implicit-check-not=plan.dispatch
// RUN: vkmlc-opt %s --split-input-file --vkmlc-pipeline=end=simplify \
// RUN:   | FileCheck %s --check-prefix=SIMPLE --implicit-check-not=nn.targets --implicit-check-not=nn.fused
// RUN: vkmlc-opt %s --split-input-file --vkmlc-pipeline='precision=fp16 end=fuse' \
// RUN:   | FileCheck %s --check-prefix=FUSED --implicit-check-not=plan.dispatch
// RUN: vkmlc-opt %s --split-input-file --vkmlc-pipeline --mlir-print-ir-after=fuse --mlir-timing \
// RUN:   -o /dev/null 2>&1 | FileCheck %s --check-prefix=TRACE
// RUN: not vkmlc-opt %s --split-input-file --vkmlc-pipeline='targets={name=a},{name=a max-buffers=8}' 2>&1 \
// RUN:   | FileCheck %s --check-prefix=TWICE

// TRACE: IR Dump After Fuse (fuse)
// TRACE: nn.fused
// TRACE: Execution time report
// TRACE: VerifyPlan
// TWICE: two targets are named a

!x = !nn.tensor<[4], f32>

// CHECK:       nn.targets = ["cpu", "gpu", "long", "portable"]
// CHECK-NEXT:  func @options_that_change_nothing_leave_one_plan
// CHECK:         plan.dispatch
// SIMPLE:      nn.elementwise tanh
// FUSED:       nn.targets = ["portable"]
// FUSED:       nn.fused
// FUSED:       nn.elementwise tanh {{.*}}nn.fp16
func.func @options_that_change_nothing_leave_one_plan(%x: !x) -> !x {
  %y = nn.elementwise tanh %x : !x -> !x
  return %y : !x
}

// -----

!x = !nn.tensor<[4], f32>

// CHECK:       nn.targets = ["cpu", "long", "portable"]
// CHECK-NEXT:  func @more_bindings_fuse_more
// CHECK:         plan.weight 48 at 0
// CHECK-COUNT-2: plan.dispatch
// CHECK:       nn.targets = ["gpu"]
// CHECK:         plan.weight 48 at 0
// CHECK-NEXT:    plan.dispatch
func.func @more_bindings_fuse_more(%a: !x, %b: !x, %c: !x, %d: !x) -> !x {
  %w = nn.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %0 = nn.elementwise mul %a, %w : !x, !x -> !x
  %1 = nn.elementwise add %0, %b : !x, !x -> !x
  %2 = nn.elementwise add %1, %c : !x, !x -> !x
  %3 = nn.elementwise add %2, %d : !x, !x -> !x
  return %3 : !x
}

// -----

!x = !nn.tensor<[1, 32, 24, 24], f32>
!filter = !nn.tensor<[32, 32, 3, 3], f32>

// CHECK:       nn.targets = ["gpu", "long", "portable"]
// CHECK-NEXT:  func @winograd_is_only_for_those_that_ask
// CHECK:         plan.dispatch
// CHECK:           nn.conv
// CHECK:       nn.targets = ["cpu"]
// CHECK-COUNT-4: plan.dispatch
func.func @winograd_is_only_for_those_that_ask(%x: !x) -> !x {
  %w = nn.constant dense<1.0> : tensor<32x32x3x3xf32>
  %y = nn.conv %x, %w strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 1 : !x, !filter -> !x
  return %y : !x
}

// -----

!x = !nn.tensor<[4], f32>
!one = !nn.tensor<[1], i32>
!cut = !nn.tensor<[n{0 to 4}], f32>

// CHECK:       nn.targets = ["cpu", "gpu", "long", "portable"]
// CHECK-NEXT:  func @segment_0
// CHECK:         plan.dispatch
// CHECK:       func @each_segment_is_planned_and_the_steps_stay
// CHECK:         plan.dispatch
// CHECK:       func @steps
// CHECK-NEXT:    plan.run @segment_0
// CHECK-NEXT:    plan.readback
// CHECK-NEXT:    plan.run
func.func @each_segment_is_planned_and_the_steps_stay(%x: !x, %count: !one) -> !cut {
  nn.readback %count into [n{0 to 4}] : !one
  %y = nn.view %x [d0] : !x -> !cut
  return %y : !cut
}
