// RUN: vkmlc-opt %s --simplify-attention | FileCheck %s

!x = !nn.tensor<[4, 4], f32>
!flags = !nn.tensor<[4, 4], i1>
!one = !nn.tensor<[1, 1], f32>
!row = !nn.tensor<[1, 4], f32>

// CHECK-LABEL: func @nan_guard_folds_into_softmax
// CHECK-NEXT:    %[[Y:.+]] = nn.softmax %arg0 [1] or_zeros
// CHECK-NEXT:    return %[[Y]]
func.func @nan_guard_folds_into_softmax(%x: !x) -> !x {
  %fill = nn.constant dense<0.0> : tensor<1x1xf32>
  %p = nn.softmax %x [1] : !x -> !x
  %bad = nn.elementwise is_nan %p : !x -> !flags
  %y = nn.elementwise select %bad, %fill, %p : !flags, !one, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @guard_with_another_value_stays
// CHECK-NOT:     or_zeros
// CHECK:         nn.elementwise select
func.func @guard_with_another_value_stays(%x: !x) -> !x {
  %fill = nn.constant dense<1.0> : tensor<1x1xf32>
  %p = nn.softmax %x [1] : !x -> !x
  %bad = nn.elementwise is_nan %p : !x -> !flags
  %y = nn.elementwise select %bad, %fill, %p : !flags, !one, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @guard_with_another_test_stays
// CHECK-NOT:     or_zeros
// CHECK:         nn.elementwise select
func.func @guard_with_another_test_stays(%x: !x) -> !x {
  %fill = nn.constant dense<0.0> : tensor<1x1xf32>
  %p = nn.softmax %x [1] : !x -> !x
  %bad = nn.elementwise is_inf %p : !x -> !flags
  %y = nn.elementwise select %bad, %fill, %p : !flags, !one, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @guard_that_tests_another_tensor_stays
// CHECK-NOT:     or_zeros
// CHECK:         nn.elementwise select
func.func @guard_that_tests_another_tensor_stays(%x: !x) -> !x {
  %fill = nn.constant dense<0.0> : tensor<1x1xf32>
  %p = nn.softmax %x [1] : !x -> !x
  %bad = nn.elementwise is_nan %x : !x -> !flags
  %y = nn.elementwise select %bad, %fill, %p : !flags, !one, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @guard_of_a_softmax_with_another_reader_stays
// CHECK-NOT:     or_zeros
// CHECK:         nn.elementwise select
func.func @guard_of_a_softmax_with_another_reader_stays(%x: !x) -> (!x, !x) {
  %fill = nn.constant dense<0.0> : tensor<1x1xf32>
  %p = nn.softmax %x [1] : !x -> !x
  %bad = nn.elementwise is_nan %p : !x -> !flags
  %y = nn.elementwise select %bad, %fill, %p : !flags, !one, !x -> !x
  return %y, %p : !x, !x
}

// CHECK-LABEL: func @guard_whose_test_has_another_reader_stays
// CHECK-NOT:     or_zeros
// CHECK:         nn.elementwise select
func.func @guard_whose_test_has_another_reader_stays(%x: !x) -> (!x, !flags) {
  %fill = nn.constant dense<0.0> : tensor<1x1xf32>
  %p = nn.softmax %x [1] : !x -> !x
  %bad = nn.elementwise is_nan %p : !x -> !flags
  %y = nn.elementwise select %bad, %fill, %p : !flags, !one, !x -> !x
  return %y, %bad : !x, !flags
}

// CHECK-LABEL: func @scales_of_queries_and_keys_move_to_the_scores
// CHECK-NEXT:    %[[S:.+]] = nn.contract "qd,kd->qk" %arg0, %arg1
// CHECK-NEXT:    %[[C:.+]] = nn.constant dense<-1.250000e-01>
// CHECK-NEXT:    %[[M:.+]] = nn.elementwise mul %[[S]], %[[C]]
// CHECK-NEXT:    nn.elementwise add %[[M]], %arg0
func.func @scales_of_queries_and_keys_move_to_the_scores(%x: !x, %keys: !x) -> !x {
  %c = nn.constant dense<0.5> : tensor<1x1xf32>
  %q = nn.elementwise mul %x, %c : !x, !one -> !x
  %d = nn.constant dense<-0.25> : tensor<1x1xf32>
  %k = nn.elementwise mul %d, %keys : !one, !x -> !x
  %s = nn.contract "qd,kd->qk" %q, %k : !x, !x -> !x
  %t = nn.elementwise add %s, %x : !x, !x -> !x
  %y = nn.softmax %t [1] : !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @scale_before_no_softmax_stays
// CHECK:         %[[Q:.+]] = nn.elementwise mul %arg0
// CHECK-NEXT:    nn.contract "qd,kd->qk" %[[Q]], %arg0
func.func @scale_before_no_softmax_stays(%x: !x) -> !x {
  %c = nn.constant dense<0.5> : tensor<1x1xf32>
  %q = nn.elementwise mul %x, %c : !x, !one -> !x
  %y = nn.contract "qd,kd->qk" %q, %x : !x, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @scale_that_varies_stays
// CHECK:         %[[Q:.+]] = nn.elementwise mul %arg0
// CHECK-NEXT:    nn.contract "qd,kd->qk" %[[Q]], %arg0
func.func @scale_that_varies_stays(%x: !x) -> !x {
  %c = nn.constant dense<[[1.0, 2.0, 3.0, 4.0]]> : tensor<1x4xf32>
  %q = nn.elementwise mul %x, %c : !x, !row -> !x
  %s = nn.contract "qd,kd->qk" %q, %x : !x, !x -> !x
  %y = nn.softmax %s [1] : !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @tiny_scale_stays
// CHECK:         %[[Q:.+]] = nn.elementwise mul %arg0
// CHECK-NEXT:    nn.contract "qd,kd->qk" %[[Q]], %arg0
func.func @tiny_scale_stays(%x: !x) -> !x {
  %c = nn.constant dense<1.0e-20> : tensor<1x1xf32>
  %q = nn.elementwise mul %x, %c : !x, !one -> !x
  %s = nn.contract "qd,kd->qk" %q, %x : !x, !x -> !x
  %y = nn.softmax %s [1] : !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @scaled_queries_with_another_reader_stay
// CHECK:         %[[Q:.+]] = nn.elementwise mul %arg0
// CHECK-NEXT:    nn.contract "qd,kd->qk" %[[Q]], %arg0
func.func @scaled_queries_with_another_reader_stay(%x: !x) -> (!x, !x) {
  %c = nn.constant dense<0.5> : tensor<1x1xf32>
  %q = nn.elementwise mul %x, %c : !x, !one -> !x
  %s = nn.contract "qd,kd->qk" %q, %x : !x, !x -> !x
  %y = nn.softmax %s [1] : !x -> !x
  return %y, %q : !x, !x
}
