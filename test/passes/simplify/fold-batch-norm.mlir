// RUN: vkmlc-opt %s --fold-batch-norm | FileCheck %s

// Equal sides: a scale on the wrong axis would still pass the verifier.
!image = !nn.tensor<[1, 2, 2], f32>
!filter = !nn.tensor<[2, 2, 1], f32>
!depthwise = !nn.tensor<[2, 1, 1], f32>
!perChannel = !nn.tensor<[1, 2, 1], f32>
!perPixel = !nn.tensor<[1, 1, 2], f32>
!square = !nn.tensor<[2, 2], f32>
!row = !nn.tensor<[1, 2], f32>
!column = !nn.tensor<[2, 1], f32>
!one = !nn.tensor<[1, 1], f32>
!integers = !nn.tensor<[2, 2], i32>

// The bias becomes [1, 2] * [2, -1] + [5, 7].
// CHECK-LABEL: func @batch_norm_folds_into_filter_and_bias
// CHECK-NEXT{LITERAL}: dense<[[[2.000000e+00], [4.000000e+00]], [[-3.000000e+00], [-4.000000e+00]]]>
// CHECK-NEXT:    %[[C:.+]] = nn.conv %arg0
// CHECK-NEXT{LITERAL}: dense<[[[7.000000e+00], [5.000000e+00]]]>
// CHECK-NEXT:    %[[Y:.+]] = nn.elementwise add %[[C]]
// CHECK-NEXT:    return %[[Y]]
func.func @batch_norm_folds_into_filter_and_bias(%x: !image) -> !image {
  %w = nn.constant dense<[[[1.0], [2.0]], [[3.0], [4.0]]]> : tensor<2x2x1xf32>
  %bias = nn.constant dense<[[[1.0], [2.0]]]> : tensor<1x2x1xf32>
  %scale = nn.constant dense<[[[2.0], [-1.0]]]> : tensor<1x2x1xf32>
  %shift = nn.constant dense<[[[5.0], [7.0]]]> : tensor<1x2x1xf32>
  %c = nn.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : !image, !filter -> !image
  %biased = nn.elementwise add %c, %bias : !image, !perChannel -> !image
  %scaled = nn.elementwise mul %biased, %scale : !image, !perChannel -> !image
  %y = nn.elementwise add %shift, %scaled : !perChannel, !image -> !image
  return %y : !image
}

// CHECK-LABEL: func @scale_folds_into_a_depthwise_filter
// CHECK-NEXT{LITERAL}: dense<[[[2.000000e+00]], [[-3.000000e+00]]]>
// CHECK-NEXT:    %[[Y:.+]] = nn.conv %arg0, {{.*}} groups 2
// CHECK-NEXT:    return %[[Y]]
func.func @scale_folds_into_a_depthwise_filter(%x: !image) -> !image {
  %w = nn.constant dense<[[[1.0]], [[3.0]]]> : tensor<2x1x1xf32>
  %scale = nn.constant dense<[[[2.0], [-1.0]]]> : tensor<1x2x1xf32>
  %c = nn.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 2 : !image, !depthwise -> !image
  %y = nn.elementwise mul %scale, %c : !perChannel, !image -> !image
  return %y : !image
}

// CHECK-LABEL: func @scale_follows_its_label_into_the_weights
// CHECK-NEXT{LITERAL}: dense<[[2.000000e+00, 4.000000e+00], [-3.000000e+00, -4.000000e+00]]>
// CHECK-NEXT:    %[[Y:.+]] = nn.contract "mk,nk->mn" %arg0
// CHECK-NEXT:    return %[[Y]]
func.func @scale_follows_its_label_into_the_weights(%x: !square) -> !square {
  %w = nn.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %scale = nn.constant dense<[[2.0, -1.0]]> : tensor<1x2xf32>
  %c = nn.contract "mk,nk->mn" %x, %w : !square, !square -> !square
  %y = nn.elementwise mul %c, %scale : !square, !row -> !square
  return %y : !square
}

// CHECK-LABEL: func @scale_folds_into_weights_on_the_left
// CHECK-NEXT{LITERAL}: dense<[[2.000000e+00, -2.000000e+00], [6.000000e+00, -4.000000e+00]]>
// CHECK-NEXT:    %[[Y:.+]] = nn.contract "km,kn->mn" %{{.+}}, %arg0
// CHECK-NEXT:    return %[[Y]]
func.func @scale_folds_into_weights_on_the_left(%x: !square) -> !square {
  %w = nn.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %scale = nn.constant dense<[[2.0], [-1.0]]> : tensor<2x1xf32>
  %c = nn.contract "km,kn->mn" %w, %x : !square, !square -> !square
  %y = nn.elementwise mul %c, %scale : !square, !column -> !square
  return %y : !square
}

