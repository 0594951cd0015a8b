// RUN: vkmlc-opt %s --use-winograd | FileCheck %s --implicit-check-not=nn.transform

!filter = !nn.tensor<[32, 32, 3, 3], f32>

// CHECK-LABEL: func @sides_of_four_take_tiles_of_four
// CHECK:         nn.view %arg0 [d0, d1, d2 - 1, d3 - 1] fill
// CHECK-NEXT:    nn.transform {{.*}} rows 6 step 4 {{.*}} -> !nn.tensor<[1, 32, 36, 42], f32>
// CHECK-NEXT:    nn.transform {{.*}} rows 6 step 3 {{.*}} -> !nn.tensor<[32, 32, 6, 6], f32>
// CHECK:         nn.contract "ijtc,kcij->ijtk" {{.*}} -> !nn.tensor<[6, 6, 42, 32], f32>
// CHECK:         nn.transform {{.*}} rows 4 step 6 {nn.fp16} {{.*}} -> !nn.tensor<[1, 32, 24, 28], f32>
!a = !nn.tensor<[1, 32, 24, 28], f32>
!b = !nn.tensor<[1, 32, 14, 14], f32>
!odd = !nn.tensor<[1, 32, 25, 25], f32>
!few = !nn.tensor<[1, 32, 8, 8], f32>
!huge = !nn.tensor<[N{1 to 4096}, 32, 24, 24], f32>
!batch = !nn.tensor<[N, 32, 24, 24], f32>
!any = !nn.tensor<[N, 32, H{1 to 32767}, W], f32>
!counted = !nn.tensor<[n{0 to 8}, 32, 24, 24], f32>
func.func @sides_of_four_take_tiles_of_four(%x: !a) -> !a {
  %w = nn.constant dense<1.0> : tensor<32x32x3x3xf32>
  %y = nn.conv %x, %w strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 1 {nn.fp16} : !a, !filter -> !a
  return %y : !a
}

// CHECK-LABEL: func @even_sides_take_tiles_of_two
// CHECK:         nn.transform {{.*}} rows 4 step 2
// CHECK:         nn.transform {{.*}} rows 4 step 3
// CHECK:         nn.transform {{.*}} rows 2 step 4
func.func @even_sides_take_tiles_of_two(%x: !b) -> !b {
  %w = nn.constant dense<1.0> : tensor<32x32x3x3xf32>
  %y = nn.conv %x, %w strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 1 : !b, !filter -> !b
  return %y : !b
}

// CHECK-LABEL: func @at_a_symbolic_batch_each_tile_lies_in_one_place
// CHECK:         nn.transform {{.*}} rows 6 step 4 {{.*}} -> !nn.tensor<[N, 32, 36, 36], f32>
// CHECK:         nn.transform {{.*}} rows 6 step 3
// CHECK:         nn.contract "ijytc,kcij->ijytk" {{.*}} + 41472*d2 + 1152*d3 + {{.*}} -> !nn.tensor<[6, 6, N, 36, 32], f32>
// CHECK:         %[[Y:.+]] = nn.transform {{.*}} rows 4 step 6
// CHECK-NEXT:    return %[[Y]]
func.func @at_a_symbolic_batch_each_tile_lies_in_one_place(%x: !batch) -> !batch {
  %w = nn.constant dense<1.0> : tensor<32x32x3x3xf32>
  %y = nn.conv %x, %w strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 1 : !batch, !filter -> !batch
  return %y : !batch
}

// CHECK-LABEL: func @symbolic_sides_are_cut_from_whole_tiles
// CHECK:         nn.transform {{.*}} rows 6 step 4
// CHECK:         nn.transform {{.*}} rows 6 step 3
// CHECK:         nn.contract "ijnytc,kcij->ijnytk"
// CHECK:         nn.transform {{.*}} rows 4 step 6 {nn.layout
// CHECK-NEXT:    nn.view {{.*}} -> !nn.tensor<[N, 32, H{1 to 32767}, W], f32>
// CHECK-NEXT:    nn.elementwise copy {{.*}} {nn.fp16}
func.func @symbolic_sides_are_cut_from_whole_tiles(%x: !any) -> !any {
  %w = nn.constant dense<1.0> : tensor<32x32x3x3xf32>
  %y = nn.conv %x, %w strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 1 {nn.fp16} : !any, !filter -> !any
  return %y : !any
}

