// RUN: vkmlc-opt %s --plan-arena | FileCheck %s

!vector = !nn.tensor<[4], i32>

// CHECK-LABEL: func @bytes_are_reused_after_the_last_read_and_not_by_it
// CHECK:         plan.alloc 256 at 0
// CHECK-NEXT:    plan.alloc 256 at 256
// CHECK-NEXT:    plan.alloc 256 at 0
func.func @bytes_are_reused_after_the_last_read_and_not_by_it() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %a = plan.alloc 256
  %b = plan.alloc 256
  %c = plan.alloc 256
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%a) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%b) writes(%c) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%c) writes(%y) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// CHECK-LABEL: func @late_read_keeps_a_buffer_alive
// CHECK:         plan.alloc 256 at 0
// CHECK-NEXT:    plan.alloc 256 at 256
// CHECK-NEXT:    plan.alloc 256 at 512
func.func @late_read_keeps_a_buffer_alive() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %a = plan.alloc 256
  %b = plan.alloc 256
  %c = plan.alloc 256
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%a) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%b) writes(%c) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%a, %c) writes(%y) layouts [d0, d0, d0] {
    ^bb0(%v0: !vector, %v1: !vector): nn.yield %v0 : !vector
  }
  return
}

// CHECK-LABEL: func @buffer_is_alive_between_its_writes
// CHECK:         plan.alloc 256 at 0
// CHECK-NEXT:    plan.alloc 256 at 256
func.func @buffer_is_alive_between_its_writes() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %joined = plan.alloc 256
  %scratch = plan.alloc 256
  plan.dispatch reads(%x) writes(%joined) layouts [d0, d0] {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  plan.dispatch reads(%x) writes(%scratch) layouts [d0, d0] {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  plan.dispatch reads(%scratch) writes(%y) layouts [d0, d0] {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  plan.dispatch reads(%x) writes(%joined) layouts [d0, d0 + 4] {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  return
}

// CHECK-LABEL: func @largest_goes_first_and_offsets_are_aligned
// CHECK:         plan.alloc 16 at 512
// CHECK-NEXT:    plan.alloc 257 at 0
func.func @largest_goes_first_and_offsets_are_aligned() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %small = plan.alloc 16
  %large = plan.alloc 257
  plan.dispatch reads(%x) writes(%small) layouts [d0, d0] {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  plan.dispatch reads(%small) writes(%large) layouts [d0, d0] {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  plan.dispatch reads(%large) writes(%y) layouts [d0, d0] {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  return
}

// When %a and %c are dead, they leave gaps of 1024 and 512 bytes.
// CHECK-LABEL: func @tightest_gap_is_taken
// CHECK:         plan.alloc 1024 at 0
// CHECK-NEXT:    plan.alloc 768 at 1024
// CHECK-NEXT:    plan.alloc 512 at 1792
// CHECK-NEXT:    plan.alloc 512 at 2304
// CHECK-NEXT:    plan.alloc 256 at 1792
func.func @tightest_gap_is_taken() {
  %x = plan.input 0 "x" !vector
  %a = plan.alloc 1024
  %b = plan.alloc 768
  %c = plan.alloc 512
  %d = plan.alloc 512
  %e = plan.alloc 256
  plan.dispatch reads(%x) writes(%a, %b, %c, %d) layouts [d0, d0, d0, d0, d0] {
    ^bb0(%v: !vector): nn.yield %v, %v, %v, %v : !vector, !vector, !vector, !vector
  }
  plan.dispatch reads(%b, %d) writes(%e) layouts [d0, d0, d0] {
    ^bb0(%v0: !vector, %v1: !vector): nn.yield %v0 : !vector
  }
  return
}

// %c takes the start of %a, and the 256 bytes that it leaves before %b are too few for %d.
// CHECK-LABEL: func @small_gap_is_passed_over
// CHECK:         plan.alloc 1024 at 0
// CHECK-NEXT:    plan.alloc 1024 at 1024
// CHECK-NEXT:    plan.alloc 768 at 0
// CHECK-NEXT:    plan.alloc 512 at 2048
func.func @small_gap_is_passed_over() {
  %x = plan.input 0 "x" !vector
  %a = plan.alloc 1024
  %b = plan.alloc 1024
  %c = plan.alloc 768
  %d = plan.alloc 512
  plan.dispatch reads(%x) writes(%a, %b) layouts [d0, d0, d0] {
    ^bb0(%v: !vector): nn.yield %v, %v : !vector, !vector
  }
  plan.dispatch reads(%b) writes(%c, %d) layouts [d0, d0, d0] {
    ^bb0(%v: !vector): nn.yield %v, %v : !vector, !vector
  }
  return
}
