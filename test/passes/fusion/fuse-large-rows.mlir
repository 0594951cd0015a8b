// RUN: vkmlc-opt %s --fuse | FileCheck %s

!any = !nn.tensor<[1, 32, H, W], f32>
!small = !nn.tensor<[1, 32, 512, 512], f32>
!sums = !nn.tensor<[1, 32], f32>
!spread = !nn.tensor<[1, 32, 1, 1], f32>

// CHECK-LABEL: func @statistics_that_may_pass_a_binding_stay_apart
// CHECK:         nn.reduce
// CHECK-NEXT:    nn.yield
// CHECK:         nn.fused
// CHECK:         nn.elementwise sub
func.func @statistics_that_may_pass_a_binding_stay_apart(%x: !any) -> !any {
  %0 = nn.reduce add %x [2, 3] : !any -> !sums
  %1 = nn.reshape %0 : !sums -> !spread
  %y = nn.elementwise sub %x, %1 : !any, !spread -> !any
  return %y : !any
}

// CHECK-LABEL: func @statistics_that_fit_share_a_kernel
// CHECK:         nn.reduce
// CHECK-NOT:     nn.fused
// CHECK:         nn.elementwise sub
func.func @statistics_that_fit_share_a_kernel(%x: !small) -> !small {
  %0 = nn.reduce add %x [2, 3] : !small -> !sums
  %1 = nn.reshape %0 : !sums -> !spread
  %y = nn.elementwise sub %x, %1 : !small, !spread -> !small
  return %y : !small
}
