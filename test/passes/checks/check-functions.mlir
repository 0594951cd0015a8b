// RUN: not vkmlc-opt %s --split-input-file --check-functions -o /dev/null 2>&1 \
// RUN:   | FileCheck %s --implicit-check-not=error:

!single = !nn.tensor<[4], f32>
!double = !nn.tensor<[4], f64>
func.func @what_kernels_have_passes(%x: !single, %d: !double) {
  %a = nn.elementwise sin %x : !single -> !single
  %b = nn.elementwise exp %d : !double -> !double
  %c = nn.elementwise cast %d : !double -> !single
  return
}

// -----

!double = !nn.tensor<[4], f64>
// CHECK: error: {{.*}}: node "tan" (Tan): sin of float64 is not supported on the device
// CHECK: note: {{.*}}: cast its operand to float32 in the model
// CHECK: error: {{.*}}: node "cos" (Cos): cos of float64 is not supported on the device
// CHECK: note: {{.*}}: cast its operand to float32 in the model
func.func @each_node_is_refused_once(%d: !double) {
  %a = nn.elementwise sin %d : !double -> !double loc("tan"("Tan"))
  %b = nn.elementwise cos %d : !double -> !double loc("tan"("Tan"))
  %c = nn.elementwise cos %d : !double -> !double loc("cos"("Cos"))
  return
}
