// RUN: vkmlc-opt %s --simplify-views | FileCheck %s

!square = !nn.tensor<[6, 6], f32>
!half = !nn.tensor<[6, 3], f32>
!wide = !nn.tensor<[6, 12], f32>
!wider = !nn.tensor<[6, 18], f32>
!tall = !nn.tensor<[12, 6], f32>
!line = !nn.tensor<[6], f32>
!none = !nn.tensor<[6, 0], f32>
!index = !nn.tensor<[], i64>
!indices = !nn.tensor<[3], i64>
!noIndices = !nn.tensor<[0], i64>
!table = !nn.tensor<[1, 3], i64>

// CHECK-LABEL: func @evenly_spaced_gather_is_a_view
// CHECK-NEXT:    %[[Y:.+]] = nn.view %arg0 [d0, 2*d1 + 1] :
// CHECK-NEXT:    return %[[Y]]
func.func @evenly_spaced_gather_is_a_view(%x: !square) -> !half {
  %i = nn.constant dense<[1, 3, 5]> : tensor<3xi64>
  %y = nn.gather %x, %i axis 1 : !square, !indices -> !half
  return %y : !half
}

// CHECK-LABEL: func @negative_indices_count_from_the_end
// CHECK-NEXT:    nn.view %arg0 [d0, -2*d1 + 5] :
func.func @negative_indices_count_from_the_end(%x: !square) -> !half {
  %i = nn.constant dense<[-1, 3, -5]> : tensor<3xi64>
  %y = nn.gather %x, %i axis 1 : !square, !indices -> !half
  return %y : !half
}

// CHECK-LABEL: func @index_out_of_range_is_clamped
// CHECK-NEXT:    nn.view %arg0 [d0, d1 + 3] :
func.func @index_out_of_range_is_clamped(%x: !square) -> !half {
  %i = nn.constant dense<[3, 4, 9223372036854775807]> : tensor<3xi64>
  %y = nn.gather %x, %i axis 1 : !square, !indices -> !half
  return %y : !half
}

// CHECK-LABEL: func @scalar_index_removes_the_axis
// CHECK-NEXT:    nn.view %arg0 [2, d0] :
func.func @scalar_index_removes_the_axis(%x: !square) -> !line {
  %i = nn.constant dense<2> : tensor<i64>
  %y = nn.gather %x, %i axis 0 : !square, !index -> !line
  return %y : !line
}

// CHECK-LABEL: func @last_of_a_symbolic_axis_is_a_view
// CHECK-NEXT:    nn.view %arg0 [N{1 to 8} - 1, d0] :
func.func @last_of_a_symbolic_axis_is_a_view(%x: !nn.tensor<[N{1 to 8}, 6], f32>) -> !line {
  %i = nn.constant dense<-1> : tensor<i64>
  %y = nn.gather %x, %i axis 0 : !nn.tensor<[N{1 to 8}, 6], f32>, !index -> !line
  return %y : !line
}

// CHECK-LABEL: func @gather_of_everything_vanishes
// CHECK-NEXT:    return %arg0
func.func @gather_of_everything_vanishes(%x: !half) -> !half {
  %i = nn.constant dense<[0, 1, 2]> : tensor<3xi64>
  %y = nn.gather %x, %i axis 1 : !half, !indices -> !half
  return %y : !half
}

// CHECK-LABEL: func @uneven_gather_stays
// CHECK:         nn.gather
func.func @uneven_gather_stays(%x: !square) -> !half {
  %i = nn.constant dense<[0, 1, 3]> : tensor<3xi64>
  %y = nn.gather %x, %i axis 1 : !square, !indices -> !half
  return %y : !half
}

// CHECK-LABEL: func @gather_that_wraps_around_stays
// CHECK:         nn.gather
func.func @gather_that_wraps_around_stays(%x: !square) -> !half {
  %i = nn.constant dense<[-1, 0, 1]> : tensor<3xi64>
  %y = nn.gather %x, %i axis 1 : !square, !indices -> !half
  return %y : !half
}

