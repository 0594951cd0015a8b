// RUN: vkmlc-opt %s --choose-layouts | FileCheck %s

// An op whose operands are followed directly by " :" has no layout, and so is row-major.

!image = !nn.tensor<[2, 4, 4], f32>
!filter = !nn.tensor<[4, 4, 1], f32>
!line = !nn.tensor<[1, 2, 7], f32>
!wideFilter = !nn.tensor<[12, 2, 3], f32>
!narrowFilter = !nn.tensor<[3, 2, 3], f32>
!square = !nn.tensor<[16, 16], f32>
!cube = !nn.tensor<[16, 16, 16], f32>
!row = !nn.tensor<[1, 16], f32>
!eight = !nn.tensor<[1, 8, 8], f32>
!seven = !nn.tensor<[1, 7, 7], f32>

// A block holds 3 taps of 2 input channels of 8 output channels.
// CHECK-LABEL: func @filter_is_packed_in_blocks_of_eight_channels
// CHECK-NEXT:    nn.constant {nn.layout = #nn<exprs[8*d1 + 16*d2 + 48*floordiv(d0, 8) + mod(d0, 8)]>}
// CHECK-NEXT:    nn.conv {{.*}} {nn.layout = #nn<exprs[d1 + 12*d2]>}
func.func @filter_is_packed_in_blocks_of_eight_channels(%x: !line) -> !nn.tensor<[1, 12, 5], f32> {
  %w = nn.constant dense<1.0> : tensor<12x2x3xf32>
  %y = nn.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1
      : !line, !wideFilter -> !nn.tensor<[1, 12, 5], f32>
  return %y : !nn.tensor<[1, 12, 5], f32>
}

// CHECK-LABEL: func @few_channels_are_not_padded
// CHECK-NEXT:    nn.constant {nn.layout = #nn<exprs[d0 + 3*d1 + 6*d2]>}
func.func @few_channels_are_not_padded(%x: !line) -> !nn.tensor<[1, 3, 5], f32> {
  %w = nn.constant dense<1.0> : tensor<3x2x3xf32>
  %y = nn.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1
      : !line, !narrowFilter -> !nn.tensor<[1, 3, 5], f32>
  return %y : !nn.tensor<[1, 3, 5], f32>
}

// CHECK-LABEL: func @constant_input_and_single_channel_stay_row_major
// CHECK-NEXT:    nn.constant dense
// CHECK-NEXT:    nn.conv {{.*}} groups 1 :
func.func @constant_input_and_single_channel_stay_row_major(%w: !nn.tensor<[1, 2, 3], f32>)
    -> !nn.tensor<[1, 1, 5], f32> {
  %x = nn.constant dense<1.0> : tensor<1x2x7xf32>
  %y = nn.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1
      : !line, !nn.tensor<[1, 2, 3], f32> -> !nn.tensor<[1, 1, 5], f32>
  return %y : !nn.tensor<[1, 1, 5], f32>
}

// CHECK-LABEL: func @matrix_is_packed_along_its_output_axis
// CHECK-NEXT:    %[[W:.+]] = nn.constant {nn.layout = #nn<exprs[8*d1 + 128*floordiv(d0, 8) + mod(d0, 8)]>}
// CHECK-NEXT:    nn.contract "mk,nk->mn" %arg0, %[[W]] :
func.func @matrix_is_packed_along_its_output_axis(%x: !square) -> !square {
  %w = nn.constant dense<1.0> : tensor<16x16xf32>
  %y = nn.contract "mk,nk->mn" %x, %w : !square, !square -> !square
  return %y : !square
}

// CHECK-LABEL: func @weights_on_the_left_put_their_axis_innermost
// CHECK-NEXT:    nn.constant {nn.layout = #nn<exprs[8*d1 + 128*floordiv(d0, 8) + mod(d0, 8)]>}
// CHECK-NEXT:    nn.contract {{.*}} {nn.layout = #nn<exprs[d0 + 16*d1]>}
func.func @weights_on_the_left_put_their_axis_innermost(%x: !square) -> !square {
  %w = nn.constant dense<1.0> : tensor<16x16xf32>
  %y = nn.contract "mk,kn->mn" %w, %x : !square, !square -> !square
  return %y : !square
}

