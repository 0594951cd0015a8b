// RUN: vkmlc-opt %s --split-input-file --guard-size-values --verify-diagnostics | FileCheck %s

!pair = !nn.tensor<[2], i64>

// CHECK-LABEL: func @a_size_that_may_overflow_is_guarded_once
// CHECK-SAME:    nn.guards = [#nn.guard<H - 1, "earlier">,
// CHECK-SAME:    #nn.guard<-H*W + 2147483647, "a node: its value H*W, made from sizes, must fit 32 bits">]
func.func @a_size_that_may_overflow_is_guarded_once() -> !pair
    attributes {nn.guards = [#nn.guard<H - 1, "earlier">]} {
  %y = nn.sizes [H*W, H*W] : !pair
  return %y : !pair
}

// CHECK-LABEL: func @constants_and_bounded_sizes_need_none
// CHECK-NOT:     nn.guards
func.func @constants_and_bounded_sizes_need_none() -> !pair {
  %y = nn.sizes [5000000000, 4*N{0 to 8}] : !pair
  return %y : !pair
}

// -----

func.func @a_size_that_never_fits_is_refused() {
  // expected-error @+2 {{made from sizes, must fit 32 bits}}
  // expected-note @+1 {{use smaller inputs}}
  %y = nn.sizes [N + 5000000000] : !nn.tensor<[1], i64>
  return
}
