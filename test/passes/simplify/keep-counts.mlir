// RUN: vkmlc-opt %s --keep-counts | FileCheck %s

!list = !nn.tensor<[9], f32>
!one = !nn.tensor<[1], i32>
!cut = !nn.tensor<[n{0 to 9}], f32>

// CHECK-LABEL: func @a_bounded_count_stays_on_the_device
// CHECK-SAME:    nn.counts = {{.*}}[n{0 to 9}]
func.func @a_bounded_count_stays_on_the_device(%x: !list, %count: !one) -> !cut {
  nn.readback count %count into [n{0 to 9}] : !one
  %y = nn.view %x [d0] : !list -> !cut
  return %y : !cut
}

// CHECK-NOT: nn.counts
// CHECK-LABEL: func @a_size_that_may_be_out_of_range_is_read_back
func.func @a_size_that_may_be_out_of_range_is_read_back(%x: !list, %count: !one) -> !cut {
  nn.readback %count into [n{0 to 9}] : !one
  %y = nn.view %x [d0] : !list -> !cut
  return %y : !cut
}

// CHECK-NOT: nn.counts
// CHECK-LABEL: func @a_count_that_a_rule_needs_is_read_back
func.func @a_count_that_a_rule_needs_is_read_back(%x: !list, %count: !one) -> !cut {
  nn.readback count %count into [n{0 to 9}] : !one
  nn.check [#nn.guard<4 - n{0 to 9}, "it fits">]
  %y = nn.view %x [d0] : !list -> !cut
  return %y : !cut
}

!huge = !nn.tensor<[m{0 to 99999999}], f32>

// CHECK-NOT: nn.counts
// CHECK-LABEL: func @a_tensor_that_may_exceed_a_binding_is_read_back
// CHECK-NOT: nn.counts
func.func @a_tensor_that_may_exceed_a_binding_is_read_back(%x: !list, %count: !one) -> !huge {
  nn.readback count %count into [m{0 to 99999999}] : !one
  %spread = nn.view %x [0] : !list -> !huge
  %y = nn.elementwise neg %spread : !huge -> !huge
  return %y : !huge
}