// CHECK-LABEL: func @batch_axis_of_weights_is_outermost
// CHECK-NEXT:    nn.constant {nn.layout = #nn<exprs[256*d0 + 8*d1 + 128*floordiv(d2, 8) + mod(d2, 8)]>}
func.func @batch_axis_of_weights_is_outermost(%x: !cube) -> !cube {
  %w = nn.constant dense<1.0> : tensor<16x16x16xf32>
  %y = nn.contract "bmk,bkn->bmn" %x, %w : !cube, !cube -> !cube
  return %y : !cube
}

// CHECK-LABEL: func @weights_with_no_output_channels_stay_row_major
// CHECK-NEXT:    nn.constant dense
func.func @weights_with_no_output_channels_stay_row_major(%x: !square) -> !nn.tensor<[16, 1], f32> {
  %w = nn.constant dense<1.0> : tensor<1x16xf32>
  %y = nn.contract "mk,nk->mn" %x, %w : !square, !row -> !nn.tensor<[16, 1], f32>
  return %y : !nn.tensor<[16, 1], f32>
}

// CHECK-LABEL: func @first_reader_decides_for_shared_weights
// CHECK-NEXT:    nn.constant {nn.layout = #nn<exprs[8*d0 + 128*floordiv(d1, 8) + mod(d1, 8)]>}
func.func @first_reader_decides_for_shared_weights(%x: !square) -> !square {
  %w = nn.constant dense<1.0> : tensor<16x16xf32>
  %h = nn.contract "mk,kn->mn" %x, %w : !square, !square -> !square
  %y = nn.contract "mk,nk->mn" %h, %w : !square, !square -> !square
  return %y : !square
}

// CHECK-LABEL: func @channels_stay_innermost_after_a_conv
// CHECK-NEXT:    nn.conv {{.*}} {nn.layout = #nn<exprs[16*d0 + d1 + 4*d2]>}
// CHECK-NEXT:    nn.elementwise add {{.*}} {nn.layout = #nn<exprs[16*d0 + d1 + 4*d2]>}
// CHECK-NEXT:    nn.softmax {{.*}} {nn.layout = #nn<exprs[16*d0 + d1 + 4*d2]>}
// CHECK-NEXT:    nn.concat {{.*}} {nn.layout = #nn<exprs[32*d0 + d1 + 8*d2]>}
func.func @channels_stay_innermost_after_a_conv(%x: !image, %w: !filter)
    -> !nn.tensor<[2, 8, 4], f32> {
  %c = nn.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : !image, !filter -> !image
  %a = nn.elementwise add %x, %c : !image, !image -> !image
  %s = nn.softmax %a [2] : !image -> !image
  %y = nn.concat %x, %s axis 1 : !image, !image -> !nn.tensor<[2, 8, 4], f32>
  return %y : !nn.tensor<[2, 8, 4], f32>
}

// CHECK-LABEL: func @inner_axis_is_followed_through_a_transpose
// CHECK:         nn.transpose %{{.+}} [1, 2, 0] :
// CHECK-NEXT:    nn.elementwise exp {{.*}} {nn.layout = #nn<exprs[d0 + 8*d1 + 4*d2]>}
func.func @inner_axis_is_followed_through_a_transpose(%x: !image, %w: !filter)
    -> !nn.tensor<[4, 4, 2], f32> {
  %c = nn.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : !image, !filter -> !image
  %t = nn.transpose %c [1, 2, 0] : !image -> !nn.tensor<[4, 4, 2], f32>
  %y = nn.elementwise exp %t : !nn.tensor<[4, 4, 2], f32> -> !nn.tensor<[4, 4, 2], f32>
  return %y : !nn.tensor<[4, 4, 2], f32>
}

// CHECK-LABEL: func @split_inner_axis_passes_to_its_fastest_part
// CHECK:         nn.elementwise exp {{.*}} {nn.layout = #nn<exprs[16*d0 + 8*d1 + d2 + 2*d3]>}
func.func @split_inner_axis_passes_to_its_fastest_part(%x: !image, %w: !filter)
    -> !nn.tensor<[2, 2, 2, 4], f32> {
  %c = nn.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : !image, !filter -> !image
  %r = nn.reshape %c : !image -> !nn.tensor<[2, 2, 2, 4], f32>
  %y = nn.elementwise exp %r : !nn.tensor<[2, 2, 2, 4], f32> -> !nn.tensor<[2, 2, 2, 4], f32>
  return %y : !nn.tensor<[2, 2, 2, 4], f32>
}

