// RUN: vkmlc-opt %s --split-input-file --fuse --guard-indices --verify-diagnostics | FileCheck %s

!long = !nn.tensor<[N], f32>
!wide = !nn.tensor<[N], i64>

// CHECK-LABEL: func @one_symbol_of_words_always_fits
// CHECK-NOT:     nn.guards
func.func @one_symbol_of_words_always_fits(%x: !long) -> !long {
  %y = nn.elementwise neg %x : !long -> !long
  return %y : !long
}

// CHECK-LABEL: func @an_int64_counts_as_two_words
// CHECK-SAME:    nn.guards = [#nn.guard<-2*N + 2147483647, "a node: its [N] elements are more than a kernel can index">]
func.func @an_int64_counts_as_two_words(%x: !wide) -> !wide {
  %y = nn.elementwise neg %x : !wide -> !wide
  return %y : !wide
}

// -----

!huge = !nn.tensor<[65536, 65536], f32>
func.func @a_tensor_that_never_fits_is_refused(%x: !huge) -> !huge {
  // expected-error @+2 {{its [65536, 65536] elements are more than a kernel can index}}
  // expected-note @+1 {{use smaller inputs}}
  %y = nn.elementwise neg %x : !huge -> !huge
  return %y : !huge
}

// -----

!x = !nn.tensor<[H, W], f32>

// CHECK-COUNT-2: func @a_guard_of_one_plan_holds_for_all({{.*}}nn.guard<-H*W + 2147483647
module {
  func.func @a_guard_of_one_plan_holds_for_all(%x: !x) {
    return
  }
}
module {
  func.func @a_guard_of_one_plan_holds_for_all(%x: !x) -> !nn.tensor<[H, 2*W], f32> {
    %y = nn.concat %x, %x axis 1 : !x, !x -> !nn.tensor<[H, 2*W], f32>
    return %y : !nn.tensor<[H, 2*W], f32>
  }
}
