// RUN: vkmlc-opt %s --choose-layouts=weight-block=4 | FileCheck %s
// RUN: not vkmlc-opt %s --choose-layouts=weight-block=0 2>&1 | FileCheck %s --check-prefix=BAD
// RUN: vkmlc-opt %s --vkmlc-pipeline='targets={name=other weight-block=4},{name=plain}' \
// RUN:   | FileCheck %s --check-prefix=PLANS

// BAD: weight-block must be positive

// CHECK: nn.constant {nn.layout = #nn<exprs[4*d0 + 8*floordiv(d1, 4) + mod(d1, 4)]>}

// The weight is too small to be worth a kernel at load.
// PLANS:      nn.targets = ["plain"]
// PLANS:        plan.weight {{.*}} mod(d1, 8)]
// PLANS:      nn.targets = ["other"]
// PLANS:        plan.weight {{.*}} block 1 layout {{.*}} mod(d1, 4)]
func.func @main(%x: !nn.tensor<[3, 2], f32>) -> !nn.tensor<[3, 9], f32> {
  %w = nn.constant dense<[[1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0],
                          [9.0, 8.0, 7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0]]> : tensor<2x9xf32>
  %y = nn.contract "ik,kj->ij" %x, %w
      : !nn.tensor<[3, 2], f32>, !nn.tensor<[2, 9], f32> -> !nn.tensor<[3, 9], f32>
  return %y : !nn.tensor<[3, 9], f32>
}