// CHECK-LABEL: func @gather_at_unknown_indices_stays
// CHECK:         nn.gather
func.func @gather_at_unknown_indices_stays(%x: !square, %i: !indices) -> !half {
  %y = nn.gather %x, %i axis 1 : !square, !indices -> !half
  return %y : !half
}

// CHECK-LABEL: func @gather_by_a_table_stays
// CHECK:         nn.gather
func.func @gather_by_a_table_stays(%x: !line) -> !nn.tensor<[1, 3], f32> {
  %i = nn.constant dense<[[0, 1, 2]]> : tensor<1x3xi64>
  %y = nn.gather %x, %i axis 0 : !line, !table -> !nn.tensor<[1, 3], f32>
  return %y : !nn.tensor<[1, 3], f32>
}

// CHECK-LABEL: func @gather_of_nothing_stays
// CHECK:         nn.gather
func.func @gather_of_nothing_stays(%x: !square) -> !none {
  %i = nn.constant dense<> : tensor<0xi64>
  %y = nn.gather %x, %i axis 1 : !square, !noIndices -> !none
  return %y : !none
}

// CHECK-LABEL: func @slices_in_order_are_their_whole
// CHECK-NEXT:    %[[Y:.+]] = nn.concat %arg1, %arg0, %arg1 axis 1
// CHECK-NEXT:    return %[[Y]]
func.func @slices_in_order_are_their_whole(%x: !square, %other: !half) -> !wide {
  %a = nn.view %x [d0, d1] : !square -> !half
  %b = nn.view %x [d0, d1 + 3] : !square -> !half
  %y = nn.concat %other, %a, %b, %other axis 1 : !half, !half, !half, !half -> !wide
  return %y : !wide
}

// CHECK-LABEL: func @swapped_slices_stay
// CHECK-NEXT:    %[[A:.+]] = nn.view %arg0 [d0, d1] :
// CHECK-NEXT:    %[[B:.+]] = nn.view %arg0 [d0, d1 + 3] :
// CHECK-NEXT:    nn.concat %[[B]], %[[A]] axis 1
func.func @swapped_slices_stay(%x: !square) -> !square {
  %a = nn.view %x [d0, d1] : !square -> !half
  %b = nn.view %x [d0, d1 + 3] : !square -> !half
  %y = nn.concat %b, %a axis 1 : !half, !half -> !square
  return %y : !square
}

// CHECK-LABEL: func @slices_of_two_tensors_stay
// CHECK:         nn.concat
func.func @slices_of_two_tensors_stay(%x: !square, %z: !square) -> !square {
  %a = nn.view %x [d0, d1] : !square -> !half
  %b = nn.view %z [d0, d1 + 3] : !square -> !half
  %y = nn.concat %a, %b axis 1 : !half, !half -> !square
  return %y : !square
}

// CHECK-LABEL: func @slices_that_leave_out_rows_stay
// CHECK:         nn.concat
func.func @slices_that_leave_out_rows_stay(%x: !tall) -> !square {
  %a = nn.view %x [d0, d1] : !tall -> !half
  %b = nn.view %x [d0, d1 + 3] : !tall -> !half
  %y = nn.concat %a, %b axis 1 : !half, !half -> !square
  return %y : !square
}

// CHECK-LABEL: func @slices_joined_on_another_axis_stay
// CHECK:         nn.concat
func.func @slices_joined_on_another_axis_stay(%x: !square) -> !nn.tensor<[12, 3], f32> {
  %a = nn.view %x [d0, d1] : !square -> !half
  %b = nn.view %x [d0, d1 + 3] : !square -> !half
  %y = nn.concat %a, %b axis 0 : !half, !half -> !nn.tensor<[12, 3], f32>
  return %y : !nn.tensor<[12, 3], f32>
}

