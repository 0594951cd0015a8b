// RUN: vkmlc-opt %s --split-input-file --mark-exact | FileCheck %s --implicit-check-not=nn.exact

!x = !nn.tensor<[4, 4], f32>
!rows = !nn.tensor<[4], f32>
!flags = !nn.tensor<[4], i1>
!whole = !nn.tensor<[4, 4], i32>

// CHECK-LABEL: func @what_reaches_a_rounding_is_exact
// CHECK-NEXT:    nn.elementwise div {{.*}} {nn.exact}
// CHECK-NEXT:    nn.elementwise sqrt {{.*}} {nn.exact}
// CHECK-NEXT:    nn.elementwise log {{.*}} {nn.exact}
// CHECK-NEXT:    nn.elementwise exp {{.*}} {nn.exact}
func.func @what_reaches_a_rounding_is_exact(%x: !x) -> !x {
  %q = nn.elementwise div %x, %x : !x, !x -> !x
  %r = nn.elementwise sqrt %q : !x -> !x
  %l = nn.elementwise log %r : !x -> !x
  %e = nn.elementwise exp %l : !x -> !x
  %y = nn.elementwise floor %e : !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @so_is_what_reaches_a_comparison_through_heavy_ops
// CHECK-NEXT:    nn.elementwise div {{.*}} {nn.exact}
func.func @so_is_what_reaches_a_comparison_through_heavy_ops(%x: !x, %limit: !rows) -> !flags {
  %q = nn.elementwise div %x, %x : !x, !x -> !x
  %t = nn.transpose %q [1, 0] : !x -> !x
  %p = nn.contract "mk,kn->mn" %t, %x : !x, !x -> !x
  %s = nn.reduce add %p [1] : !x -> !rows
  %y = nn.elementwise less %s, %limit : !rows, !rows -> !flags
  return %y : !flags
}

// CHECK-LABEL: func @and_an_integer_cast_but_not_what_follows_it
// CHECK-NEXT:    nn.elementwise div {{.*}} {nn.exact}
func.func @and_an_integer_cast_but_not_what_follows_it(%x: !x) -> !x {
  %q = nn.elementwise div %x, %x : !x, !x -> !x
  %i = nn.elementwise cast %q : !x -> !whole
  %f = nn.elementwise cast %i : !whole -> !x
  %y = nn.elementwise div %f, %x : !x, !x -> !x
  return %y : !x
}

// -----

!x = !nn.tensor<[4], f32>
!half = !nn.tensor<[4], f16>
!flags = !nn.tensor<[4], i1>

// CHECK-LABEL: func @smooth_readers_need_nothing
func.func @smooth_readers_need_nothing(%x: !x) -> (!half, !flags, !x) {
  %q = nn.elementwise div %x, %x : !x, !x -> !x
  %m = nn.elementwise max %q, %x : !x, !x -> !x
  %h = nn.elementwise cast %m : !x -> !half
  %n = nn.elementwise is_nan %q : !x -> !flags
  %f = nn.elementwise floor %x : !x -> !x
  return %h, %n, %f : !half, !flags, !x
}

// -----

!x = !nn.tensor<[4], f32>

// CHECK-LABEL: func @state_reaches_the_next_run
// CHECK:         nn.elementwise div {{.*}} {nn.exact}
func.func @state_reaches_the_next_run(%state: !x, %x: !x) -> (!x {nn.feeds = 0}, !x) {
  %y = nn.elementwise floor %state : !x -> !x
  %next = nn.elementwise div %x, %x : !x, !x -> !x
  return %next, %y : !x, !x
}

// -----

!x = !nn.tensor<[4], f32>

// Buffer 0 is copied to the one that is rounded, and buffer 2 is not.
// CHECK-LABEL: func @earlier
// CHECK-NEXT:    nn.elementwise div {{.*}} {nn.exact}
// CHECK-NEXT:    nn.elementwise sqrt
func.func @earlier(%x: !x) -> (!x {nn.carried = 0}, !x {nn.carried = 2}) {
  %q = nn.elementwise div %x, %x : !x, !x -> !x
  %r = nn.elementwise sqrt %x : !x -> !x
  return %q, %r : !x, !x
}
func.func @later(%x: !x, %q: !x {nn.carried = 1}, %r: !x {nn.carried = 2}) -> (!x, !x) {
  %y = nn.elementwise round %q : !x -> !x
  return %y, %r : !x, !x
}
func.func @steps() {
  plan.run @earlier
  plan.copy 0 to 1 at 0 bytes 16
  plan.run @later
  return
}