// CHECK-LABEL: func @other_reader_keeps_the_old_weights
// CHECK-NEXT:    %[[W:.+]] = nn.constant dense<3.000000e+00>
// CHECK-NEXT:    %[[Z:.+]] = nn.contract "mk,kn->mn" %arg0, %[[W]] :
// CHECK-NEXT:    %[[SCALED:.+]] = nn.constant dense<6.000000e+00>
// CHECK-NEXT:    %[[Y:.+]] = nn.contract "mk,kn->mn" %arg0, %[[SCALED]] :
// CHECK-NEXT:    return %[[Y]], %[[Z]]
func.func @other_reader_keeps_the_old_weights(%x: !square) -> (!square, !square) {
  %w = nn.constant dense<3.0> : tensor<2x2xf32>
  %scale = nn.constant dense<2.0> : tensor<1x1xf32>
  %c = nn.contract "mk,kn->mn" %x, %w : !square, !square -> !square
  %z = nn.contract "mk,kn->mn" %x, %w : !square, !square -> !square
  %y = nn.elementwise mul %c, %scale : !square, !one -> !square
  return %y, %z : !square, !square
}

// CHECK-LABEL: func @scale_along_space_stays
// CHECK:         nn.elementwise mul
func.func @scale_along_space_stays(%x: !image) -> !image {
  %w = nn.constant dense<3.0> : tensor<2x2x1xf32>
  %scale = nn.constant dense<[[[2.0, -1.0]]]> : tensor<1x1x2xf32>
  %c = nn.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : !image, !filter -> !image
  %y = nn.elementwise mul %c, %scale : !image, !perPixel -> !image
  return %y : !image
}

// CHECK-LABEL: func @scale_along_the_other_operand_stays
// CHECK:         nn.elementwise mul
func.func @scale_along_the_other_operand_stays(%x: !square) -> !square {
  %w = nn.constant dense<3.0> : tensor<2x2xf32>
  %scale = nn.constant dense<[[2.0], [-1.0]]> : tensor<2x1xf32>
  %c = nn.contract "mk,kn->mn" %x, %w : !square, !square -> !square
  %y = nn.elementwise mul %c, %scale : !square, !column -> !square
  return %y : !square
}

// CHECK-LABEL: func @scale_that_widens_the_result_stays
// CHECK:         nn.elementwise mul
func.func @scale_that_widens_the_result_stays(%x: !square) -> !square {
  %w = nn.constant dense<3.0> : tensor<2x1xf32>
  %scale = nn.constant dense<[[2.0, -1.0]]> : tensor<1x2xf32>
  %c = nn.contract "mk,kn->mn" %x, %w : !square, !column -> !column
  %y = nn.elementwise mul %c, %scale : !column, !row -> !square
  return %y : !square
}

// CHECK-LABEL: func @unknown_scale_stays
// CHECK:         nn.contract
// CHECK-NEXT:    nn.elementwise mul
func.func @unknown_scale_stays(%x: !square, %scale: !row) -> !square {
  %w = nn.constant dense<3.0> : tensor<2x2xf32>
  %c = nn.contract "mk,kn->mn" %x, %w : !square, !square -> !square
  %y = nn.elementwise mul %c, %scale : !square, !row -> !square
  return %y : !square
}

// CHECK-LABEL: func @scale_after_unknown_weights_stays
// CHECK:         nn.contract
// CHECK-NEXT:    nn.elementwise mul
func.func @scale_after_unknown_weights_stays(%x: !square, %w: !square) -> !square {
  %scale = nn.constant dense<2.0> : tensor<1x2xf32>
  %c = nn.contract "mk,kn->mn" %x, %w : !square, !square -> !square
  %y = nn.elementwise mul %c, %scale : !square, !row -> !square
  return %y : !square
}

// CHECK-LABEL: func @scale_of_a_shared_product_stays
// CHECK:         nn.elementwise mul
func.func @scale_of_a_shared_product_stays(%x: !square) -> (!square, !square) {
  %w = nn.constant dense<3.0> : tensor<2x2xf32>
  %c = nn.contract "mk,kn->mn" %x, %w : !square, !square -> !square
  %y = nn.elementwise mul %c, %w : !square, !square -> !square
  return %y, %c : !square, !square
}

// CHECK-LABEL: func @scale_of_a_shared_sum_stays
// CHECK:         nn.elementwise mul
func.func @scale_of_a_shared_sum_stays(%x: !square) -> (!square, !square) {
  %w = nn.constant dense<3.0> : tensor<2x2xf32>
  %c = nn.contract "mk,kn->mn" %x, %w : !square, !square -> !square
  %biased = nn.elementwise add %c, %w : !square, !square -> !square
  %y = nn.elementwise mul %biased, %w : !square, !square -> !square
  return %y, %biased : !square, !square
}

