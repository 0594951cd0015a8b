// RUN: vkmlc-opt %s --use-winograd='byte-cost=25 fp16-speedup=2' \
// RUN:   | FileCheck %s --implicit-check-not=nn.transform
// RUN: vkmlc-opt %s --use-winograd='byte-cost=25 fp16-speedup=6' | FileCheck %s --check-prefix=MATRICES

!narrow = !nn.tensor<[1, 64, 56, 56], f32>
!small = !nn.tensor<[1, 256, 14, 14], f32>
!wide = !nn.tensor<[1, 256, 56, 56], f32>
!widest = !nn.tensor<[1, 768, 32, 32], f32>
!large = !nn.tensor<[1, 768, 64, 64], f32>
!filter = !nn.tensor<[768, 768, 3, 3], f32>

// CHECK-LABEL: func @many_channels_and_pixels_pay
// CHECK-COUNT-2: nn.transform {{.*}} rows 6
// CHECK:         nn.transform {{.*}} rows 4 step 6
func.func @many_channels_and_pixels_pay(%x: !wide) -> !wide {
  %w = nn.constant dense<1.0> : tensor<256x256x3x3xf32>
  %y = nn.conv %x, %w strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 1 : !wide, !nn.tensor<[256, 256, 3, 3], f32> -> !wide
  return %y : !wide
}

// CHECK-LABEL: func @the_traffic_of_tiles_or_weights_costs_more
// CHECK-COUNT-3: nn.conv
func.func @the_traffic_of_tiles_or_weights_costs_more(%a: !narrow, %b: !small, %c: !wide) -> (!narrow, !small, !wide) {
  %v = nn.constant dense<1.0> : tensor<64x64x3x3xf32>
  %w = nn.constant dense<1.0> : tensor<256x256x3x3xf32>
  %0 = nn.conv %a, %v strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 1 : !narrow, !nn.tensor<[64, 64, 3, 3], f32> -> !narrow
  %1 = nn.conv %b, %w strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 1 : !small, !nn.tensor<[256, 256, 3, 3], f32> -> !small
  %2 = nn.conv %c, %w strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 1 {nn.operand_type = f16} : !wide, !nn.tensor<[256, 256, 3, 3], f32> -> !wide
  return %0, %1, %2 : !narrow, !small, !wide
}

// No row of the input's matrix adds up to more than 1, and the products stay in fp32.
// CHECK-LABEL: func @fp16_takes_small_tiles_that_cannot_overflow
// CHECK:         nn.transform {{.*}} by [-5.000000e-01, 0.000000e+00, 5.000000e-01, 0.000000e+00, {{.*}} rows 4 step 2 {nn.fp16,
// CHECK-NEXT:    nn.transform {{.*}} rows 4 step 3 {nn.fp16,
// CHECK:         nn.contract {{.*}} {nn.layout = {{[^,]*}}, nn.operand_type = f16}
// CHECK:         nn.transform {{.*}} by [2.000000e+00, {{.*}} rows 2 step 4 {nn.fp16}
// MATRICES-LABEL: func @fp16_takes_small_tiles_that_cannot_overflow
// MATRICES-NOT:     nn.transform
// MATRICES:         return
func.func @fp16_takes_small_tiles_that_cannot_overflow(%x: !widest) -> !widest {
  %a = nn.elementwise tanh %x {nn.fp16} : !widest -> !widest
  %h = nn.constant {nn.fp16} dense<1.0> : tensor<768x768x3x3xf16>
  %w = nn.elementwise cast %h : !nn.tensor<[768, 768, 3, 3], f16> -> !filter
  %y = nn.conv %a, %w strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 1 {nn.fp16, nn.operand_type = f16} : !widest, !filter -> !widest
  return %y : !widest
}

// An output lies in fp32, whatever its mark says.
// CHECK-LABEL: func @tiles_of_an_fp32_tensor_stay_in_fp32
// CHECK:         nn.transform {{.*}} rows 4 step 2 {nn.layout
// CHECK-NEXT:    nn.transform {{.*}} rows 4 step 3 {nn.fp16,
// CHECK:         nn.transform {{.*}} rows 2 step 4
func.func @tiles_of_an_fp32_tensor_stay_in_fp32(%x: !large) -> (!large, !large) {
  %a = nn.elementwise tanh %x {nn.fp16} : !large -> !large
  %w = nn.constant {nn.fp16} dense<1.0> : tensor<768x768x3x3xf32>
  %y = nn.conv %a, %w strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 1 {nn.operand_type = f16} : !large, !filter -> !large
  return %a, %y : !large, !large
}
