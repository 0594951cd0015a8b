// RUN: vkmlc-opt %s --fuse=max-matvec-buffers=8 | FileCheck %s

!x = !nn.tensor<[1, 4], f32>
!w = !nn.tensor<[4, 16], f32>
!y = !nn.tensor<[1, 16], f32>
!half = !nn.tensor<[1, 8], f32>
!one = !nn.tensor<[1], f32>

// CHECK-LABEL: func @norm_and_sibling_join
// CHECK:         nn.fused
// CHECK-NOT:     nn.fused
// CHECK:         return
func.func @norm_and_sibling_join(%x: !x) -> !y {
  %a = nn.constant dense<1.0> : tensor<4x16xf32>
  %b = nn.constant dense<2.0> : tensor<4x16xf32>
  %sum = nn.reduce add %x [1] : !x -> !one
  %kept = nn.reshape %sum : !one -> !nn.tensor<[1, 1], f32>
  %normed = nn.elementwise div %x, %kept : !x, !nn.tensor<[1, 1], f32> -> !x
  %gate = nn.contract "mk,kn->mn" %normed, %a : !x, !w -> !y
  %up = nn.contract "mk,kn->mn" %normed, %b : !x, !w -> !y
  %y = nn.elementwise mul %gate, %up : !y, !y -> !y
  return %y : !y
}

// CHECK-LABEL: func @two_rows_stay_apart
// CHECK-COUNT-2: nn.fused
func.func @two_rows_stay_apart(%x: !nn.tensor<[2, 4], f32>) -> !nn.tensor<[2, 16], f32> {
  %a = nn.constant dense<1.0> : tensor<4x16xf32>
  %b = nn.constant dense<2.0> : tensor<4x16xf32>
  %gate = nn.contract "mk,kn->mn" %x, %a : !nn.tensor<[2, 4], f32>, !w -> !nn.tensor<[2, 16], f32>
  %up = nn.contract "mk,kn->mn" %x, %b : !nn.tensor<[2, 4], f32>, !w -> !nn.tensor<[2, 16], f32>
  %y = nn.elementwise mul %gate, %up
      : !nn.tensor<[2, 16], f32>, !nn.tensor<[2, 16], f32> -> !nn.tensor<[2, 16], f32>
  return %y : !nn.tensor<[2, 16], f32>
}

// CHECK-LABEL: func @a_norm_with_another_reader_stays_apart
// CHECK-COUNT-2: nn.fused
func.func @a_norm_with_another_reader_stays_apart(%x: !x) -> (!y, !x) {
  %a = nn.constant dense<1.0> : tensor<4x16xf32>
  %sum = nn.reduce add %x [1] : !x -> !one
  %kept = nn.reshape %sum : !one -> !nn.tensor<[1, 1], f32>
  %normed = nn.elementwise div %x, %kept : !x, !nn.tensor<[1, 1], f32> -> !x
  %y = nn.contract "mk,kn->mn" %normed, %a : !x, !w -> !y
  return %y, %normed : !y, !x
}

// CHECK-LABEL: func @halves_are_paired
// CHECK:         nn.contract {{.+}} {nn.paired_axis = 1 : i64} {{.+}} -> !nn.tensor<[1, 2, 8], f32>
// CHECK-NOT:     nn.fused
// CHECK:         nn.elementwise mul {{.+}} {nn.stored_at = #nn<exprs[0, 8*d1 + d2]>}
func.func @halves_are_paired(%x: !x) -> !half {
  %a = nn.constant dense<1.0> : tensor<4x16xf32>
  %both = nn.contract "mk,kn->mn" %x, %a : !x, !w -> !y
  %low = nn.view %both [d0, d1] : !y -> !half
  %high = nn.view %both [d0, d1 + 8] : !y -> !half
  %y = nn.elementwise mul %low, %high : !half, !half -> !half
  return %y : !half
}

// CHECK-LABEL: func @neighbours_are_no_pair
// CHECK-COUNT-2: nn.fused
func.func @neighbours_are_no_pair(%x: !x) -> !half {
  %a = nn.constant dense<1.0> : tensor<4x16xf32>
  %both = nn.contract "mk,kn->mn" %x, %a : !x, !w -> !y
  %low = nn.view %both [d0, d1] : !y -> !half
  %high = nn.view %both [d0, d1 + 1] : !y -> !half
  %y = nn.elementwise mul %low, %high : !half, !half -> !half
  return %y : !half
}