// CHECK-LABEL: func @scale_after_an_activation_stays
// CHECK:         nn.elementwise mul
func.func @scale_after_an_activation_stays(%x: !square) -> !square {
  %w = nn.constant dense<3.0> : tensor<2x2xf32>
  %c = nn.contract "mk,kn->mn" %x, %w : !square, !square -> !square
  %active = nn.elementwise max %c, %w : !square, !square -> !square
  %y = nn.elementwise mul %active, %w : !square, !square -> !square
  return %y : !square
}

// CHECK-LABEL: func @integer_scale_stays
// CHECK:         nn.elementwise mul
func.func @integer_scale_stays(%x: !integers) -> !integers {
  %w = nn.constant dense<3> : tensor<2x2xi32>
  %c = nn.contract "mk,kn->mn" %x, %w : !integers, !integers -> !integers
  %y = nn.elementwise mul %c, %w : !integers, !integers -> !integers
  return %y : !integers
}

// Adding and subtracting 2^23 rounds to a whole number.
// CHECK-LABEL: func @shifts_that_are_not_biases_stay_apart
// CHECK-COUNT-2: nn.elementwise add
func.func @shifts_that_are_not_biases_stay_apart(%x: !square) -> !square {
  %up = nn.constant dense<8388608.0> : tensor<1x1xf32>
  %down = nn.constant dense<-8388608.0> : tensor<1x1xf32>
  %e = nn.elementwise exp %x : !square -> !square
  %big = nn.elementwise add %e, %up : !square, !one -> !square
  %y = nn.elementwise add %big, %down : !square, !one -> !square
  return %y : !square
}

// CHECK-LABEL: func @biases_of_different_shapes_stay_apart
// CHECK:         nn.contract
// CHECK-COUNT-2: nn.elementwise add
func.func @biases_of_different_shapes_stay_apart(%x: !square) -> !square {
  %row = nn.constant dense<[[1.0, 2.0]]> : tensor<1x2xf32>
  %column = nn.constant dense<[[3.0], [4.0]]> : tensor<2x1xf32>
  %c = nn.contract "mk,kn->mn" %x, %x : !square, !square -> !square
  %first = nn.elementwise add %c, %row : !square, !row -> !square
  %y = nn.elementwise add %first, %column : !square, !column -> !square
  return %y : !square
}

// CHECK-LABEL: func @shared_bias_is_not_merged
// CHECK:         %[[FIRST:.+]] = nn.elementwise add
// CHECK-NEXT:    nn.elementwise add %[[FIRST]]
func.func @shared_bias_is_not_merged(%x: !square) -> (!square, !square) {
  %row = nn.constant dense<[[1.0, 2.0]]> : tensor<1x2xf32>
  %c = nn.contract "mk,kn->mn" %x, %x : !square, !square -> !square
  %first = nn.elementwise add %c, %row : !square, !row -> !square
  %y = nn.elementwise add %first, %row : !square, !row -> !square
  return %y, %first : !square, !square
}

// CHECK-LABEL: func @scale_that_overflows_the_weights_stays
// CHECK:         nn.contract
// CHECK-NEXT:    nn.elementwise mul
!single = !nn.tensor<[1, 1], f32>
!two = !nn.tensor<[1, 2], f32>
func.func @scale_that_overflows_the_weights_stays(%x: !two) -> !single {
  %w = nn.constant dense<[[1.0e30, -1.0e30]]> : tensor<1x2xf32>
  %scale = nn.constant dense<1.0e30> : tensor<1x1xf32>
  %y = nn.contract "mk,nk->mn" %x, %w : !two, !two -> !single
  %z = nn.elementwise mul %y, %scale : !single, !single -> !single
  return %z : !single
}

// CHECK-LABEL: func @an_epsilon_after_a_product_keeps_its_place
// CHECK:         nn.contract
// CHECK-NEXT:    nn.elementwise add
// CHECK-NEXT:    nn.elementwise add
// CHECK-NEXT:    nn.elementwise mul
func.func @an_epsilon_after_a_product_keeps_its_place(%x: !square) -> !square {
  %w = nn.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %one = nn.constant dense<1.0> : tensor<1x1xf32>
  %epsilon = nn.constant dense<1.0e-9> : tensor<1x1xf32>
  %scale = nn.constant dense<0.3> : tensor<1x1xf32>
  %c = nn.contract "mk,kn->mn" %x, %w : !square, !square -> !square
  %shifted = nn.elementwise add %c, %one : !square, !one -> !square
  %positive = nn.elementwise add %shifted, %epsilon : !square, !one -> !square
  %y = nn.elementwise mul %positive, %scale : !square, !one -> !square
  return %y : !square
}
