// RUN: vkmlc-opt %s --simplify-views --eliminate-broadcasts --fold-constants --sink-rearrangements \
// RUN:   | FileCheck %s

!table = !nn.tensor<[4], f32>
!two = !nn.tensor<[2], f32>
!indices = !nn.tensor<[2], i64>
!flags = !nn.tensor<[2], i1>
!row = !nn.tensor<[1, 2], i64>

// CHECK-LABEL: func @a_check_that_passes_is_folded
// CHECK-NEXT:    nn.view
// CHECK-NEXT:    return
func.func @a_check_that_passes_is_folded(%x: !table) -> !two {
  %i = nn.constant dense<[-4, 3]> : tensor<2xi64>
  %y = nn.gather %x, %i axis 0 {nn.failure = "bad"} : !table, !indices -> !two
  return %y : !two
}

// CHECK-LABEL: func @checks_that_fail_stay
// CHECK:         nn.gather {{.*}} {nn.failure = "beyond"}
// CHECK:         nn.gather {{.*}} {nn.failure = "negative", nn.from_start}
// CHECK:         nn.elementwise require {{.*}} {nn.failure = "false"}
func.func @checks_that_fail_stay() -> (!two, !two, !indices) {
  %x = nn.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %i = nn.constant dense<[3, 4]> : tensor<2xi64>
  %j = nn.constant dense<[-1, 0]> : tensor<2xi64>
  %holds = nn.constant dense<[true, false]> : tensor<2xi1>
  %a = nn.gather %x, %i axis 0 {nn.failure = "beyond"} : !table, !indices -> !two
  %b = nn.gather %x, %j axis 0 {nn.failure = "negative", nn.from_start} : !table, !indices -> !two
  %c = nn.elementwise require %holds, %i {nn.failure = "false"} : !flags, !indices -> !indices
  return %a, %b, %c : !two, !two, !indices
}

// CHECK-LABEL: func @a_check_that_moves_keeps_its_words
// CHECK:         nn.elementwise require {{.*}} {nn.failure = "bad"}
// CHECK-NEXT:    nn.reshape
func.func @a_check_that_moves_keeps_its_words(%i: !row, %holds: !nn.tensor<[1], i1>) -> !indices {
  %n = nn.elementwise neg %i : !row -> !row
  %flat = nn.reshape %n : !row -> !indices
  %all = nn.broadcast %holds : !nn.tensor<[1], i1> -> !flags
  %y = nn.elementwise require %all, %flat {nn.failure = "bad"} : !flags, !indices -> !indices
  return %y : !indices
}