// CHECK-LABEL: func @where_fp16_is_no_faster_the_tiles_are_fp32
// CHECK:         nn.transform {{.*}} rows 6 step 4 {nn.layout
// CHECK-NEXT:    nn.transform {{.*}} rows 6 step 3 {nn.layout
// CHECK-NOT:     nn.operand_type
// CHECK:         nn.transform {{.*}} rows 4 step 6
func.func @where_fp16_is_no_faster_the_tiles_are_fp32(%x: !a) -> !a {
  %h = nn.constant {nn.fp16} dense<1.0> : tensor<32x32x3x3xf16>
  %w = nn.elementwise cast %h : !nn.tensor<[32, 32, 3, 3], f16> -> !filter
  %y = nn.conv %x, %w strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 1 {nn.operand_type = f16} : !a, !filter -> !a
  return %y : !a
}

// CHECK-LABEL: func @narrow_filters_of_an_fp32_layer_stay
// CHECK:         nn.conv
func.func @narrow_filters_of_an_fp32_layer_stay(%x: !a) -> !a {
  %h = nn.constant dense<1.0> : tensor<32x32x3x3xf16>
  %w = nn.elementwise cast %h : !nn.tensor<[32, 32, 3, 3], f16> -> !filter
  %y = nn.conv %x, %w strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 1 : !a, !filter -> !a
  return %y : !a
}

// CHECK-LABEL: func @what_follows_a_count_stays
// CHECK:         nn.conv
func.func @what_follows_a_count_stays(%x: !counted) -> !counted attributes {nn.counts = #nn<exprs[n{0 to 8}]>} {
  %w = nn.constant dense<1.0> : tensor<32x32x3x3xf32>
  %y = nn.conv %x, %w strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 1 : !counted, !filter -> !counted
  return %y : !counted
}

// CHECK-LABEL: func @a_direct_convolution_stays
// CHECK-NOT:     nn.transform
// CHECK:         nn.conv
func.func @a_direct_convolution_stays(%x: !b) -> !b {
  %w = nn.constant dense<1.0> : tensor<32x32x3x3xf32>
  %y = nn.conv %x, %w strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 1 {nn.direct} : !b, !filter -> !b
  return %y : !b
}

// CHECK-LABEL: func @other_convolutions_stay
// CHECK-COUNT-7: nn.conv
func.func @other_convolutions_stay(%x: !a, %odd: !odd, %few: !few, %huge: !huge, %given: !filter)
    -> (!odd, !few, !huge, !a, !a, !a, !nn.tensor<[1, 32, 12, 14], f32>) {
  %w = nn.constant dense<1.0> : tensor<32x32x3x3xf32>
  %g = nn.constant dense<1.0> : tensor<32x16x3x3xf32>
  %0 = nn.conv %odd, %w strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 1 : !odd, !filter -> !odd
  %1 = nn.conv %few, %w strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 1 : !few, !filter -> !few
  %2 = nn.conv %huge, %w strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 1 : !huge, !filter -> !huge
  %3 = nn.conv %x, %given strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 1 : !a, !filter -> !a
  %4 = nn.conv %x, %w strides [1, 1] dilations [2, 2] pads [2, 2, 2, 2] groups 1 : !a, !filter -> !a
  %5 = nn.conv %x, %g strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 2 : !a, !nn.tensor<[32, 16, 3, 3], f32> -> !a
  %6 = nn.conv %x, %w strides [2, 2] dilations [1, 1] pads [1, 1, 1, 1] groups 1 : !a, !filter -> !nn.tensor<[1, 32, 12, 14], f32>
  return %0, %1, %2, %3, %4, %5, %6 : !odd, !few, !huge, !a, !a, !a, !nn.tensor<[1, 32, 12, 14], f32>
}
