// RUN: vkmlc-opt %s --pack-outputs | FileCheck %s

// CHECK-LABEL: func @halves_share_a_word_and_the_last_is_filled
// CHECK-SAME:    -> (!nn.tensor<[2], ui32> {nn.packs = !nn.tensor<[3], f16>})
// CHECK:         nn.view %arg0 [2*d0] fill
// CHECK:         nn.elementwise bit_cast
// CHECK:         nn.view %arg0 [2*d0 + 1] fill
// CHECK:         nn.elementwise shift_left
// CHECK:         %[[WORDS:.+]] = nn.elementwise bit_or
// CHECK:         return %[[WORDS]]
func.func @halves_share_a_word_and_the_last_is_filled(%x: !nn.tensor<[3], f16>)
    -> !nn.tensor<[3], f16> {
  return %x : !nn.tensor<[3], f16>
}

// CHECK-LABEL: func @whole_words_need_no_fill
// CHECK-NOT:     fill
// CHECK:         return %{{.+}} : !nn.tensor<[n], ui32>
func.func @whole_words_need_no_fill(%x: !nn.tensor<[n, 4], i1>) -> !nn.tensor<[n, 4], i1> {
  return %x : !nn.tensor<[n, 4], i1>
}

// CHECK-LABEL: func @words_stay
// CHECK-NEXT:    return %arg0
func.func @words_stay(%x: !nn.tensor<[3], f32>) -> !nn.tensor<[3], f32> {
  return %x : !nn.tensor<[3], f32>
}
