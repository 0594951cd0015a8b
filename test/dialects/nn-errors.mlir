// RUN: vkmlc-opt %s --split-input-file --verify-diagnostics

// expected-error @+1 {{a divisor must be positive}}
func.func private @zero_divisor(!nn.tensor<[floordiv(H, 0)], f32>)

// -----

// expected-error @+1 {{a divisor must be positive}}
func.func private @negative_modulus(!nn.tensor<[mod(H, -2)], f32>)

// -----

// expected-error @+1 {{unsupported element type 'i5'}}
func.func private @odd_element_type(!nn.tensor<[2], i5>)

// -----

func.func @unknown_function(%x: !nn.tensor<[4], f32>) {
  // expected-error @+2 {{failed to parse}}
  // expected-error @+1 {{unknown function cube}}
  %y = nn.elementwise cube %x : !nn.tensor<[4], f32> -> !nn.tensor<[4], f32>
  return
}

// -----

func.func @wrong_result_type(%x: !nn.tensor<[2, 3], f32>) {
  // expected-error @+1 {{must have the result type '!nn.tensor<[3, 2], f32>'}}
  %y = nn.transpose %x [1, 0] : !nn.tensor<[2, 3], f32> -> !nn.tensor<[2, 3], f32>
  return
}

// -----

func.func @too_few_sizes() {
  // expected-error @+1 {{it needs one value for each element}}
  %y = nn.sizes [N] : !nn.tensor<[2], i64>
  return
}

// -----

func.func @float_sizes() {
  // expected-error @+1 {{its elements must be int32 or int64}}
  %y = nn.sizes [N] : !nn.tensor<[1], f32>
  return
}

// -----

func.func @reshape_loses_elements(%x: !nn.tensor<[N{1 to 8}, 3], f32>) {
  // expected-error @+1 {{shape [N, 3] cannot become [2*N]: the numbers of elements differ}}
  %y = nn.reshape %x : !nn.tensor<[N{1 to 8}, 3], f32> -> !nn.tensor<[2*N{1 to 8}], f32>
  return
}

// -----

func.func @short_permutation(%x: !nn.tensor<[2, 3], f32>) {
  // expected-error @+1 {{its permutation must have 2 axes}}
  %y = nn.transpose %x [0] : !nn.tensor<[2, 3], f32> -> !nn.tensor<[2, 3], f32>
  return
}

// -----

func.func @permutation_repeats_an_axis(%x: !nn.tensor<[2, 2], f32>) {
  // expected-error @+1 {{axis 1 is repeated or out of range for rank 2}}
  %y = nn.transpose %x [1, 1] : !nn.tensor<[2, 2], f32> -> !nn.tensor<[2, 2], f32>
  return
}

// -----

func.func @broadcast_stretches_a_long_axis(%x: !nn.tensor<[2, 3], f32>) {
  // expected-error @+1 {{shape [2, 3] does not broadcast to [4, 3]}}
  %y = nn.broadcast %x : !nn.tensor<[2, 3], f32> -> !nn.tensor<[4, 3], f32>
  return
}

// -----

func.func @broadcast_adds_an_axis(%x: !nn.tensor<[4], f32>) {
  // expected-error @+1 {{shape [4] does not broadcast to [4, 4]}}
  %y = nn.broadcast %x : !nn.tensor<[4], f32> -> !nn.tensor<[4, 4], f32>
  return
}

// -----

func.func @map_misses_a_source_axis(%x: !nn.tensor<[2, 3], f32>) {
  // expected-error @+1 {{its map must lead from 1 coordinates to 2}}
  %y = nn.view %x [d0] : !nn.tensor<[2, 3], f32> -> !nn.tensor<[2], f32>
  return
}

// -----

func.func @map_uses_an_unknown_coordinate(%x: !nn.tensor<[4], f32>) {
  // expected-error @+1 {{its map must lead from 1 coordinates to 1}}
  %y = nn.view %x [d1] : !nn.tensor<[4], f32> -> !nn.tensor<[4], f32>
  return
}

