// RUN: vkmlc-opt %s --insert-copies | FileCheck %s --implicit-check-not="elementwise copy"

!square = !nn.tensor<[4, 4], f32>
!tall = !nn.tensor<[8, 4], f32>
!flat = !nn.tensor<[16], f32>
!none = !nn.tensor<[0, 4], f32>
!scalar = !nn.tensor<[], f32>
!indices = !nn.tensor<[4], i64>

// CHECK-LABEL: func @computed_parts_and_outputs_need_no_copy
// CHECK:         return
func.func @computed_parts_and_outputs_need_no_copy(%x: !square) -> !nn.tensor<[48], f32> {
  %a = nn.elementwise exp %x : !square -> !square
  %s = nn.softmax %x [1] : !square -> !square
  %b = nn.transpose %s [1, 0] : !square -> !square
  %inner = nn.concat %a, %b axis 0 : !square, !square -> !tall
  %c = nn.elementwise neg %x : !square -> !square
  %outer = nn.concat %inner, %c axis 0 : !tall, !square -> !nn.tensor<[12, 4], f32>
  %y = nn.reshape %outer : !nn.tensor<[12, 4], f32> -> !nn.tensor<[48], f32>
  return %y : !nn.tensor<[48], f32>
}

// CHECK-LABEL: func @argument_and_constant_parts_are_copied
// CHECK-NEXT:    %[[W:.+]] = nn.constant
// CHECK-NEXT:    %[[A:.+]] = nn.elementwise copy %arg0
// CHECK-NEXT:    %[[B:.+]] = nn.elementwise copy %[[W]]
// CHECK-NEXT:    nn.concat %[[A]], %[[B]]
func.func @argument_and_constant_parts_are_copied(%x: !square) -> !tall {
  %w = nn.constant dense<1.0> : tensor<4x4xf32>
  %y = nn.concat %x, %w axis 0 : !square, !square -> !tall
  return %y : !tall
}

// CHECK-LABEL: func @rearranged_argument_is_copied_to_the_output
// CHECK-NEXT:    %[[R:.+]] = nn.reshape %arg0
// CHECK-NEXT:    %[[Y:.+]] = nn.elementwise copy %[[R]]
// CHECK-NEXT:    return %[[Y]]
func.func @rearranged_argument_is_copied_to_the_output(%x: !square) -> !flat {
  %y = nn.reshape %x : !square -> !flat
  return %y : !flat
}

// CHECK-LABEL: func @slice_is_copied_to_the_output
// CHECK:         %[[V:.+]] = nn.view
// CHECK-NEXT:    %[[Y:.+]] = nn.elementwise copy %[[V]]
// CHECK-NEXT:    return %[[Y]]
func.func @slice_is_copied_to_the_output(%x: !tall) -> !square {
  %e = nn.elementwise exp %x : !tall -> !tall
  %y = nn.view %e [d0 + 4, d1] : !tall -> !square
  return %y : !square
}

// CHECK-LABEL: func @repeated_part_is_copied_once
// CHECK-NEXT:    %[[E:.+]] = nn.elementwise exp
// CHECK-NEXT:    %[[AGAIN:.+]] = nn.elementwise copy %[[E]]
// CHECK-NEXT:    nn.concat %[[E]], %[[AGAIN]]
func.func @repeated_part_is_copied_once(%x: !square) -> !tall {
  %e = nn.elementwise exp %x : !square -> !square
  %y = nn.concat %e, %e axis 0 : !square, !square -> !tall
  return %y : !tall
}

// CHECK-LABEL: func @tensor_behind_two_outputs_is_copied_once
// CHECK-NEXT:    %[[E:.+]] = nn.elementwise exp
// CHECK-NEXT:    %[[R:.+]] = nn.reshape %[[E]]
// CHECK-NEXT:    %[[AGAIN:.+]] = nn.elementwise copy %[[R]]
// CHECK-NEXT:    return %[[E]], %[[AGAIN]]
func.func @tensor_behind_two_outputs_is_copied_once(%x: !square) -> (!square, !flat) {
  %e = nn.elementwise exp %x : !square -> !square
  %r = nn.reshape %e : !square -> !flat
  return %e, %r : !square, !flat
}