// CHECK-LABEL: func @reduce_keeps_the_inner_axis_unless_it_removes_it
// CHECK:         nn.reduce max %{{.+}} [0] {nn.layout = #nn<exprs[d0 + 4*d1]>}
// CHECK-NEXT:    nn.reduce max %{{.+}} [1] :
func.func @reduce_keeps_the_inner_axis_unless_it_removes_it(%x: !image, %w: !filter)
    -> (!nn.tensor<[4, 4], f32>, !nn.tensor<[2, 4], f32>) {
  %c = nn.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : !image, !filter -> !image
  %kept = nn.reduce max %c [0] : !image -> !nn.tensor<[4, 4], f32>
  %removed = nn.reduce max %c [1] : !image -> !nn.tensor<[2, 4], f32>
  return %kept, %removed : !nn.tensor<[4, 4], f32>, !nn.tensor<[2, 4], f32>
}

// CHECK-LABEL: func @wide_input_of_a_conv_has_channels_innermost
// CHECK-NEXT:    nn.elementwise exp %arg0 {nn.layout = #nn<exprs[d1 + 8*d2]>}
func.func @wide_input_of_a_conv_has_channels_innermost(%x: !eight, %w: !nn.tensor<[8, 8, 1], f32>)
    -> !eight {
  %e = nn.elementwise exp %x : !eight -> !eight
  %y = nn.conv %e, %w strides [1] dilations [1] pads [0, 0] groups 1
      : !eight, !nn.tensor<[8, 8, 1], f32> -> !eight
  return %y : !eight
}

// CHECK-LABEL: func @narrow_input_of_a_conv_stays_row_major
// CHECK-NEXT:    nn.elementwise exp %arg0 :
func.func @narrow_input_of_a_conv_stays_row_major(%x: !seven, %w: !nn.tensor<[7, 7, 1], f32>)
    -> !seven {
  %e = nn.elementwise exp %x : !seven -> !seven
  %y = nn.conv %e, %w strides [1] dilations [1] pads [0, 0] groups 1
      : !seven, !nn.tensor<[7, 7, 1], f32> -> !seven
  return %y : !seven
}

// CHECK-LABEL: func @layout_may_be_symbolic
// CHECK-NEXT:    nn.conv {{.*}} {nn.layout = #nn<exprs[4*L*d0 + d1 + 4*d2]>}
func.func @layout_may_be_symbolic(%x: !nn.tensor<[N, 4, L], f32>, %w: !filter)
    -> !nn.tensor<[N, 4, L], f32> {
  %y = nn.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1
      : !nn.tensor<[N, 4, L], f32>, !filter -> !nn.tensor<[N, 4, L], f32>
  return %y : !nn.tensor<[N, 4, L], f32>
}

!terms = !nn.tensor<[5, 1, 1, 6], f32>
!state = !nn.tensor<[1, 1, 1, 2], f32>
!states = !nn.tensor<[5, 1, 1, 1, 2], f32>
// CHECK-LABEL: func @recurrent_weights_lie_along_their_sums
// CHECK-NEXT:    nn.constant {nn.layout = #nn<exprs[{{.*}}d1 + 6*d2]>}
func.func @recurrent_weights_lie_along_their_sums(%x: !terms, %h: !state) -> !states {
  %w = nn.constant dense<1.0> : tensor<1x6x2xf32>
  %y = nn.recur "gru" %x, %w, %h : !terms, !nn.tensor<[1, 6, 2], f32>, !state -> !states
  return %y : !states
}

!few = !nn.tensor<[2, 8, 4, 4], f32>
!many = !nn.tensor<[n, 8, 4, 4], f32>
!boxes = !nn.tensor<[1, 7], f32>
!bins = !nn.tensor<[1, 8, 1, 1], f32>
// CHECK-LABEL: func @sampled_images_have_channels_outermost_only_if_they_may_need_cutting
// CHECK-NEXT:    copy %arg0 {nn.layout = #nn<exprs[128*d0 + d1 + 32*d2 + 8*d3]>}
// CHECK-NEXT:    copy %arg1 {nn.layout = #nn<exprs[{{.*}}16*n*d1
func.func @sampled_images_have_channels_outermost_only_if_they_may_need_cutting(
    %x: !few, %y: !many, %boxes: !boxes) -> (!bins, !bins) {
  %small = nn.elementwise copy %x : !few -> !few
  %large = nn.elementwise copy %y : !many -> !many
  %a = nn.align add %small, %boxes : !few, !boxes -> !bins
  %b = nn.align add %large, %boxes : !many, !boxes -> !bins
  return %a, %b : !bins, !bins
}