// -----

func.func @fill_has_an_axis(%x: !nn.tensor<[4], f32>, %fill: !nn.tensor<[1], f32>) {
  // expected-error @+1 {{its fill must be one element of the source's type}}
  %y = nn.view %x [d0] fill %fill
      : !nn.tensor<[4], f32>, !nn.tensor<[1], f32> -> !nn.tensor<[4], f32>
  return
}

// -----

func.func @view_starts_too_early(%x: !nn.tensor<[4], f32>) {
  // expected-error @+1 {{it reads outside its source of shape [4]}}
  %y = nn.view %x [d0 - 1] : !nn.tensor<[4], f32> -> !nn.tensor<[4], f32>
  return
}

// -----

!filled = !nn.tensor<[N{1 to 8}], f32>
func.func @view_ends_too_late(%x: !filled) {
  // expected-error @+1 {{it reads outside its source of shape [N]}}
  %y = nn.view %x [d0 + 1] : !filled -> !filled
  return
}

// -----

func.func @gather_on_a_missing_axis(%x: !nn.tensor<[4], f32>, %i: !nn.tensor<[4], i64>) {
  // expected-error @+1 {{axis 1 is repeated or out of range for rank 1}}
  %y = nn.gather %x, %i axis 1 : !nn.tensor<[4], f32>, !nn.tensor<[4], i64> -> !nn.tensor<[4], f32>
  return
}

// -----

func.func @gather_by_floats(%x: !nn.tensor<[4], f32>) {
  // expected-error @+1 {{its indices must be int32 or int64}}
  %y = nn.gather %x, %x axis 0 : !nn.tensor<[4], f32>, !nn.tensor<[4], f32> -> !nn.tensor<[4], f32>
  return
}

// -----

func.func @gather_from_nothing(%x: !nn.tensor<[0], f32>, %i: !nn.tensor<[4], i64>) {
  // expected-error @+1 {{it picks from an axis of length 0}}
  %y = nn.gather %x, %i axis 0 : !nn.tensor<[0], f32>, !nn.tensor<[4], i64> -> !nn.tensor<[4], f32>
  return
}

// -----

func.func @concat_of_nothing() {
  // expected-error @+1 {{it needs an operand}}
  %y = "nn.concat"() <{axis = 0}> : () -> !nn.tensor<[4], f32>
  return
}

// -----

func.func @concat_on_a_negative_axis(%x: !nn.tensor<[4], f32>) {
  // expected-error @+1 {{axis -1 is repeated or out of range for rank 1}}
  %y = nn.concat %x, %x axis -1 : !nn.tensor<[4], f32>, !nn.tensor<[4], f32> -> !nn.tensor<[8], f32>
  return
}

// -----

func.func @concat_mixes_types(%a: !nn.tensor<[4], f32>, %b: !nn.tensor<[4], i32>) {
  // expected-error @+1 {{its operands mix float32 and int32}}
  %y = nn.concat %a, %b axis 0 : !nn.tensor<[4], f32>, !nn.tensor<[4], i32> -> !nn.tensor<[8], f32>
  return
}

// -----

func.func @concat_parts_differ_elsewhere(%a: !nn.tensor<[2, 3], f32>, %b: !nn.tensor<[2, 2], f32>) {
  // expected-error @+1 {{shapes [2, 3] and [2, 2] may differ only on axis 0}}
  %y = nn.concat %a, %b axis 0
      : !nn.tensor<[2, 3], f32>, !nn.tensor<[2, 2], f32> -> !nn.tensor<[4, 3], f32>
  return
}

// -----

func.func @concat_parts_differ_in_rank(%a: !nn.tensor<[4], f32>, %b: !nn.tensor<[2, 2], f32>) {
  // expected-error @+1 {{shapes [4] and [2, 2] may differ only on axis 0}}
  %y = nn.concat %a, %b axis 0
      : !nn.tensor<[4], f32>, !nn.tensor<[2, 2], f32> -> !nn.tensor<[6], f32>
  return
}

