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
!reversible = !nn.tensor<[4], f32>
func.func @eighth_view_in_a_row_is_copied(%v0: !reversible) -> !reversible {
  %v1 = nn.view %v0 [3 - d0] : !reversible -> !reversible
  %v2 = nn.view %v1 [3 - d0] : !reversible -> !reversible
  %v3 = nn.view %v2 [3 - d0] : !reversible -> !reversible
  %v4 = nn.view %v3 [3 - d0] : !reversible -> !reversible
  %v5 = nn.view %v4 [3 - d0] : !reversible -> !reversible
  %v6 = nn.view %v5 [3 - d0] : !reversible -> !reversible
  %v7 = nn.view %v6 [3 - d0] : !reversible -> !reversible
  %v8 = nn.view %v7 [3 - d0] : !reversible -> !reversible
  %v9 = nn.view %v8 [3 - d0] : !reversible -> !reversible
  %y = nn.elementwise neg %v9 : !reversible -> !reversible
  return %y : !reversible
}
