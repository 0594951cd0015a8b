// RUN: vkmlc-opt %s --verify-plan --split-input-file --verify-diagnostics

!vector = !nn.tensor<[4], i32>

func.func @reuse_behind_barriers_is_accepted() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %a = plan.alloc 256 at 0
  %b = plan.alloc 256 at 256
  %c = plan.alloc 256 at 0
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.barrier
  plan.dispatch reads(%a) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.barrier
  plan.dispatch reads(%b) writes(%c) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.barrier
  plan.dispatch reads(%c) writes(%y) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

func.func @independent_dispatches_are_accepted() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %z = plan.output 1 "z" !vector
  %w = plan.weight 16 at 0 layout [d0] dense<1> : tensor<4xi32>
  %a = plan.alloc 16 at 0
  plan.dispatch reads(%x, %w) writes(%a) layouts [d0, d0, d0] {
    ^bb0(%v0: !vector, %v1: !vector): nn.yield %v0 : !vector
  }
  plan.dispatch reads(%x, %w) writes(%y) layouts [d0, d0, d0] {
    ^bb0(%v0: !vector, %v1: !vector): nn.yield %v0 : !vector
  }
  plan.dispatch reads(%x) writes(%z) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

func.func @one_part_computed_from_another_is_accepted() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %joined = plan.alloc 32 at 0
  plan.dispatch reads(%x) writes(%joined) layouts [d0, d0] {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  plan.barrier
  plan.dispatch reads(%joined) writes(%joined) layouts [d0, d0 + 4] {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  plan.barrier
  plan.dispatch reads(%joined) writes(%y) layouts [d0 + 4, d0] {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  return
}

func.func @unwritten_empty_output_is_accepted() {
  %y = plan.output 0 "y" !nn.tensor<[0], f32>
  return
}

// -----

!vector = !nn.tensor<[4], i32>
func.func @read_after_write_is_caught() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %a = plan.alloc 16 at 0
  // expected-note @+1 {{with this dispatch}}
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  // expected-error @+1 {{has a read-after-write hazard}}
  plan.dispatch reads(%a) writes(%y) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// -----

!vector = !nn.tensor<[4], i32>
func.func @hazard_past_an_independent_dispatch_is_caught() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %z = plan.output 1 "z" !vector
  %a = plan.alloc 16 at 0
  plan.barrier
  // expected-note @+1 {{with this dispatch}}
  plan.dispatch reads(%x) writes(%y) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  // expected-error @+1 {{has a read-after-write hazard}}
  plan.dispatch reads(%y) writes(%z) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// -----

!vector = !nn.tensor<[4], i32>
func.func @write_after_read_through_reuse_is_caught() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %a = plan.alloc 257 at 0
  %b = plan.alloc 16 at 256
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.barrier
  // expected-note @+1 {{with this dispatch}}
  plan.dispatch reads(%a) writes(%y) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  // expected-error @+1 {{has a write-after-read hazard}}
  plan.dispatch reads(%x) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// -----

!vector = !nn.tensor<[4], i32>
func.func @write_after_write_through_reuse_is_caught() {
  %x = plan.input 0 "x" !vector
  %a = plan.alloc 512 at 0
  %b = plan.alloc 16 at 256
  // expected-note @+1 {{with this dispatch}}
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  // expected-error @+1 {{has a write-after-write hazard}}
  plan.dispatch reads(%x) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// -----

!vector = !nn.tensor<[4], i32>
func.func @overlap_of_live_buffers_is_caught_despite_barriers() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %a = plan.alloc 512 at 0
  %b = plan.alloc 16 at 256
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.barrier
  plan.dispatch reads(%x) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.barrier
  // expected-error @+1 {{uses a buffer whose bytes another has taken}}
  plan.dispatch reads(%a) writes(%y) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// -----

!vector = !nn.tensor<[4], i32>
func.func @write_over_an_input_of_the_same_dispatch_is_caught() {
  %x = plan.input 0 "x" !vector
  %a = plan.alloc 16 at 0
  %b = plan.alloc 16 at 0
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.barrier
  // expected-error @+1 {{uses a buffer whose bytes another has taken}}
  plan.dispatch reads(%a) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// -----

!vector = !nn.tensor<[4], i32>
func.func @overlap_of_two_results_is_caught() {
  %x = plan.input 0 "x" !vector
  %a = plan.alloc 16 at 0
  %b = plan.alloc 16 at 0
  // expected-error @+1 {{uses a buffer whose bytes another has taken}}
  plan.dispatch reads(%x) writes(%a, %b) layouts [d0, d0, d0] {
    ^bb0(%v: !vector): nn.yield %v, %v : !vector, !vector
  }
  return
}

// -----

!vector = !nn.tensor<[4], i32>
func.func @reuse_between_the_parts_of_a_buffer_is_caught() {
  %x = plan.input 0 "x" !vector
  %joined = plan.alloc 32 at 0
  %other = plan.alloc 16 at 0
  plan.dispatch reads(%x) writes(%joined) layouts [d0, d0] {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  plan.barrier
  plan.dispatch reads(%x) writes(%other) layouts [d0, d0] {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  plan.barrier
  // expected-error @+1 {{uses a buffer whose bytes another has taken}}
  plan.dispatch reads(%x) writes(%joined) layouts [d0, d0 + 4] {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  return
}

// -----

!vector = !nn.tensor<[4], i32>
func.func @read_before_write_is_caught() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %a = plan.alloc 16 at 0
  // expected-error @+1 {{reads elements that nothing has written}}
  plan.dispatch reads(%a) writes(%y) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.barrier
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// -----

!vector = !nn.tensor<[4], i32>
func.func @read_of_an_unwritten_output_is_caught() {
  %y = plan.output 0 "y" !vector
  // expected-error @+1 {{reads elements that nothing has written}}
  plan.dispatch reads(%y) writes(%y) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// -----

!vector = !nn.tensor<[4], i32>
func.func @unwritten_output_is_caught() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  // expected-error @+1 {{has elements that nothing writes}}
  %z = plan.output 1 "z" !vector
  plan.dispatch reads(%x) writes(%y) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// -----

func.func @alloc_without_an_offset_is_caught() {
  // expected-error @+1 {{needs an offset that is a multiple of 256}}
  %a = plan.alloc 16
  return
}

// -----

func.func @misaligned_weight_is_caught() {
  // expected-error @+1 {{needs an offset that is a multiple of 256}}
  %w = plan.weight 16 at 128 layout [d0] dense<1> : tensor<4xi32>
  return
}

// -----

func.func @overlapping_weights_are_caught() {
  %v = plan.weight 272 at 0 layout [d0] dense<1> : tensor<4xi32>
  // expected-error @+1 {{overlaps another weight}}
  %w = plan.weight 16 at 256 layout [d0] dense<2> : tensor<4xi32>
  return
}

// -----

func.func @negative_offset_is_caught() {
  // expected-error @+1 {{needs an offset that is a multiple of 256}}
  %a = plan.alloc 16 at -256
  return
}

// -----

!vector = !nn.tensor<[4], i32>
func.func @layout_beyond_its_buffer_is_caught() {
  %x = plan.input 0 "x" !vector
  %a = plan.alloc 16 at 0
  // expected-error @+1 {{reaches outside a buffer}}
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0 + 1] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// -----

!vector = !nn.tensor<[4], i32>
func.func @read_of_an_unwritten_part_is_caught() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %a = plan.alloc 32 at 0
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.barrier
  // expected-error @+1 {{reads elements that nothing has written}}
  plan.dispatch reads(%a) writes(%y) layouts [d0 + 1, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// -----

!vector = !nn.tensor<[4], i32>
func.func @half_written_output_is_caught() {
  %x = plan.input 0 "x" !vector
  // expected-error @+1 {{has elements that nothing writes}}
  %y = plan.output 0 "y" !nn.tensor<[8], i32>
  plan.dispatch reads(%x) writes(%y) layouts [d0, 2*d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// -----

!vector = !nn.tensor<[4], i32>
func.func @race_within_a_dispatch_is_caught() {
  %x = plan.input 0 "x" !vector
  %a = plan.alloc 16 at 0
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.barrier
  // expected-error @+1 {{writes elements a second time}}
  plan.dispatch reads(%a) writes(%a) layouts [d0, 3 - d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// -----

!vector = !nn.tensor<[4], i32>
!some = !nn.tensor<[N], i32>
!past = !nn.tensor<[P], i32>

func.func @symbolic_allocs_in_two_slots_are_accepted() {
  %x = plan.input 0 "x" !some
  %y = plan.output 0 "y" !some
  %a = plan.alloc 4*N at 0
  %b = plan.alloc 4*N at 0 slot 1
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !some): nn.yield %v : !some }
  plan.dispatch reads(%x) writes(%b) layouts [d0, d0] { ^bb0(%v: !some): nn.yield %v : !some }
  plan.barrier
  plan.dispatch reads(%a) writes(%y) layouts [d0, d0] { ^bb0(%v: !some): nn.yield %v : !some }
  return
}

func.func @one_offset_in_two_blocks_is_accepted() {
  %a = plan.weight 16 at 0 layout [d0] dense<1> : tensor<4xi32>
  %b = plan.weight 16 at 0 block 1 layout [d0] dense<2> : tensor<4xi32>
  return
}

func.func @state_that_grows_starts_with_its_past() {
  %x = plan.input 0 "x" !vector
  %past = plan.input 1 "past" !past
  %y = plan.output 0 "y" !nn.tensor<[P + 4], i32> feeds 1 grows 0 holds !past
  plan.dispatch reads(%x) writes(%y) layouts [d0, P + d0] {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  return
}

func.func @sizes_that_a_guard_refuses_are_not_tried()
    attributes {nn.guards = [#nn.guard<-mod(N, 8), "N must be a multiple of 8">]} {
  %x = plan.input 0 "x" !some
  %a = plan.alloc 32*floordiv(N, 8) at 0
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !some): nn.yield %v : !some }
  return
}

// -----

!some = !nn.tensor<[N], i32>
func.func @symbolic_alloc_that_is_too_small_is_caught() {
  %x = plan.input 0 "x" !some
  %a = plan.alloc 4*N - 4 at 0
  // expected-error @+1 {{reaches outside a buffer}}
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !some): nn.yield %v : !some }
  return
}

// -----

!some = !nn.tensor<[N], i32>
func.func @slot_taken_too_early_is_caught() {
  %x = plan.input 0 "x" !some
  %y = plan.output 0 "y" !some
  %a = plan.alloc 4*N at 0 slot 1
  %b = plan.alloc 4*N at 0 slot 1
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !some): nn.yield %v : !some }
  plan.barrier
  plan.dispatch reads(%x) writes(%b) layouts [d0, d0] { ^bb0(%v: !some): nn.yield %v : !some }
  plan.barrier
  // expected-error @+1 {{uses a buffer whose bytes another has taken}}
  plan.dispatch reads(%a) writes(%y) layouts [d0, d0] { ^bb0(%v: !some): nn.yield %v : !some }
  return
}

// -----

!some = !nn.tensor<[N], i32>
func.func @overlap_at_large_sizes_alone_is_caught() {
  %x = plan.input 0 "x" !some
  %a = plan.alloc 4*N at 0
  %b = plan.alloc 4*N at 4096
  // expected-note @+1 {{with this dispatch}}
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !some): nn.yield %v : !some }
  // expected-error @+1 {{has a write-after-write hazard}}
  plan.dispatch reads(%x) writes(%b) layouts [d0, d0] { ^bb0(%v: !some): nn.yield %v : !some }
  return
}

// -----

!vector = !nn.tensor<[4], i32>
!past = !nn.tensor<[P], i32>
func.func @write_over_the_past_is_caught() {
  %x = plan.input 0 "x" !vector
  %past = plan.input 1 "past" !past
  %y = plan.output 0 "y" !nn.tensor<[P + 4], i32> feeds 1 grows 0 holds !past
  // expected-error @+1 {{writes elements a second time}}
  plan.dispatch reads(%x) writes(%y) layouts [d0, P + d0 - 1] {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  return
}

// -----

!vector = !nn.tensor<[4], i32>
!past = !nn.tensor<[P], i32>
func.func @state_that_does_not_grow_starts_unwritten() {
  %x = plan.input 0 "x" !vector
  %past = plan.input 1 "past" !past
  // expected-error @+1 {{has elements that nothing writes}}
  %y = plan.output 0 "y" !nn.tensor<[P + 4], i32> feeds 1
  plan.dispatch reads(%x) writes(%y) layouts [d0, P + d0] {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  return
}
