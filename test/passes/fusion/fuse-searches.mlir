// RUN: vkmlc-opt %s --fuse=max-buffers=8 | FileCheck %s --implicit-check-not=nn.fused

!floats = !nn.tensor<[4], f32>
!ints = !nn.tensor<[4], i32>

// CHECK-LABEL: func @inversion_takes_no_epilogue
// CHECK:         nn.fused
// CHECK:           nn.invert
// CHECK-NEXT:      nn.yield
// CHECK:         nn.fused
// CHECK:           nn.elementwise abs
func.func @inversion_takes_no_epilogue(%targets: !ints) -> !ints {
  %found = nn.invert %targets axis 0 : !ints -> !ints
  %y = nn.elementwise abs %found : !ints -> !ints
  return %y : !ints
}

// CHECK-LABEL: func @scatter_orders_its_updates_in_its_loads_but_does_not_compute_them
// CHECK:         nn.fused
// CHECK:           nn.elementwise exp
// CHECK-NEXT:      nn.yield
// CHECK:         nn.fused
// CHECK:           nn.gather
// CHECK:           nn.scatter
func.func @scatter_orders_its_updates_in_its_loads_but_does_not_compute_them(
    %base: !floats, %x: !floats, %order: !ints, %targets: !ints) -> !floats {
  %updates = nn.elementwise exp %x : !floats -> !floats
  %picked = nn.gather %updates, %order axis 0 : !floats, !ints -> !floats
  %ordered = nn.elementwise copy %picked : !floats -> !floats
  %y = nn.scatter add %base, %ordered, %targets axis 0 : !floats, !floats, !ints -> !floats
  return %y : !floats
}