// CHECK-LABEL: func @empty_parts_are_dropped
// CHECK-NEXT:    return %arg0
func.func @empty_parts_are_dropped(%x: !square, %none: !none) -> !square {
  %y = nn.concat %none, %x, %none axis 1 : !none, !square, !none -> !square
  return %y : !square
}

// CHECK-LABEL: func @concat_of_only_empty_parts_stays
// CHECK-NEXT:    nn.concat %arg0, %arg0
func.func @concat_of_only_empty_parts_stays(%none: !none) -> !none {
  %y = nn.concat %none, %none axis 1 : !none, !none -> !none
  return %y : !none
}

// CHECK-LABEL: func @growing_concats_extend_each_other
// CHECK-NEXT:    %[[TWO:.+]] = nn.concat %arg0, %arg1 axis 1
// CHECK-NEXT:    %[[THREE:.+]] = nn.concat %[[TWO]], %arg2 axis 1
// CHECK-NEXT:    nn.concat %[[THREE]], %arg0 axis 1
func.func @growing_concats_extend_each_other(%a: !square, %b: !square, %c: !square)
    -> (!wide, !wider, !nn.tensor<[6, 24], f32>) {
  %two = nn.concat %a, %b axis 1 : !square, !square -> !wide
  %three = nn.concat %a, %b, %c axis 1 : !square, !square, !square -> !wider
  %four = nn.concat %a, %b, %c, %a axis 1
      : !square, !square, !square, !square -> !nn.tensor<[6, 24], f32>
  return %two, %three, %four : !wide, !wider, !nn.tensor<[6, 24], f32>
}

// CHECK-LABEL: func @concat_on_another_axis_is_not_extended
// CHECK-NEXT:    nn.concat %arg0, %arg1 axis 0
// CHECK-NEXT:    nn.concat %arg0, %arg1, %arg2 axis 1
func.func @concat_on_another_axis_is_not_extended(%a: !square, %b: !square, %c: !square)
    -> (!tall, !wider) {
  %two = nn.concat %a, %b axis 0 : !square, !square -> !tall
  %three = nn.concat %a, %b, %c axis 1 : !square, !square, !square -> !wider
  return %two, %three : !tall, !wider
}

// CHECK-LABEL: func @concat_in_another_order_is_not_extended
// CHECK-NEXT:    nn.concat %arg1, %arg0 axis 1
// CHECK-NEXT:    nn.concat %arg0, %arg1, %arg2 axis 1
func.func @concat_in_another_order_is_not_extended(%a: !square, %b: !square, %c: !square)
    -> (!wide, !wider) {
  %two = nn.concat %b, %a axis 1 : !square, !square -> !wide
  %three = nn.concat %a, %b, %c axis 1 : !square, !square, !square -> !wider
  return %two, %three : !wide, !wider
}

// CHECK-LABEL: func @later_concat_is_not_extended
// CHECK-NEXT:    nn.concat %arg0, %arg1, %arg2 axis 1
// CHECK-NEXT:    nn.concat %arg0, %arg1 axis 1
func.func @later_concat_is_not_extended(%a: !square, %b: !square, %c: !square) -> (!wide, !wider) {
  %three = nn.concat %a, %b, %c axis 1 : !square, !square, !square -> !wider
  %two = nn.concat %a, %b axis 1 : !square, !square -> !wide
  return %two, %three : !wide, !wider
}

// CHECK-LABEL: func @swapped_halves_are_a_view
// CHECK-NEXT:    %[[V:.+]] = nn.view %arg0 [d0, d1 - 6*floordiv(d1, 3) + 3]
// CHECK-NEXT:    nn.elementwise exp %[[V]]
func.func @swapped_halves_are_a_view(%x: !square) -> !square {
  %low = nn.view %x [d0, d1] : !square -> !half
  %high = nn.view %x [d0, d1 + 3] : !square -> !half
  %c = nn.concat %high, %low axis 1 : !half, !half -> !square
  %y = nn.elementwise exp %c : !square -> !square
  return %y : !square
}

