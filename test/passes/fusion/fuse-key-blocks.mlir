// RUN: vkmlc-opt %s --fuse | FileCheck %s

!q = !nn.tensor<[6, 8], f32>
!cache = !nn.tensor<[2, N, 8], f32>
!keys = !nn.tensor<[6, N, 8], f32>
!scores = !nn.tensor<[6, N], f32>

// CHECK-LABEL: func @a_group_of_heads_shares_a_block
// CHECK:         nn.contract "hgc,hpkc->hpgk" {{.+}} -> !nn.tensor<[2, floordiv(N + 63, 64), 3, 64], f32>
// CHECK:         nn.softmax {{.+}} or_zeros {nn.live_keys = #nn<exprs[N - 64*d1]>}
// CHECK:         nn.concat
// CHECK:         nn.fused
// CHECK:         nn.reduce max
// CHECK-COUNT-2: nn.reduce add
// CHECK-NOT:     nn.fused
func.func @a_group_of_heads_shares_a_block(%q: !q, %cache: !cache) -> !q {
  %k = nn.view %cache [floordiv(d0, 3), d1, d2] : !cache -> !keys
  %s = nn.contract "hc,hkc->hk" %q, %k : !q, !keys -> !scores
  %p = nn.softmax %s [1] : !scores -> !scores
  %y = nn.contract "hk,hkc->hc" %p, %k : !scores, !keys -> !q
  return %y : !q
}

!few = !nn.tensor<[6, 64, 8], f32>
!short = !nn.tensor<[6, 64], f32>

// CHECK-LABEL: func @one_block_stays_whole
// CHECK-NOT:     nn.live_keys
func.func @one_block_stays_whole(%q: !q, %k: !few) -> !q {
  %s = nn.contract "hc,hkc->hk" %q, %k : !q, !few -> !short
  %p = nn.softmax %s [1] : !short -> !short
  %y = nn.contract "hk,hkc->hc" %p, %k : !short, !few -> !q
  return %y : !q
}

!many = !nn.tensor<[200, 8], f32>
!shared = !nn.tensor<[N, 8], f32>
!wide = !nn.tensor<[200, N], f32>

// CHECK-LABEL: func @many_queries_stay_whole
// CHECK-NOT:     nn.live_keys
func.func @many_queries_stay_whole(%q: !many, %k: !shared) -> !many {
  %s = nn.contract "qc,kc->qk" %q, %k : !many, !shared -> !wide
  %p = nn.softmax %s [1] : !wide -> !wide
  %y = nn.contract "qk,kc->qc" %p, %k : !wide, !shared -> !many
  return %y : !many
}
