// RUN: vkmlc-opt %s --split-input-file --verify-diagnostics

func.func @readback_of_floats(%x: !nn.tensor<[1], f32>) {
  // expected-error @+1 {{needs a symbol for each element of a list of int32}}
  nn.readback %x into [n] : !nn.tensor<[1], f32>
  return
}

// -----

func.func @readback_into_a_sum(%x: !nn.tensor<[1], i32>) {
  // expected-error @+1 {{needs a symbol for each element}}
  nn.readback %x into [n + 1] : !nn.tensor<[1], i32>
  return
}

// -----

func.func @fixed_size_cannot_take_another(%a: !nn.tensor<[2], f32>, %b: !nn.tensor<[3], f32>) {
  // expected-error @+1 {{yield values that its results can take}}
  %y = nn.if n -> !nn.tensor<[2], f32> {
    nn.yield %a : !nn.tensor<[2], f32>
  } else {
    nn.yield %b : !nn.tensor<[3], f32>
  }
  return
}

// -----

!list = !nn.tensor<[2], f32>

func.func @stacked_result_needs_another_axis(%x: !list) {
  // expected-error @+1 {{cannot take its value}}
  %y = nn.loop i while 9 - i () : () -> !list {
    nn.yield %x : !list
  }
  return
}