// CHECK-LABEL: func @part_that_is_also_an_output_is_copied
// CHECK:         %[[E:.+]] = nn.elementwise exp
// CHECK:         %[[C:.+]] = nn.concat %[[E]]
// CHECK-NEXT:    %[[AGAIN:.+]] = nn.elementwise copy %[[E]]
// CHECK-NEXT:    return %[[C]], %[[AGAIN]]
func.func @part_that_is_also_an_output_is_copied(%x: !square) -> (!tall, !square) {
  %e = nn.elementwise exp %x : !square -> !square
  %n = nn.elementwise neg %x : !square -> !square
  %c = nn.concat %e, %n axis 0 : !square, !square -> !tall
  return %c, %e : !tall, !square
}

// CHECK-LABEL: func @empty_output_needs_no_copy
// CHECK-NEXT:    return %arg0
func.func @empty_output_needs_no_copy(%x: !none) -> !none {
  return %x : !none
}

// CHECK-LABEL: func @gather_gets_a_copy
// CHECK-NEXT:    %[[G:.+]] = nn.gather
// CHECK-NEXT:    %[[C:.+]] = nn.elementwise copy %[[G]]
// CHECK-NEXT:    nn.elementwise exp %[[C]]
func.func @gather_gets_a_copy(%x: !square, %i: !indices) -> !square {
  %g = nn.gather %x, %i axis 0 : !square, !indices -> !square
  %y = nn.elementwise exp %g : !square -> !square
  return %y : !square
}

// CHECK-LABEL: func @view_with_an_unknown_fill_gets_a_copy
// CHECK-NEXT:    %[[V:.+]] = nn.view
// CHECK-NEXT:    %[[C:.+]] = nn.elementwise copy %[[V]]
// CHECK-NEXT:    nn.elementwise exp %[[C]]
func.func @view_with_an_unknown_fill_gets_a_copy(%x: !square, %fill: !scalar) -> !tall {
  %v = nn.view %x [d0 - 2, d1] fill %fill : !square, !scalar -> !tall
  %y = nn.elementwise exp %v : !tall -> !tall
  return %y : !tall
}

// CHECK-LABEL: func @view_with_a_constant_fill_needs_no_copy
// CHECK:         %[[V:.+]] = nn.view
// CHECK-NEXT:    nn.elementwise exp %[[V]]
func.func @view_with_a_constant_fill_needs_no_copy(%x: !square) -> !tall {
  %fill = nn.constant dense<0.0> : tensor<f32>
  %v = nn.view %x [d0 - 2, d1] fill %fill : !square, !scalar -> !tall
  %y = nn.elementwise exp %v : !tall -> !tall
  return %y : !tall
}

// CHECK-LABEL: func @eighth_view_in_a_row_is_copied
// CHECK-COUNT-8: nn.view
// CHECK-NEXT:    nn.elementwise copy
// CHECK-NEXT:    nn.view
// CHECK-NEXT:    nn.elementwise neg
func.func @eighth_view_in_a_row_is_copied(%v0: !flat) -> !flat {
  %v1 = nn.view %v0 [mod(3*d0 + floordiv(d0, 3), 16)] : !flat -> !flat
  %v2 = nn.view %v1 [mod(3*d0 + floordiv(d0, 3), 16)] : !flat -> !flat
  %v3 = nn.view %v2 [mod(3*d0 + floordiv(d0, 3), 16)] : !flat -> !flat
  %v4 = nn.view %v3 [mod(3*d0 + floordiv(d0, 3), 16)] : !flat -> !flat
  %v5 = nn.view %v4 [mod(3*d0 + floordiv(d0, 3), 16)] : !flat -> !flat
  %v6 = nn.view %v5 [mod(3*d0 + floordiv(d0, 3), 16)] : !flat -> !flat
  %v7 = nn.view %v6 [mod(3*d0 + floordiv(d0, 3), 16)] : !flat -> !flat
  %v8 = nn.view %v7 [mod(3*d0 + floordiv(d0, 3), 16)] : !flat -> !flat
  %v9 = nn.view %v8 [mod(3*d0 + floordiv(d0, 3), 16)] : !flat -> !flat
  %y = nn.elementwise neg %v9 : !flat -> !flat
  return %y : !flat
}

// CHECK-LABEL: func @long_chain_with_a_short_map_is_one_view
// CHECK-NEXT:    %[[V:.+]] = nn.view %arg0 [floordiv(d0, 2)]
// CHECK-NEXT:    nn.elementwise neg %[[V]]
func.func @long_chain_with_a_short_map_is_one_view(%v0: !flat) -> !flat {
  %v1 = nn.view %v0 [floordiv(15 - d0, 2)] : !flat -> !flat
  %v2 = nn.view %v1 [15 - d0] : !flat -> !flat
  %v3 = nn.view %v2 [15 - d0] : !flat -> !flat
  %v4 = nn.view %v3 [15 - d0] : !flat -> !flat
  %v5 = nn.view %v4 [15 - d0] : !flat -> !flat
  %v6 = nn.view %v5 [15 - d0] : !flat -> !flat
  %v7 = nn.view %v6 [15 - d0] : !flat -> !flat
  %v8 = nn.view %v7 [15 - d0] : !flat -> !flat
  %y = nn.elementwise neg %v8 : !flat -> !flat
  return %y : !flat
}

