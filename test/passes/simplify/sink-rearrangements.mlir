// RUN: vkmlc-opt %s --sink-rearrangements | FileCheck %s

// Equal sides: a wrong permutation would still pass the verifier. [1, 2, 0] undoes [2, 0, 1].
!cube = !nn.tensor<[4, 4, 4], f32>
!row = !nn.tensor<[1, 1, 4], f32>
!flat = !nn.tensor<[4, 16], f32>
!one = !nn.tensor<[1, 1], f32>

// CHECK-LABEL: func @transpose_sinks_below_a_whole_epilogue
// CHECK-NEXT:    %[[S:.+]] = nn.softmax
// CHECK-NEXT:    %[[E:.+]] = nn.elementwise exp %[[S]]
// CHECK-NEXT:    %[[N:.+]] = nn.elementwise neg %[[E]]
// CHECK-NEXT:    %[[Y:.+]] = nn.transpose %[[N]] [1, 2, 0]
// CHECK-NEXT:    return %[[Y]]
func.func @transpose_sinks_below_a_whole_epilogue(%x: !cube) -> !cube {
  %s = nn.softmax %x [2] : !cube -> !cube
  %t = nn.transpose %s [1, 2, 0] : !cube -> !cube
  %e = nn.elementwise exp %t : !cube -> !cube
  %y = nn.elementwise neg %e : !cube -> !cube
  return %y : !cube
}

// CHECK-LABEL: func @other_input_is_stretched_and_rearranged_backward
// CHECK-NEXT:    %[[S:.+]] = nn.softmax
// CHECK-NEXT:    %[[B:.+]] = nn.broadcast %arg1 : {{.*}} -> !nn.tensor<[4, 4, 4], f32>
// CHECK-NEXT:    %[[U:.+]] = nn.transpose %[[B]] [2, 0, 1]
// CHECK-NEXT:    %[[D:.+]] = nn.elementwise sub %[[U]], %[[S]]
// CHECK-NEXT:    nn.transpose %[[D]] [1, 2, 0]
func.func @other_input_is_stretched_and_rearranged_backward(%x: !cube, %row: !row) -> !cube {
  %s = nn.softmax %x [2] : !cube -> !cube
  %t = nn.transpose %s [1, 2, 0] : !cube -> !cube
  %y = nn.elementwise sub %row, %t : !row, !cube -> !cube
  return %y : !cube
}

// CHECK-LABEL: func @chain_is_undone_in_reverse_order
// CHECK-NEXT:    %[[S:.+]] = nn.softmax
// CHECK-NEXT:    %[[R:.+]] = nn.reshape %arg1 : {{.*}} -> !nn.tensor<[4, 4, 4], f32>
// CHECK-NEXT:    %[[U:.+]] = nn.transpose %[[R]] [2, 0, 1]
// CHECK-NEXT:    %[[A:.+]] = nn.elementwise add %[[S]], %[[U]]
// CHECK-NEXT:    %[[T:.+]] = nn.transpose %[[A]] [1, 2, 0]
// CHECK-NEXT:    nn.reshape %[[T]] : {{.*}} -> !nn.tensor<[4, 16], f32>
func.func @chain_is_undone_in_reverse_order(%x: !cube, %other: !flat) -> !flat {
  %s = nn.softmax %x [2] : !cube -> !cube
  %t = nn.transpose %s [1, 2, 0] : !cube -> !cube
  %r = nn.reshape %t : !cube -> !flat
  %y = nn.elementwise add %r, %other : !flat, !flat -> !flat
  return %y : !flat
}

// CHECK-LABEL: func @single_constant_only_changes_rank
// CHECK-NEXT:    %[[S:.+]] = nn.softmax
// CHECK-NEXT:    %[[TWO:.+]] = nn.constant dense<2.000000e+00> : tensor<1x1x1xf32>
// CHECK-NEXT:    %[[M:.+]] = nn.elementwise mul %[[S]], %[[TWO]]
// CHECK-NEXT:    nn.reshape %[[M]]
func.func @single_constant_only_changes_rank(%x: !cube) -> !flat {
  %s = nn.softmax %x [2] : !cube -> !cube
  %two = nn.constant dense<2.0> : tensor<1x1xf32>
  %r = nn.reshape %s : !cube -> !flat
  %y = nn.elementwise mul %r, %two : !flat, !one -> !flat
  return %y : !flat
}

// CHECK-LABEL: func @cast_keeps_its_type
// CHECK:         %[[C:.+]] = nn.elementwise cast {{.*}} -> !nn.tensor<[4, 4, 4], i32>
// CHECK-NEXT:    nn.reshape %[[C]] : {{.*}} -> !nn.tensor<[4, 16], i32>
func.func @cast_keeps_its_type(%x: !cube) -> !nn.tensor<[4, 16], i32> {
  %s = nn.softmax %x [2] : !cube -> !cube
  %r = nn.reshape %s : !cube -> !flat
  %y = nn.elementwise cast %r : !flat -> !nn.tensor<[4, 16], i32>
  return %y : !nn.tensor<[4, 16], i32>
}

// CHECK-LABEL: func @equal_transposes_cancel
// CHECK-NEXT:    %[[EARLY:.+]] = nn.softmax %arg0 [1]
// CHECK-NEXT:    %[[LATE:.+]] = nn.softmax %arg0 [2]
// CHECK-NEXT:    %[[D:.+]] = nn.elementwise sub %[[EARLY]], %[[LATE]]
// CHECK-NEXT:    nn.transpose %[[D]] [1, 2, 0]
func.func @equal_transposes_cancel(%x: !cube) -> !cube {
  %early = nn.softmax %x [1] : !cube -> !cube
  %late = nn.softmax %x [2] : !cube -> !cube
  %a = nn.transpose %early [1, 2, 0] : !cube -> !cube
  %b = nn.transpose %late [1, 2, 0] : !cube -> !cube
  %y = nn.elementwise sub %a, %b : !cube, !cube -> !cube
  return %y : !cube
}

