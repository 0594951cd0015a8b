// RUN: vkmlc-opt %s --check-node-names='patterns=/head/Neg,/head/*,*' -o /dev/null
// RUN: vkmlc-opt %s --check-node-names='patterns=/head/*,/head/N.g' --verify-diagnostics

!x = !nn.tensor<[4], f32>

// expected-error @+2 {{no node that computes anything matches "/head/N.g"}}
// expected-note @+1 {{lists the nodes of each kernel}}
module {
  func.func @only_a_star_is_special(%x: !x) -> !x {
    %y = nn.elementwise neg %x : !x -> !x loc("/head/Neg"("Neg"))
    return %y : !x
  }
}