// -----

func.func @add_of_one_operand(%x: !nn.tensor<[4], f32>) {
  // expected-error @+1 {{add takes 2 operands}}
  %y = nn.elementwise add %x : !nn.tensor<[4], f32> -> !nn.tensor<[4], f32>
  return
}

// -----

func.func @select_by_floats(%x: !nn.tensor<[4], f32>) {
  // expected-error @+1 {{its condition must be bool}}
  %y = nn.elementwise select %x, %x, %x
      : !nn.tensor<[4], f32>, !nn.tensor<[4], f32>, !nn.tensor<[4], f32> -> !nn.tensor<[4], f32>
  return
}

// -----

func.func @add_mixes_types(%a: !nn.tensor<[4], f32>, %b: !nn.tensor<[4], f16>) {
  // expected-error @+1 {{its operands mix float32 and float16}}
  %y = nn.elementwise add %a, %b
      : !nn.tensor<[4], f32>, !nn.tensor<[4], f16> -> !nn.tensor<[4], f32>
  return
}

// -----

func.func @exp_of_integers(%x: !nn.tensor<[4], i32>) {
  // expected-error @+1 {{exp is not defined on int32}}
  %y = nn.elementwise exp %x : !nn.tensor<[4], i32> -> !nn.tensor<[4], i32>
  return
}

// -----

func.func @not_of_floats(%x: !nn.tensor<[4], f32>) {
  // expected-error @+1 {{not is not defined on float32}}
  %y = nn.elementwise not %x : !nn.tensor<[4], f32> -> !nn.tensor<[4], f32>
  return
}

// -----

func.func @unrelated_symbols_do_not_broadcast(%a: !nn.tensor<[N], f32>, %b: !nn.tensor<[M], f32>) {
  // expected-error @+1 {{shapes [N] and [M] do not broadcast}}
  %y = nn.elementwise add %a, %b
      : !nn.tensor<[N], f32>, !nn.tensor<[M], f32> -> !nn.tensor<[N], f32>
  return
}

// -----

func.func @ranks_do_not_broadcast(%a: !nn.tensor<[4], f32>, %b: !nn.tensor<[], f32>) {
  // expected-error @+1 {{shapes [4] and [] do not broadcast}}
  %y = nn.elementwise add %a, %b : !nn.tensor<[4], f32>, !nn.tensor<[], f32> -> !nn.tensor<[4], f32>
  return
}

// -----

func.func @reduce_by_sub(%x: !nn.tensor<[4], f32>) {
  // expected-error @+1 {{it cannot reduce by sub}}
  %y = nn.reduce sub %x [0] : !nn.tensor<[4], f32> -> !nn.tensor<[], f32>
  return
}

// -----

func.func @sum_of_booleans(%x: !nn.tensor<[4], i1>) {
  // expected-error @+1 {{add is not defined on bool}}
  %y = nn.reduce add %x [0] : !nn.tensor<[4], i1> -> !nn.tensor<[], i1>
  return
}

// -----

func.func @reduce_repeats_an_axis(%x: !nn.tensor<[2, 3], f32>) {
  // expected-error @+1 {{axis 0 is repeated or out of range for rank 2}}
  %y = nn.reduce add %x [0, 0] : !nn.tensor<[2, 3], f32> -> !nn.tensor<[3], f32>
  return
}

// -----

func.func @softmax_of_integers(%x: !nn.tensor<[4], i64>) {
  // expected-error @+1 {{exp is not defined on int64}}
  %y = nn.softmax %x [0] : !nn.tensor<[4], i64> -> !nn.tensor<[4], i64>
  return
}

// -----

func.func @softmax_on_a_missing_axis(%x: !nn.tensor<[2, 3], f32>) {
  // expected-error @+1 {{axis 2 is repeated or out of range for rank 2}}
  %y = nn.softmax %x [2] : !nn.tensor<[2, 3], f32> -> !nn.tensor<[2, 3], f32>
  return
}

// -----

