// RUN: vkmlc-opt %s --split-input-file --verify-diagnostics

!vector = !nn.tensor<[4], f32>
func.func @read_has_no_argument() {
  %x = plan.input 0 "x" !vector
  %y = plan.alloc 16
  // expected-error @+1 {{needs an argument for each read and a yielded value for each write}}
  plan.dispatch reads(%x, %x) writes(%y) layouts [d0, d0, d0] {
  ^bb0(%a: !vector):
    nn.yield %a : !vector
  }
  return
}

// -----

!vector = !nn.tensor<[4], f32>
func.func @yielded_value_has_no_write() {
  %x = plan.input 0 "x" !vector
  %y = plan.alloc 16
  // expected-error @+1 {{needs an argument for each read and a yielded value for each write}}
  plan.dispatch reads(%x) writes(%y) layouts [d0, d0] {
  ^bb0(%a: !vector):
    nn.yield %a, %a : !vector, !vector
  }
  return
}

// -----

!vector = !nn.tensor<[4], f32>
func.func @buffer_has_no_layout() {
  %x = plan.input 0 "x" !vector
  %y = plan.alloc 16
  // expected-error @+1 {{needs a layout for each buffer}}
  plan.dispatch reads(%x) writes(%y) layouts [d0] {
  ^bb0(%a: !vector):
    nn.yield %a : !vector
  }
  return
}

// -----

!vector = !nn.tensor<[4], f32>
func.func @dispatch_writes_an_input() {
  %x = plan.input 0 "x" !vector
  %y = plan.input 1 "y" !vector
  // expected-error @+1 {{may write only the arena and the outputs}}
  plan.dispatch reads(%x) writes(%y) layouts [d0, d0] {
  ^bb0(%a: !vector):
    nn.yield %a : !vector
  }
  return
}

// -----

!vector = !nn.tensor<[4], f32>
func.func @dispatch_writes_a_weight() {
  %x = plan.input 0 "x" !vector
  %y = plan.weight 16 layout [d0] dense<1.0> : tensor<4xf32>
  // expected-error @+1 {{may write only the arena and the outputs}}
  plan.dispatch reads(%x) writes(%y) layouts [d0, d0] {
  ^bb0(%a: !vector):
    nn.yield %a : !vector
  }
  return
}

// -----

!vector = !nn.tensor<[4], f32>
func.func @dispatch_body_is_no_kernel() {
  %x = plan.input 0 "x" !vector
  // expected-error @+1 {{must yield a value}}
  plan.dispatch reads(%x) writes() layouts [d0] {
  ^bb0(%a: !vector):
    "nn.yield"() : () -> ()
  }
  return
}

// -----

func.func @weight_has_no_contents() {
  // expected-error @+1 {{must be either prepared, or stored with a layout}}
  %w = plan.weight 16
  return
}

// -----

!vector = !nn.tensor<[4], f32>
func.func @run_writes_a_prepared_weight() {
  %x = plan.input 0 "x" !vector
  %p = plan.weight 16 prepared 0
  // expected-error @+1 {{may write only the arena and the outputs}}
  plan.dispatch reads(%x) writes(%p) layouts [d0, d0] { ^bb0(%a: !vector): nn.yield %a : !vector }
  return
}

// -----

!vector = !nn.tensor<[4], f32>
func.func @load() {
  %x = plan.input 0 "x" !vector
  %p = plan.weight 16 prepared 0
  // expected-error @+1 {{at load may read only weights, and write only prepared ones}}
  plan.dispatch reads(%x) writes(%p) layouts [d0, d0] { ^bb0(%a: !vector): nn.yield %a : !vector }
  return
}

// -----

!vector = !nn.tensor<[4], f32>
func.func @load() {
  %p = plan.weight 16 prepared 0
  %w = plan.weight 16 layout [d0] dense<1.0> : tensor<4xf32>
  // expected-error @+1 {{at load may read only weights, and write only prepared ones}}
  plan.dispatch reads(%p) writes(%w) layouts [d0, d0] { ^bb0(%a: !vector): nn.yield %a : !vector }
  return
}

// -----

!vector = !nn.tensor<[4], f32>
func.func @load() {
  %w = plan.weight 16 layout [d0] dense<1.0> : tensor<4xf32>
  %p = plan.weight 16 prepared 0
  // expected-error @+1 {{at load may depend on no symbol}}
  plan.dispatch reads(%w) writes(%p) layouts [d0, N*d0] { ^bb0(%a: !vector): nn.yield %a : !vector }
  return
}
