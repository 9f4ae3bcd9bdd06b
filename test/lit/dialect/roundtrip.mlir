// RUN: attn-opt %s | attn-opt | FileCheck %s
// RUN: attn-opt %s --mlir-print-op-generic | iree-opt --allow-unregistered-dialect | attn-opt | FileCheck %s

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
#row = affine_map<(b, m, k1, k2, n) -> (b, m)>
#mask = affine_map<(b, m, k1, k2, n) -> (m, k2)>
#b = affine_map<(b, m, k1, k2, n) -> (b)>
!t = tensor<2x100x16xf32>
!row = tensor<2x100xf32>

// CHECK-LABEL: func.func @attention
// CHECK:       attn.attention {band = #attn.band<left = 7, right = 0, align = end>,
// CHECK-SAME:    decomposition_config = {pv_attrs = {attention_pv_matmul}, qk_attrs = {attention_qk_matmul}},
// CHECK-SAME:    f32, tensor<100x100xi1>) key_lengths(%{{.*}} : tensor<2xi32>) sinks(%{{.*}} : tensor<2xf32>)
// CHECK-SAME:    outs(%{{.*}}, %{{.*}} : tensor<2x100x16xf32>, tensor<2x100xf32>) {
// CHECK-NEXT:  ^bb0(%[[SCORE:.*]]: f32):
// CHECK-NEXT:    %[[CAPPED:.*]] = math.tanh %[[SCORE]] : f32
// CHECK-NEXT:    attn.yield %[[CAPPED]] : f32
// CHECK-NEXT:  } visible {
// CHECK-NEXT:    attn.index 3 : index
// CHECK-NEXT:    attn.extent 1 : index
// CHECK:       } weight {
// CHECK:       } -> tensor<2x100x16xf32>, tensor<2x100xf32>
func.func @attention(%t: !t, %scale: f32, %mask: tensor<100x100xi1>, %lengths: tensor<2xi32>, %sinks: tensor<2xf32>,
                     %lse: !row) -> (!t, !row) {
  %out:2 = attn.attention {
      band = #attn.band<align = end, right = 0, left = 7>,  // A comment with a } and a ".
      decomposition_config = {qk_attrs = {attention_qk_matmul}, pv_attrs = {attention_pv_matmul}},
      indexing_maps = [#q, #k, #v, #s, #mask, #b, #b, #o, #row]}
      ins(%t, %t, %t, %scale, %mask : !t, !t, !t, f32, tensor<100x100xi1>)
      key_lengths(%lengths : tensor<2xi32>) sinks(%sinks : tensor<2xf32>) outs(%t, %lse : !t, !row) {
  ^bb0(%score: f32):
    %capped = math.tanh %score : f32
    attn.yield %capped : f32
  } visible {
    %key = attn.index 3 : index
    %queries = attn.extent 1 : index
    %early = arith.cmpi ult, %key, %queries : index
    attn.yield %early : i1
  } weight {
  ^bb0(%weight: f32):
    attn.yield %weight : f32
  } -> !t, !row
  return %out#0, %out#1 : !t, !row
}

#all = affine_map<(b, m, n) -> (b, m, n)>
#rows = affine_map<(b, m, n) -> (b, m)>

// CHECK-LABEL: func.func @state
// CHECK:       %[[STATE:.*]]:3 = attn.online_attention
// CHECK:       } -> tensor<2x100x16xf32>, tensor<2x100xf32>, tensor<2x100xf32>
// CHECK-NEXT:  %[[MERGED:.*]]:3 = attn.merge {{.*}} ins(%[[STATE]]#0, %[[STATE]]#1, %[[STATE]]#2 :
// CHECK-NEXT:  attn.finalize {{.*}} ins(%[[MERGED]]#0, {{.*}} outs({{.*}}) -> tensor<2x100x16xf32>
func.func @state(%t: !t, %scale: f32, %row: !row) -> !t {
  %state:3 = attn.online_attention {indexing_maps = [#q, #k, #v, #s, #o, #row, #row]}
      ins(%t, %t, %t, %scale : !t, !t, !t, f32) outs(%t, %row, %row : !t, !row, !row) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t, !row, !row
  %merged:3 = attn.merge {indexing_maps = [#all, #rows, #rows, #all, #rows, #rows]}
      ins(%state#0, %state#1, %state#2 : !t, !row, !row) outs(%t, %row, %row : !t, !row, !row) -> !t, !row, !row
  %out = attn.finalize {indexing_maps = [#all, #rows, #rows, #all]}
      ins(%merged#0, %merged#1, %merged#2 : !t, !row, !row) outs(%t : !t) -> !t
  return %out : !t
}

!m = tensor<8x4xf32>

// CHECK-LABEL: func.func @tiles
// CHECK-NEXT:  attn.grid count(%{{.*}} : i32) outs(%{{.*}} : tensor<8x4xf32>) {
// CHECK-NEXT:  ^bb0(%{{.*}}: i32, %[[OUT:.*]]: tensor<8x4xf32>):
// CHECK-NEXT:    attn.load {columns = array<i64: 1>, rows = array<i64: 0>} %{{.*}} : tensor<8x4xf32> at({{.*}} : i32, i32) live(%{{.*}} : i32) -> tensor<8x4xf32>
// CHECK-NEXT:    attn.iota -> tensor<8xi32>
// CHECK-NEXT:    attn.gather %{{.*}} : tensor<8x4xf32> at({{.*}} : tensor<8xi32>, i32) -> tensor<8xf32>
// CHECK-NEXT:    attn.broadcast %{{.*}} : tensor<8xf32> -> tensor<8x8xf32>
// CHECK-NEXT:    attn.matmul {transpose_rhs} ins({{.*}}) plus(%{{.*}} : tensor<8x8xf32>) -> tensor<8x8xf32>
// CHECK-NEXT:    attn.reduce {kind = "max"} %{{.*}} : tensor<8x8xf32> -> tensor<8xf32>
// CHECK:         attn.any %{{.*}} : tensor<8xi1> -> i1
// CHECK-NEXT:    attn.store {rows = array<i64: 0>} %{{.*}} : tensor<8xf32> into(%[[OUT]] : tensor<8x4xf32>) at({{.*}} : i32, i32)
// CHECK-NEXT:    attn.yield
// CHECK-NEXT:  } -> tensor<8x4xf32>
func.func @tiles(%m: !m, %n: i32) -> !m {
  %result = attn.grid count(%n : i32) outs(%m : !m) {
  ^bb0(%item: i32, %out: !m):
    %tile = attn.load {rows = array<i64: 0>, columns = array<i64: 1>} %m : !m at(%item, %item : i32, i32)
        live(%n : i32) -> !m
    %rows = attn.iota -> tensor<8xi32>
    %column = attn.gather %m : !m at(%rows, %item : tensor<8xi32>, i32) -> tensor<8xf32>
    %wide = attn.broadcast %column : tensor<8xf32> -> tensor<8x8xf32>
    %product = attn.matmul {transpose_rhs} ins(%tile, %tile : !m, !m) plus(%wide : tensor<8x8xf32>) -> tensor<8x8xf32>
    %max = attn.reduce {kind = "max"} %product : tensor<8x8xf32> -> tensor<8xf32>
    %larger = arith.cmpf ogt, %max, %column : tensor<8xf32>
    %any = attn.any %larger : tensor<8xi1> -> i1
    attn.store {rows = array<i64: 0>} %max : tensor<8xf32> into(%out : !m) at(%item, %item : i32, i32)
    attn.yield
  } -> !m
  return %result : !m
}
