// RUN: vkmlc-opt %s --overlap-dispatches --plan-arena --place-barriers --verify-plan \
// RUN:   | FileCheck %s --implicit-check-not=plan.barrier --implicit-check-not=overlaps

!vector = !nn.tensor<[4], i32>

// CHECK-LABEL: func @branches_advance_together
// CHECK:         plan.dispatch reads(%[[X:.+]]) writes(%[[LARGE:.+]]) layouts
// CHECK:         plan.barrier
// CHECK-NEXT:    plan.dispatch reads(%[[LARGE]]) writes(%[[S:.+]]) layouts
// CHECK:         plan.barrier
// CHECK-NEXT:    plan.dispatch reads(%[[S]]) writes(%[[A:.+]]) layouts
// CHECK:         plan.dispatch reads(%[[S]]) writes(%[[B:.+]]) layouts [d0, d0] overlaps
// CHECK:         plan.barrier
// CHECK-NEXT:    plan.dispatch reads(%[[A]])
// CHECK:         plan.dispatch reads(%[[B]]) {{.*}} overlaps
func.func @branches_advance_together() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %z = plan.output 1 "z" !vector
  %large = plan.alloc 4096
  %s = plan.alloc 16
  %a = plan.alloc 16
  plan.dispatch reads(%x) writes(%large) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%large) writes(%s) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%s) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%a) writes(%y) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  %b = plan.alloc 16
  plan.dispatch reads(%s) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%b) writes(%z) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// CHECK-LABEL: func @branches_that_would_raise_the_peak_take_turns
// CHECK:         plan.dispatch
// CHECK:         plan.barrier
// CHECK:         plan.barrier
// CHECK:         plan.barrier
func.func @branches_that_would_raise_the_peak_take_turns() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %z = plan.output 1 "z" !vector
  %a = plan.alloc 4096
  %b = plan.alloc 4096
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%a) writes(%y) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%x) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%b) writes(%z) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// CHECK-LABEL: func @writers_of_one_buffer_take_turns
// CHECK:         plan.barrier
func.func @writers_of_one_buffer_take_turns() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !nn.tensor<[8], i32>
  plan.dispatch reads(%x) writes(%y) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%x) writes(%y) layouts [d0, d0 + 4] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}