// CHECK-LABEL: func @negated_half_becomes_a_sign
// CHECK-NEXT:    %[[V:.+]] = nn.view %arg0 [d0, d1 - 6*floordiv(d1, 3) + 3]
// CHECK-NEXT:    %[[SIGNS:.+]] = nn.iota 2*floordiv(d1, 3) - 1 : !nn.tensor<[1, 6], f32>
// CHECK-NEXT:    nn.elementwise mul %[[V]], %[[SIGNS]]
func.func @negated_half_becomes_a_sign(%x: !square) -> !square {
  %low = nn.view %x [d0, d1] : !square -> !half
  %high = nn.view %x [d0, d1 + 3] : !square -> !half
  %n = nn.elementwise neg %high : !half -> !half
  %c = nn.concat %n, %low axis 1 : !half, !half -> !square
  %y = nn.elementwise exp %c : !square -> !square
  return %y : !square
}

// CHECK-LABEL: func @halves_of_two_tensors_stay
// CHECK:         nn.concat
func.func @halves_of_two_tensors_stay(%x: !square, %z: !square) -> !square {
  %low = nn.view %z [d0, d1] : !square -> !half
  %high = nn.view %x [d0, d1 + 3] : !square -> !half
  %n = nn.elementwise neg %high : !half -> !half
  %c = nn.concat %n, %low axis 1 : !half, !half -> !square
  %y = nn.elementwise exp %c : !square -> !square
  return %y : !square
}

// CHECK-LABEL: func @halves_at_a_varying_distance_stay
// CHECK:         nn.concat
func.func @halves_at_a_varying_distance_stay(%x: !square) -> !square {
  %low = nn.view %x [d0, d1] : !square -> !half
  %high = nn.view %x [d0, 5 - d1] : !square -> !half
  %n = nn.elementwise neg %high : !half -> !half
  %c = nn.concat %n, %low axis 1 : !half, !half -> !square
  %y = nn.elementwise exp %c : !square -> !square
  return %y : !square
}

// CHECK-LABEL: func @halves_with_a_heavy_reader_stay
// CHECK:         nn.concat
func.func @halves_with_a_heavy_reader_stay(%x: !square) -> !square {
  %low = nn.view %x [d0, d1] : !square -> !half
  %high = nn.view %x [d0, d1 + 3] : !square -> !half
  %n = nn.elementwise neg %high : !half -> !half
  %c = nn.concat %n, %low axis 1 : !half, !half -> !square
  %y = nn.softmax %c [1] : !square -> !square
  return %y : !square
}

!short = !nn.tensor<[6, 6], f16>
!shortHalf = !nn.tensor<[6, 3], f16>

// CHECK-LABEL: func @halves_of_float16_stay
// CHECK:         nn.concat
func.func @halves_of_float16_stay(%x: !short) -> !short {
  %low = nn.view %x [d0, d1] : !short -> !shortHalf
  %high = nn.view %x [d0, d1 + 3] : !short -> !shortHalf
  %n = nn.elementwise neg %high : !shortHalf -> !shortHalf
  %c = nn.concat %n, %low axis 1 : !shortHalf, !shortHalf -> !short
  %y = nn.elementwise abs %c : !short -> !short
  return %y : !short
}

// CHECK-LABEL: func @unequal_parts_stay
// CHECK:         nn.concat
func.func @unequal_parts_stay(%x: !square) -> !square {
  %low = nn.view %x [d0, d1] : !square -> !nn.tensor<[6, 4], f32>
  %high = nn.view %x [d0, d1 + 4] : !square -> !nn.tensor<[6, 2], f32>
  %c = nn.concat %high, %low axis 1 : !nn.tensor<[6, 2], f32>, !nn.tensor<[6, 4], f32> -> !square
  %y = nn.elementwise exp %c : !square -> !square
  return %y : !square
}
