// RUN: vkmlc-opt %s --verify-plan --split-input-file --verify-diagnostics

!v = !nn.tensor<[4], i32>
!bytes = !nn.tensor<[16], i8>
!more = !nn.tensor<[17], i8>

func.func @load() {
  %w = plan.weight 48 at 0 block 1 layout [d0] dense<1> : tensor<4xi32>
  %p = plan.weight 48 at 0 prepared 0
  plan.dispatch reads(%w) writes(%p) layouts [d0, d0] { ^bb0(%0: !v): nn.yield %0 : !v }
  return
}

func.func @words_may_be_read_as_narrow_elements() {
  %a = plan.alloc 64 at 0
  %p = plan.weight 48 at 0 prepared 0
  plan.dispatch reads(%p) writes(%a) layouts [d0, d0] { ^bb0(%0: !bytes): nn.yield %0 : !bytes }
  return
}

func.func @reads_past_what_was_prepared() {
  %a = plan.alloc 68 at 0
  %p = plan.weight 48 at 0 prepared 0
  // expected-error @+1 {{reads elements that the load plan has not written}}
  plan.dispatch reads(%p) writes(%a) layouts [d0, d0] { ^bb0(%0: !more): nn.yield %0 : !more }
  return
}

func.func @reads_a_place_that_was_not_prepared() {
  %a = plan.alloc 16 at 0
  %p = plan.weight 48 at 256 prepared 0
  // expected-error @+1 {{reads elements that the load plan has not written}}
  plan.dispatch reads(%p) writes(%a) layouts [d0, d0] { ^bb0(%0: !v): nn.yield %0 : !v }
  return
}

func.func @another_prepared_weight_has_the_place() {
  // expected-error @+1 {{overlaps another weight}}
  %p = plan.weight 48 at 0 prepared 1
  return
}

func.func @the_load_would_overwrite_a_stored_weight() {
  // expected-error @+1 {{overlaps another weight}}
  %w = plan.weight 48 at 0 layout [d0] dense<2> : tensor<4xi32>
  return
}

// -----

!v = !nn.tensor<[4], i32>

func.func @load() {
  %w = plan.weight 48 at 0 layout [d0] dense<1> : tensor<4xi32>
  %p = plan.weight 48 at 256 prepared 0
  %q = plan.weight 48 at 512 prepared 1
  // expected-note @+1 {{with this dispatch}}
  plan.dispatch reads(%w) writes(%p) layouts [d0, d0] { ^bb0(%0: !v): nn.yield %0 : !v }
  // expected-error @+1 {{has a read-after-write hazard}}
  plan.dispatch reads(%p) writes(%q) layouts [d0, d0] { ^bb0(%0: !v): nn.yield %0 : !v }
  return
}

// -----

!v = !nn.tensor<[4], i32>

func.func @load() {
  %w = plan.weight 48 at 0 layout [d0] dense<1> : tensor<4xi32>
  %p = plan.weight 48 at 256 prepared 0
  plan.dispatch reads(%w) writes(%p) layouts [d0, d0] { ^bb0(%0: !v): nn.yield %0 : !v }
  plan.barrier
  // expected-error @+1 {{writes elements a second time}}
  plan.dispatch reads(%w) writes(%p) layouts [d0, d0] { ^bb0(%0: !v): nn.yield %0 : !v }
  return
}