// CHECK-LABEL: func @transpose_of_the_earlier_input_stays
// CHECK:         %[[T:.+]] = nn.transpose
// CHECK-NEXT:    %[[LATE:.+]] = nn.softmax
// CHECK-NEXT:    %[[Y:.+]] = nn.elementwise add %[[T]], %[[LATE]]
// CHECK-NEXT:    return %[[Y]]
func.func @transpose_of_the_earlier_input_stays(%x: !cube) -> !cube {
  %early = nn.softmax %x [1] : !cube -> !cube
  %t = nn.transpose %early [1, 2, 0] : !cube -> !cube
  %late = nn.softmax %x [2] : !cube -> !cube
  %y = nn.elementwise add %t, %late : !cube, !cube -> !cube
  return %y : !cube
}

// CHECK-LABEL: func @transpose_of_an_argument_stays
// CHECK-NEXT:    %[[T:.+]] = nn.transpose %arg0
// CHECK-NEXT:    nn.elementwise exp %[[T]]
func.func @transpose_of_an_argument_stays(%x: !cube) -> !cube {
  %t = nn.transpose %x [1, 2, 0] : !cube -> !cube
  %y = nn.elementwise exp %t : !cube -> !cube
  return %y : !cube
}

// CHECK-LABEL: func @transpose_of_a_stretched_input_stays
// CHECK:         %[[T:.+]] = nn.transpose
// CHECK-NEXT:    nn.elementwise add %arg0, %[[T]]
func.func @transpose_of_a_stretched_input_stays(%x: !cube, %row: !row) -> !cube {
  %s = nn.softmax %row [2] : !row -> !row
  %t = nn.transpose %s [1, 2, 0] : !row -> !nn.tensor<[1, 4, 1], f32>
  %y = nn.elementwise add %x, %t : !cube, !nn.tensor<[1, 4, 1], f32> -> !cube
  return %y : !cube
}

// CHECK-LABEL: func @other_views_stay
// CHECK:         %[[V:.+]] = nn.view
// CHECK-NEXT:    nn.elementwise exp %[[V]]
func.func @other_views_stay(%x: !cube) -> !cube {
  %s = nn.softmax %x [2] : !cube -> !cube
  %v = nn.view %s [d0, d1, 0] : !cube -> !cube
  %y = nn.elementwise exp %v : !cube -> !cube
  return %y : !cube
}

// CHECK-LABEL: func @long_chain_stays
// CHECK-COUNT-5: nn.transpose
// CHECK-NEXT:    nn.elementwise abs
!sides = !nn.tensor<[4, 4], f32>
func.func @long_chain_stays(%x: !sides) -> !sides {
  %t0 = nn.elementwise neg %x : !sides -> !sides
  %t1 = nn.transpose %t0 [1, 0] : !sides -> !sides
  %t2 = nn.transpose %t1 [1, 0] : !sides -> !sides
  %t3 = nn.transpose %t2 [1, 0] : !sides -> !sides
  %t4 = nn.transpose %t3 [1, 0] : !sides -> !sides
  %t5 = nn.transpose %t4 [1, 0] : !sides -> !sides
  %y = nn.elementwise abs %t5 : !sides -> !sides
  return %y : !sides
}

!totals = !nn.tensor<[4], f32>

// CHECK-LABEL: func @reshape_stays_above_a_layer_norm
// CHECK:         %[[R:.+]] = nn.reshape
// CHECK:         nn.elementwise sub %[[R]],
func.func @reshape_stays_above_a_layer_norm(%x: !cube) -> !flat {
  %e = nn.elementwise exp %x : !cube -> !cube
  %r = nn.reshape %e : !cube -> !flat
  %sum = nn.reduce add %r [1] : !flat -> !totals
  %sums = nn.view %sum [d0] : !totals -> !flat
  %y = nn.elementwise sub %r, %sums : !flat, !flat -> !flat
  return %y : !flat
}

// CHECK-LABEL: func @reshape_stays_above_an_rms_norm
// CHECK:         %[[R:.+]] = nn.reshape
// CHECK-NEXT:    nn.elementwise mul %[[R]], %[[R]]
// CHECK:         nn.elementwise div %[[R]],
func.func @reshape_stays_above_an_rms_norm(%x: !cube) -> !flat {
  %e = nn.elementwise exp %x : !cube -> !cube
  %r = nn.reshape %e : !cube -> !flat
  %squares = nn.elementwise mul %r, %r : !flat, !flat -> !flat
  %sum = nn.reduce add %squares [1] : !flat -> !totals
  %sums = nn.view %sum [d0] : !totals -> !flat
  %y = nn.elementwise div %r, %sums : !flat, !flat -> !flat
  return %y : !flat
}

// CHECK-LABEL: func @reshape_sinks_below_a_residual_before_a_norm
// CHECK:         %[[SUM:.+]] = nn.elementwise add
// CHECK-NEXT:    %[[R:.+]] = nn.reshape %[[SUM]]
// CHECK-NEXT:    nn.reduce add %[[R]]
func.func @reshape_sinks_below_a_residual_before_a_norm(%x: !cube, %skip: !flat) -> !totals {
  %e = nn.elementwise exp %x : !cube -> !cube
  %r = nn.reshape %e : !cube -> !flat
  %sum = nn.elementwise add %r, %skip : !flat, !flat -> !flat
  %y = nn.reduce add %sum [1] : !flat -> !totals
  return %y : !totals
}