// CHECK-LABEL: func @sizes_are_an_iota
// CHECK-NEXT:    %[[I:.+]] = nn.iota {{.*}}N{{.*}} : !nn.tensor<[4], i64>
// CHECK-NEXT:    nn.elementwise copy %[[I]]
func.func @sizes_are_an_iota() -> !indices {
  %y = nn.sizes [N, 3, N, 1] : !indices
  return %y : !indices
}

!pair = !nn.tensor<[2], i64>

// CHECK-LABEL: func @size_beyond_32_bits_stays_a_constant
// CHECK-NEXT:    %[[I:.+]] = nn.iota N :
// CHECK-NEXT:    %[[C:.+]] = nn.constant dense<8589934592>
// CHECK-NEXT:    %[[A:.+]] = nn.elementwise copy %[[I]]
// CHECK-NEXT:    %[[B:.+]] = nn.elementwise copy %[[C]]
// CHECK-NEXT:    nn.concat %[[A]], %[[B]]
func.func @size_beyond_32_bits_stays_a_constant() -> !pair {
  %y = nn.sizes [N, 8589934592] : !pair
  return %y : !pair
}

// CHECK-LABEL: func @cast_of_an_iota_to_float_is_an_iota
// CHECK-NEXT:    %[[I:.+]] = nn.iota N + d1 : !nn.tensor<[4, 4], f32>
// CHECK-NEXT:    nn.elementwise exp %[[I]]
func.func @cast_of_an_iota_to_float_is_an_iota() -> !square {
  %i = nn.iota N + d0 : !indices
  %v = nn.view %i [d1] : !indices -> !nn.tensor<[4, 4], i64>
  %f = nn.elementwise cast %v : !nn.tensor<[4, 4], i64> -> !square
  %y = nn.elementwise exp %f : !square -> !square
  return %y : !square
}

// CHECK-LABEL: func @cast_of_an_iota_to_bool_stays
// CHECK:         nn.elementwise cast
func.func @cast_of_an_iota_to_bool_stays() -> !nn.tensor<[4], i1> {
  %i = nn.iota d0 : !indices
  %y = nn.elementwise cast %i : !indices -> !nn.tensor<[4], i1>
  return %y : !nn.tensor<[4], i1>
}

!past = !nn.tensor<[P], f32>
!present = !nn.tensor<[P + 16], f32>

// CHECK-LABEL: func @state_grows_in_place
// CHECK:         nn.concat %arg1, %{{.+}} axis 0 {nn.grows}
func.func @state_grows_in_place(%x: !flat, %past: !past {nn.output = 0})
    -> (!present {nn.feeds = 1, nn.output = 0}) {
  %new = nn.elementwise exp %x : !flat -> !flat
  %y = nn.concat %past, %new axis 0 {nn.grows} : !past, !flat -> !present
  return %y : !present
}

// CHECK-LABEL: func @past_that_is_no_state_is_copied
// CHECK:         %[[C:.+]] = nn.elementwise copy %arg1
// CHECK-NEXT:    nn.concat %[[C]], %{{.+}} axis 0 :
func.func @past_that_is_no_state_is_copied(%x: !flat, %past: !past) -> !present {
  %new = nn.elementwise exp %x : !flat -> !flat
  %y = nn.concat %past, %new axis 0 : !past, !flat -> !present
  return %y : !present
}

// CHECK-LABEL: func @growing_state_is_copied_for_an_earlier_output
// CHECK:         %[[Y:.+]] = nn.concat %arg1, %{{.+}} axis 0 {nn.grows}
// CHECK-NEXT:    %[[C:.+]] = nn.elementwise copy %[[Y]]
// CHECK-NEXT:    return %[[C]], %[[Y]]
func.func @growing_state_is_copied_for_an_earlier_output(%x: !flat, %past: !past {nn.output = 1})
    -> (!present, !present {nn.feeds = 1, nn.output = 1}) {
  %new = nn.elementwise exp %x : !flat -> !flat
  %y = nn.concat %past, %new axis 0 {nn.grows} : !past, !flat -> !present
  return %y, %y : !present, !present
}
