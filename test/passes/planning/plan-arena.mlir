// RUN: vkmlc-opt %s --plan-arena | FileCheck %s
// RUN: vkmlc-opt %s --plan-arena=max-slot-bytes=1024 | FileCheck %s --check-prefix=SMALL
// RUN: vkmlc-opt %s --plan-arena=max-binding-bytes=2048 | FileCheck %s --check-prefix=SHORT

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

// CHECK-LABEL: func @symbolic_allocs_take_turns_in_slots
// CHECK:         plan.alloc 8*N at 0{{$}}
// CHECK-NEXT:    plan.alloc 4*N at 0 slot 1{{$}}
// CHECK-NEXT:    plan.alloc 4*M at 0{{$}}
func.func @symbolic_allocs_take_turns_in_slots() {
  %a = plan.alloc 8*N
  %b = plan.alloc 4*N
  %c = plan.alloc 4*M
  plan.dispatch reads(%a) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%b) writes(%c) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// CHECK-LABEL: func @symbolic_alloc_does_not_share_with_fixed_ones
// CHECK:         plan.alloc 256 at 0{{$}}
// CHECK-NEXT:    plan.alloc 256 at 256{{$}}
// CHECK-NEXT:    plan.alloc N at 0 slot 1{{$}}
func.func @symbolic_alloc_does_not_share_with_fixed_ones() {
  %a = plan.alloc 256
  %b = plan.alloc 256
  %c = plan.alloc N
  plan.dispatch reads(%a) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%b) writes(%c) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// CHECK-LABEL: func @slot_that_is_surely_large_enough_is_preferred
// CHECK:         plan.alloc 16*M at 0{{$}}
// CHECK-NEXT:    plan.alloc 8*N at 0 slot 1{{$}}
// CHECK-NEXT:    plan.alloc 4*N at 0 slot 1{{$}}
// CHECK-NEXT:    plan.alloc M at 0{{$}}
func.func @slot_that_is_surely_large_enough_is_preferred() {
  %a = plan.alloc 16*M
  %b = plan.alloc 8*N
  %c = plan.alloc 4*N
  %d = plan.alloc M
  plan.dispatch reads(%a) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%c) writes(%d) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// CHECK-LABEL: func @full_slot_is_followed_by_another
// CHECK:         plan.alloc 2048 at 0{{$}}
// CHECK-NEXT:    plan.alloc 512 at 2048{{$}}
// CHECK-NEXT:    plan.alloc 512 at 0{{$}}
// SMALL-LABEL: func @full_slot_is_followed_by_another
// SMALL:         plan.alloc 2048 at 0{{$}}
// SMALL-NEXT:    plan.alloc 512 at 0 slot 1{{$}}
// SMALL-NEXT:    plan.alloc 512 at 0{{$}}
func.func @full_slot_is_followed_by_another() {
  %a = plan.alloc 2048
  %b = plan.alloc 512
  %c = plan.alloc 512
  plan.dispatch reads(%a) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%b) writes(%c) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// CHECK-LABEL: func @allocs_bound_together_mix_with_others_only_in_one_slot
// CHECK:         plan.alloc 1024 at 0{{$}}
// CHECK-NEXT:    plan.alloc 768 at 1024 bound_together{{$}}
// CHECK-NEXT:    plan.alloc 512 at 0 bound_together{{$}}
// SMALL-LABEL: func @allocs_bound_together_mix_with_others_only_in_one_slot
// SMALL:         plan.alloc 1024 at 0 slot 1{{$}}
// SMALL-NEXT:    plan.alloc 768 at 0 bound_together{{$}}
// SMALL-NEXT:    plan.alloc 512 at 768 bound_together{{$}}
// SHORT-LABEL: func @allocs_bound_together_mix_with_others_only_in_one_slot
// SHORT:         plan.alloc 1024 at 0 slot 1{{$}}
// SHORT-NEXT:    plan.alloc 768 at 0 bound_together{{$}}
func.func @allocs_bound_together_mix_with_others_only_in_one_slot() {
  %a = plan.alloc 1024
  %b = plan.alloc 768 bound_together
  %c = plan.alloc 512 bound_together
  plan.dispatch reads(%a) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%b) writes(%c) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// CHECK-LABEL: func @symbolic_allocs_bound_together_have_the_first_slots
// CHECK:         plan.alloc 8*N at 0 slot 2{{$}}
// CHECK-NEXT:    plan.alloc 4*N at 0 bound_together{{$}}
// CHECK-NEXT:    plan.alloc N at 0 slot 1 bound_together{{$}}
func.func @symbolic_allocs_bound_together_have_the_first_slots() {
  %a = plan.alloc 8*N
  %b = plan.alloc 4*N bound_together
  %c = plan.alloc N bound_together
  plan.dispatch reads(%a) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%b) writes(%c) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// CHECK-LABEL: func @large_alloc_does_not_part_those_bound_together
// CHECK:         plan.alloc 200000000 at 0 slot 2{{$}}
// CHECK-NEXT:    plan.alloc 256 at 0 bound_together
// CHECK-NEXT:    plan.alloc N at 0 slot 1 bound_together
func.func @large_alloc_does_not_part_those_bound_together() {
  %x = plan.input 0 "x" !vector
  %a = plan.alloc 200000000
  %b = plan.alloc 256 bound_together
  %c = plan.alloc N bound_together
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%b) writes(%c) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}