func.func @contract_mixes_types(%a: !nn.tensor<[4], f32>, %b: !nn.tensor<[4], i8>) {
  // expected-error @+1 {{its operands mix float32 and int8}}
  %y = nn.contract "k,k->" %a, %b : !nn.tensor<[4], f32>, !nn.tensor<[4], i8> -> !nn.tensor<[], f32>
  return
}

// -----

func.func @contract_of_booleans(%x: !nn.tensor<[4], i1>) {
  // expected-error @+1 {{mul is not defined on bool}}
  %y = nn.contract "k,k->" %x, %x : !nn.tensor<[4], i1>, !nn.tensor<[4], i1> -> !nn.tensor<[], i1>
  return
}

// -----

func.func @label_repeats(%x: !nn.tensor<[2, 2], f32>) {
  // expected-error @+1 {{label 'k' must stand once in at least two lists}}
  %y = nn.contract "kk,kn->n" %x, %x
      : !nn.tensor<[2, 2], f32>, !nn.tensor<[2, 2], f32> -> !nn.tensor<[2], f32>
  return
}

// -----

func.func @label_stands_alone(%x: !nn.tensor<[2, 2], f32>) {
  // expected-error @+1 {{label 'm' must stand once in at least two lists}}
  %y = nn.contract "mk,kn->n" %x, %x
      : !nn.tensor<[2, 2], f32>, !nn.tensor<[2, 2], f32> -> !nn.tensor<[2], f32>
  return
}

// -----

func.func @axis_has_no_label(%x: !nn.tensor<[2, 2], f32>) {
  // expected-error @+1 {{it needs a label for each axis of [2, 2]}}
  %y = nn.contract "k,k->" %x, %x
      : !nn.tensor<[2, 2], f32>, !nn.tensor<[2, 2], f32> -> !nn.tensor<[], f32>
  return
}

// -----

func.func @label_has_two_sizes(%x: !nn.tensor<[2, 3], f32>) {
  // expected-error @+1 {{shapes [2, 3] and [2, 3] cannot be multiplied: 3 is not 2}}
  %y = nn.contract "mk,kn->mn" %x, %x
      : !nn.tensor<[2, 3], f32>, !nn.tensor<[2, 3], f32> -> !nn.tensor<[2, 3], f32>
  return
}

// -----

func.func @conv_mixes_types(%x: !nn.tensor<[1, 4, 8], f32>, %w: !nn.tensor<[4, 4, 3], f64>) {
  // expected-error @+1 {{its operands mix float32 and float64}}
  %y = nn.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1
      : !nn.tensor<[1, 4, 8], f32>, !nn.tensor<[4, 4, 3], f64> -> !nn.tensor<[1, 4, 6], f32>
  return
}

// -----

func.func @conv_of_booleans(%x: !nn.tensor<[1, 4, 8], i1>, %w: !nn.tensor<[4, 4, 3], i1>) {
  // expected-error @+1 {{mul is not defined on bool}}
  %y = nn.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1
      : !nn.tensor<[1, 4, 8], i1>, !nn.tensor<[4, 4, 3], i1> -> !nn.tensor<[1, 4, 6], i1>
  return
}

// -----

func.func @conv_lacks_trailing_pads(
    %x: !nn.tensor<[1, 4, 8], f32>, %w: !nn.tensor<[4, 4, 3], f32>) {
  // expected-error @+1 {{disagree on the number of spatial axes}}
  %y = nn.conv %x, %w strides [1] dilations [1] pads [0] groups 1
      : !nn.tensor<[1, 4, 8], f32>, !nn.tensor<[4, 4, 3], f32> -> !nn.tensor<[1, 4, 6], f32>
  return
}

// -----

func.func @conv_has_a_zero_stride(%x: !nn.tensor<[1, 4, 8], f32>, %w: !nn.tensor<[4, 4, 3], f32>) {
  // expected-error @+1 {{its groups, strides and dilations must be positive}}
  %y = nn.conv %x, %w strides [0] dilations [1] pads [0, 0] groups 1
      : !nn.tensor<[1, 4, 8], f32>, !nn.tensor<[4, 4, 3], f32> -> !nn.tensor<[1, 4, 6], f32>
  return
}

