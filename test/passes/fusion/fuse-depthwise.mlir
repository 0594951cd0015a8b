// RUN: vkmlc-opt %s --fuse=depthwise-pixels=64 | FileCheck %s
// RUN: vkmlc-opt %s --fuse | FileCheck %s --check-prefix=NEVER

!wide = !nn.tensor<[1, 32, 8, 8], f32>
!narrow = !nn.tensor<[1, 16, 8, 8], f32>
!window = !nn.tensor<[32, 1, 3, 3], f32>
!point = !nn.tensor<[16, 32, 1, 1], f32>

// CHECK-LABEL:   func @a_narrow_pointwise_reader_takes_it
// CHECK:           nn.fused
// CHECK-NOT:       nn.yield
// CHECK:           nn.conv {{.*}} groups 32
// CHECK-NEXT:      nn.elementwise tanh
// CHECK-NEXT:      nn.conv {{.*}} groups 1
// NEVER-LABEL:   func @a_narrow_pointwise_reader_takes_it
// NEVER-COUNT-2:   nn.fused
// NEVER:           return
func.func @a_narrow_pointwise_reader_takes_it(%x: !wide, %d: !window, %p: !point) -> !narrow {
  %a = nn.conv %x, %d strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 32 : !wide, !window -> !wide
  %b = nn.elementwise tanh %a : !wide -> !wide
  %y = nn.conv %b, %p strides [1, 1] dilations [1, 1] pads [0, 0, 0, 0] groups 1 : !wide, !point -> !narrow
  return %y : !narrow
}

// CHECK-LABEL:   func @many_output_channels_would_repeat_it
// CHECK-COUNT-2:   nn.fused
!many = !nn.tensor<[128, 32, 1, 1], f32>
!wider = !nn.tensor<[1, 128, 8, 8], f32>
func.func @many_output_channels_would_repeat_it(%x: !wide, %d: !window, %p: !many) -> !wider {
  %a = nn.conv %x, %d strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 32 : !wide, !window -> !wide
  %y = nn.conv %a, %p strides [1, 1] dilations [1, 1] pads [0, 0, 0, 0] groups 1 : !wide, !many -> !wider
  return %y : !wider
}

// CHECK-LABEL:   func @a_window_would_repeat_it
// CHECK-COUNT-2:   nn.fused
!dense = !nn.tensor<[16, 32, 3, 3], f32>
func.func @a_window_would_repeat_it(%x: !wide, %d: !window, %p: !dense) -> !narrow {
  %a = nn.conv %x, %d strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 32 : !wide, !window -> !wide
  %y = nn.conv %a, %p strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 1 : !wide, !dense -> !narrow
  return %y : !narrow
}

// CHECK-LABEL:   func @another_reader_needs_it_stored
// CHECK-COUNT-2:   nn.fused
func.func @another_reader_needs_it_stored(%x: !wide, %d: !window, %p: !point) -> (!narrow, !wide) {
  %a = nn.conv %x, %d strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 32 : !wide, !window -> !wide
  %y = nn.conv %a, %p strides [1, 1] dilations [1, 1] pads [0, 0, 0, 0] groups 1 : !wide, !point -> !narrow
  return %y, %a : !narrow, !wide
}

// CHECK-LABEL:   func @few_pixels_would_leave_the_chip_idle
// CHECK-COUNT-2:   nn.fused
!few = !nn.tensor<[1, 32, 6, 6], f32>
!fewer = !nn.tensor<[1, 16, 6, 6], f32>
func.func @few_pixels_would_leave_the_chip_idle(%x: !wide, %d: !window, %p: !point) -> !fewer {
  %a = nn.conv %x, %d strides [1, 1] dilations [1, 1] pads [0, 0, 0, 0] groups 32 : !wide, !window -> !few
  %y = nn.conv %a, %p strides [1, 1] dilations [1, 1] pads [0, 0, 0, 0] groups 1 : !few, !point -> !fewer
  return %y : !fewer
}
