// RUN: vkmlc-opt %s --split-input-file --split-segments | FileCheck %s

!list = !nn.tensor<[4], f32>

// CHECK-LABEL: func @a_straight_line_stays
// CHECK-NEXT:    nn.elementwise neg
// CHECK-NOT:   func @steps
func.func @a_straight_line_stays(%x: !list) -> !list {
  %y = nn.elementwise neg %x : !list -> !list
  return %y : !list
}

// -----

!list = !nn.tensor<[4], f32>
!one = !nn.tensor<[1], i32>
!cut = !nn.tensor<[n{0 to 9}], f32>

// A computed tensor is carried, while a weight and a view are repeated.
// CHECK-LABEL: func @segment_0
// CHECK-SAME:    -> (!nn.tensor<[1], i32> {nn.carried = 0 : i64}, !nn.tensor<[4], f32> {nn.carried = 1 : i64}) {
// CHECK:         nn.elementwise add
// CHECK-LABEL: func @readback
// CHECK-SAME:    %[[SUM:[a-z0-9]+]]: !nn.tensor<[4], f32> {nn.carried = 1 : i64}
// CHECK-SAME:    nn.guards = [#nn.guard<{{.*}}, "it fits">]
// CHECK-NEXT:    nn.view %[[SUM]]
// CHECK-NEXT:    nn.constant
// CHECK-LABEL: func @steps
// CHECK-NEXT:    plan.run @segment_0
// CHECK-NEXT:    plan.readback 0 into [n{0 to 9}]
// CHECK-NEXT:    plan.run @readback
// CHECK-NEXT:    return
func.func @readback(%x: !list, %count: !one) -> !cut {
  %w = nn.constant dense<2.0> : tensor<4xf32>
  %sum = nn.elementwise add %x, %w : !list, !list -> !list
  %turned = nn.view %sum [3 - d0] : !list -> !list
  nn.readback %count into [n{0 to 9}] : !one
  nn.check [#nn.guard<4 - n{0 to 9}, "it fits">]
  %product = nn.elementwise mul %turned, %w : !list, !list -> !list
  %y = nn.view %product [d0] : !list -> !cut
  return %y : !cut
}

// -----

!any = !nn.tensor<[n], f32>
!twice = !nn.tensor<[2*n], f32>
!either = !nn.tensor<[size], f32>

// The first segment has nothing to do, and a branch's guard stays in it.
// CHECK-NOT:   func @segment_0
// CHECK-LABEL: func @segment_1
// CHECK-SAME:    "only here"
// CHECK-NOT:     "only here"
// CHECK-LABEL: func @steps
// CHECK-NEXT:    plan.jump 0 unless n - 3
// CHECK-NEXT:    plan.run @segment_1
// CHECK-NEXT:    plan.assign [size] = [n]
// CHECK-NEXT:    plan.jump 1 unless -1
// CHECK-NEXT:    plan.label 0
// CHECK-NEXT:    plan.run @segment_2
// CHECK-NEXT:    plan.assign [size] = [2*n]
// CHECK-NEXT:    plan.label 1
// CHECK-NEXT:    plan.run @branch
func.func @branch(%x: !any) -> !either {
  %y = nn.if n - 3 -> !either {
    nn.check [#nn.guard<9 - n, "only here">]
    nn.yield %x : !any
  } else {
    %both = nn.concat %x, %x axis 0 : !any, !any -> !twice
    nn.yield %both : !twice
  }
  return %y : !either
}

// -----

!list = !nn.tensor<[4], f32>
!rows = !nn.tensor<[50, 4], f32>

// An argument that is handed to another is not copied from its own buffer, and one that stays is
// not copied at all.
// CHECK-LABEL: func @steps
// CHECK-NEXT:    plan.run @segment_0
// CHECK-NEXT:    plan.assign [i] = [0]
// CHECK-NEXT:    plan.label 0
// CHECK-NEXT:    plan.jump 1 unless
// CHECK-NEXT:    plan.run @segment_1
// CHECK-NEXT:    plan.copy 4 to 0 at 0 bytes 16
// CHECK-NEXT:    plan.copy 5 to 1 at 0 bytes 16
// CHECK-NEXT:    plan.copy 4 to 3 at 16*i bytes 16
// CHECK-NEXT:    plan.assign [i] = [i + 1]
// CHECK-NEXT:    plan.jump 0 unless -1
// CHECK-NEXT:    plan.label 1
// CHECK-NEXT:    plan.run @loop
func.func @loop(%x: !list) -> !rows {
  %r:4 = nn.loop i while 49 - i (%x, %x, %x) : (!list, !list, !list) -> (!list, !list, !list, !rows) {
  ^bb0(%a: !list, %b: !list, %c: !list):
    %sum = nn.elementwise add %a, %b : !list, !list -> !list
    nn.yield %sum, %a, %c, %sum : !list, !list, !list, !list
  }
  return %r#3 : !rows
}

// -----

!words = !nn.tensor<[4], ui32>

// CHECK-LABEL: func @seed(
// CHECK-SAME:    {nn.carried = 0 : i64}) ->
// CHECK-LABEL: func @steps
// CHECK-NEXT:    plan.seed 0
// CHECK-NEXT:    plan.run @seed
func.func @seed() -> !words {
  %seed = nn.seed : !words
  return %seed : !words
}

// -----

// CHECK-LABEL: func @an_unused_seed_makes_no_steps
// CHECK-NOT:   func
func.func @an_unused_seed_makes_no_steps() {
  %seed = nn.seed : !nn.tensor<[4], ui32>
  return
}

// -----

!list = !nn.tensor<[4], f32>

// CHECK-LABEL: func.func @tiles
// CHECK-LABEL: func @steps
// CHECK-NEXT:    plan.label 0
// CHECK-NEXT:    plan.run @tiles
// CHECK-NEXT:    plan.assign [tile{0 to 6}] = [tile{0 to 6} + 1]
// CHECK-NEXT:    plan.jump 0 unless tile{0 to 6} - 6
func.func @tiles(%x: !list) -> !list attributes {nn.repeats = #nn<exprs[tile{0 to 6}, 6]>} {
  %y = nn.elementwise neg %x : !list -> !list
  return %y : !list
}