// -----

func.func @conv_has_a_zero_dilation(
    %x: !nn.tensor<[1, 4, 8], f32>, %w: !nn.tensor<[4, 4, 3], f32>) {
  // expected-error @+1 {{its groups, strides and dilations must be positive}}
  %y = nn.conv %x, %w strides [1] dilations [0] pads [0, 0] groups 1
      : !nn.tensor<[1, 4, 8], f32>, !nn.tensor<[4, 4, 3], f32> -> !nn.tensor<[1, 4, 6], f32>
  return
}

// -----

func.func @conv_has_no_groups(%x: !nn.tensor<[1, 4, 8], f32>, %w: !nn.tensor<[4, 4, 3], f32>) {
  // expected-error @+1 {{its groups, strides and dilations must be positive}}
  %y = nn.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 0
      : !nn.tensor<[1, 4, 8], f32>, !nn.tensor<[4, 4, 3], f32> -> !nn.tensor<[1, 4, 6], f32>
  return
}

// -----

func.func @groups_need_more_input_channels(
    %x: !nn.tensor<[1, 4, 8], f32>, %w: !nn.tensor<[4, 4, 3], f32>) {
  // expected-error @+1 {{filter [4, 4, 3] in 2 groups does not fit the channels of input [1, 4, 8]}}
  %y = nn.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 2
      : !nn.tensor<[1, 4, 8], f32>, !nn.tensor<[4, 4, 3], f32> -> !nn.tensor<[1, 4, 6], f32>
  return
}

// -----

func.func @groups_split_output_channels_unevenly(
    %x: !nn.tensor<[1, 4, 8], f32>, %w: !nn.tensor<[3, 2, 3], f32>) {
  // expected-error @+1 {{filter [3, 2, 3] in 2 groups does not fit the channels of input [1, 4, 8]}}
  %y = nn.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 2
      : !nn.tensor<[1, 4, 8], f32>, !nn.tensor<[3, 2, 3], f32> -> !nn.tensor<[1, 4, 6], f32>
  return
}

// -----

func.func @dilated_filter_is_too_long(
    %x: !nn.tensor<[1, 4, 8], f32>, %w: !nn.tensor<[4, 4, 3], f32>) {
  // expected-error @+1 {{filter [4, 4, 3] is larger than the padded input [1, 4, 8]}}
  %y = nn.conv %x, %w strides [1] dilations [4] pads [0, 0] groups 1
      : !nn.tensor<[1, 4, 8], f32>, !nn.tensor<[4, 4, 3], f32> -> !nn.tensor<[1, 4, 6], f32>
  return
}

// -----

!vector = !nn.tensor<[4], f32>
func.func @kernel_yields_nothing(%x: !vector) {
  // expected-error @+1 {{must yield a value}}
  %y = nn.fused %x : (!vector) -> !vector {
  ^bb0(%a: !vector):
    "nn.yield"() : () -> ()
  }
  return
}

// -----

!vector = !nn.tensor<[4], f32>
!square = !nn.tensor<[2, 2], f32>
func.func @kernel_yields_two_shapes(%x: !vector) {
  // expected-error @+1 {{must yield values of one shape}}
  %y:2 = nn.fused %x : (!vector) -> (!vector, !square) {
  ^bb0(%a: !vector):
    %b = nn.reshape %a : !vector -> !square
    nn.yield %a, %b : !vector, !square
  }
  return
}

// -----

!square = !nn.tensor<[4, 4], f32>
func.func @kernel_reduces_rows_and_columns(%x: !square) {
  // expected-error @+1 {{may hold only one reduction, reductions of one row, or attention}}
  %y = nn.fused %x : (!square) -> !square {
  ^bb0(%a: !square):
    %b = nn.softmax %a [0] : !square -> !square
    %c = nn.softmax %b [1] : !square -> !square
    nn.yield %c : !square
  }
  return
}

