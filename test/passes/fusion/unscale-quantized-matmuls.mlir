// RUN: vkmlc-opt %s --unscale-quantized-matmuls | FileCheck %s --implicit-check-not=nn.operand_type

// Equal sides: a scale on the wrong axis would still pass the verifier.
!bytes = !nn.tensor<[16, 16], i8>
!unsigned = !nn.tensor<[16, 16], ui8>
!ints = !nn.tensor<[16, 16], i32>
!x = !nn.tensor<[16, 16], f32>
!row = !nn.tensor<[1, 16], f32>
!one = !nn.tensor<[1, 1], f32>

// CHECK-LABEL: func @scales_move_after_the_product
// CHECK:         %[[P:.+]] = nn.contract "mk,kn->mn" {{.*}} {nn.operand_type = i8} {{.*}} -> !nn.tensor<[16, 16], i32>
// CHECK:         %[[F:.+]] = nn.elementwise cast %[[P]]
// CHECK:         nn.elementwise mul %[[F]], {{.*}} !nn.tensor<[1, 16], f32>
func.func @scales_move_after_the_product(%q: !bytes, %scale: !row) -> !x {
  %w = nn.constant dense<3> : tensor<16x16xi8>
  %a = nn.elementwise cast %q : !bytes -> !x
  %b = nn.elementwise cast %w : !bytes -> !x
  %scaled = nn.elementwise mul %b, %scale : !x, !row -> !x
  %y = nn.contract "mk,kn->mn" %a, %scaled : !x, !x -> !x
  return %y : !x
}

// Each sum lacks 16 * 128 * 3.
// CHECK-LABEL: func @unsigned_bytes_are_moved_down
// CHECK:         %[[A:.+]] = nn.elementwise sub
// CHECK:         %[[P:.+]] = nn.contract "mk,kn->mn" %[[A]], {{.*}} {nn.operand_type = i8}
// CHECK-NEXT:    %[[C:.+]] = nn.constant dense<-6144>
// CHECK-NEXT:    nn.elementwise sub %[[P]], %[[C]]
func.func @unsigned_bytes_are_moved_down(%q: !unsigned) -> !ints {
  %w = nn.constant dense<3> : tensor<16x16xi8>
  %a = nn.elementwise cast %q : !unsigned -> !ints
  %b = nn.elementwise cast %w : !bytes -> !ints
  %y = nn.contract "mk,kn->mn" %a, %b : !ints, !ints -> !ints
  return %y : !ints
}

// CHECK-LABEL: func @other_products_stay
// CHECK-COUNT-4: nn.contract
func.func @other_products_stay(%q: !bytes, %x: !x, %scale: !row) -> (!x, !x, !x, !x) {
  %w = nn.constant dense<3> : tensor<16x16xi8>
  %a = nn.elementwise cast %q : !bytes -> !x
  %b = nn.elementwise cast %w : !bytes -> !x
  %scaledAlongSum = nn.elementwise mul %a, %scale : !x, !row -> !x
  %0 = nn.contract "mk,kn->mn" %scaledAlongSum, %b : !x, !x -> !x
  %fraction = nn.constant dense<0.5> : tensor<1x1xf32>
  %notWhole = nn.elementwise sub %a, %fraction : !x, !one -> !x
  %1 = nn.contract "mk,kn->mn" %notWhole, %b : !x, !x -> !x
  %2 = nn.contract "mk,kn->mn" %x, %b : !x, !x -> !x
  %3 = nn.contract "mk,kn->mn" %a, %a : !x, !x -> !x
  return %0, %1, %2, %3 : !x, !x, !x, !x
}

// CHECK-LABEL: func @filters_off_centre_need_the_sums_of_windows
// CHECK:         nn.conv %[[X:[^,]+]], {{.*}}nn.operand_type = i8
// CHECK:         %[[ONES:.+]] = nn.constant dense<1> : tensor<1x2x3x3xi32>
// CHECK:         nn.conv %[[X]], %[[ONES]]
func.func @filters_off_centre_need_the_sums_of_windows(%x: !nn.tensor<[1, 2, 5, 5], i8>) -> !nn.tensor<[1, 4, 3, 3], f32> {
  %w = nn.constant dense<3> : tensor<4x2x3x3xui8>
  %a = nn.elementwise cast %x : !nn.tensor<[1, 2, 5, 5], i8> -> !nn.tensor<[1, 2, 5, 5], f32>
  %b = nn.elementwise cast %w : !nn.tensor<[4, 2, 3, 3], ui8> -> !nn.tensor<[4, 2, 3, 3], f32>
  %y = nn.conv %a, %b strides [1, 1] dilations [1, 1] pads [0, 0, 0, 0] groups 1
    : !nn.tensor<[1, 2, 5, 5], f32>, !nn.tensor<[4, 2, 3, 3], f32> -> !nn.tensor<[1, 4, 3, 3], f32>
  return %y : !nn.tensor<[1, 4, 3, 3], f32>
}

// CHECK-LABEL: func @grouped_filters_off_centre_take_floats
// CHECK-NOT:     nn.operand_type
// CHECK:         return
func.func @grouped_filters_off_centre_take_floats(%x: !nn.tensor<[1, 4, 5, 5], i8>) -> !nn.tensor<[1, 4, 3, 3], f32> {
  %w = nn.constant dense<3> : tensor<4x2x3x3xui8>
  %a = nn.elementwise cast %x : !nn.tensor<[1, 4, 5, 5], i8> -> !nn.tensor<[1, 4, 5, 5], f32>
  %b = nn.elementwise cast %w : !nn.tensor<[4, 2, 3, 3], ui8> -> !nn.tensor<[4, 2, 3, 3], f32>
  %y = nn.conv %a, %b strides [1, 1] dilations [1, 1] pads [0, 0, 0, 0] groups 2
    : !nn.tensor<[1, 4, 5, 5], f32>, !nn.tensor<[4, 2, 3, 3], f32> -> !nn.tensor<[1, 4, 3, 3], f32>
  return %y : !nn.tensor<[1, 4, 3, 3], f32>
}