// -----

!square = !nn.tensor<[4, 4], f32>
func.func @kernel_has_half_of_attention(%x: !square) {
  // expected-error @+1 {{may hold only one reduction, reductions of one row, or attention}}
  %y = nn.fused %x : (!square) -> !square {
  ^bb0(%a: !square):
    %b = nn.contract "qd,kd->qk" %a, %a : !square, !square -> !square
    %c = nn.softmax %b [1] : !square -> !square
    nn.yield %c : !square
  }
  return
}

// -----

!square = !nn.tensor<[4, 4], f32>
func.func @kernel_repeats_the_totals_of_a_product(%x: !square) {
  // expected-error @+1 {{may hold only one reduction, reductions of one row, or attention}}
  %y = nn.fused %x : (!square) -> !square {
  ^bb0(%a: !square):
    %b = nn.contract "mk,mk->m" %a, %a : !square, !square -> !nn.tensor<[4], f32>
    %c = nn.view %b [d0] : !nn.tensor<[4], f32> -> !square
    nn.yield %c : !square
  }
  return
}

// -----

!vector = !nn.tensor<[4], f32>
func.func @kernel_holds_a_concat(%x: !vector) {
  %y = nn.fused %x : (!vector) -> !vector {
  ^bb0(%a: !vector):
    // expected-error @+1 {{cannot be part of a kernel}}
    %b = nn.concat %a axis 0 : !vector -> !vector
    nn.yield %b : !vector
  }
  return
}

// -----

!vector = !nn.tensor<[4], f32>
func.func @kernel_result_differs_from_yield(%x: !vector) {
  // expected-error @+1 {{must have the types of its body's arguments and yield}}
  %y = nn.fused %x : (!vector) -> !nn.tensor<[2, 2], f32> {
  ^bb0(%a: !vector):
    nn.yield %a : !vector
  }
  return
}

// -----

!vector = !nn.tensor<[4], f32>
func.func @kernel_operand_differs_from_argument(%x: !vector) {
  // expected-error @+1 {{must have the types of its body's arguments and yield}}
  %y = nn.fused %x : (!vector) -> !vector {
  ^bb0(%a: !nn.tensor<[2, 2], f32>):
    %b = nn.reshape %a : !nn.tensor<[2, 2], f32> -> !vector
    nn.yield %b : !vector
  }
  return
}

// -----

func.func @view_outside_its_source_between_corners(%x: !nn.tensor<[4], f32>) {
  // expected-error @+1 {{it reads outside its source of shape [4]}}
  %y = nn.view %x [3*d0 - 3*d1] : !nn.tensor<[4], f32> -> !nn.tensor<[2, 2], f32>
  return
}

// -----

func.func @iota_of_bytes() {
  // expected-error @+1 {{its elements must be int32, int64 or float32}}
  %y = nn.iota d0 : !nn.tensor<[4], i8>
  return
}

// -----

func.func @iota_uses_a_missing_coordinate() {
  // expected-error @+1 {{its value may use only 1 coordinates}}
  %y = nn.iota d0 + d1 : !nn.tensor<[4], i64>
  return
}

// -----

// expected-error @+1 {{expected ','}}
func.func private @guard_has_no_rule() attributes {nn.guards = [#nn.guard<N - 2>]}

// -----

func.func @transform_leaves_a_remainder(%x: !nn.tensor<[7], f32>) {
  // expected-error @+1 {{its windows do not fill axis 0}}
  %y = nn.transform %x [0] by [1.0, 1.0] rows 1 step 2 : !nn.tensor<[7], f32> -> !nn.tensor<[3], f32>
  return
}

// -----

func.func @transform_has_a_ragged_matrix(%x: !nn.tensor<[8], f32>) {
  // expected-error @+1 {{a matrix of whole rows}}
  %y = nn.transform %x [0] by [1.0, 1.0, 1.0] rows 2 step 2 : !nn.tensor<[8], f32> -> !nn.tensor<[8], f32>
  return
}
