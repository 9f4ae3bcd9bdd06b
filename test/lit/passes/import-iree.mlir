// RUN: attn-opt %s --attn-import-iree | FileCheck %s

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
#row = affine_map<(b, m, k1, k2, n) -> (b, m)>
#mask = affine_map<(b, m, k1, k2, n) -> (m, k2)>
!t = tensor<2x100x16xf32>
!row = tensor<2x100xf32>

// CHECK-LABEL: func.func @older_spelling
// CHECK-NEXT:  attn.attention {decomposition_config = {qk_attrs = {attention_qk_matmul}}, indexing_maps = {{.*}}, my.tag}
// CHECK-SAME:    ins(%t, %t, %t, %scale, %mask : {{.*}} outs(%t :
// CHECK-NEXT:  ^bb0(%score: f32):
// CHECK-NEXT:    attn.yield %score : f32
func.func @older_spelling(%t: !t, %scale: f32, %mask: tensor<100x100xi1>) -> !t {
  %out = iree_linalg_ext.attention {
      indexing_maps = [#q, #k, #v, #s, #mask, #o], decomposition_config = {qk_attrs = {attention_qk_matmul}}, my.tag}
      ins(%t, %t, %t, %scale, %mask : !t, !t, !t, f32, tensor<100x100xi1>) outs(%t : !t) {
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  } -> !t
  return %out : !t
}

func.func private @distance(%query: index, %key: index) -> f16 {
  %difference = arith.subi %query, %key : index
  %number = arith.index_cast %difference : index to i32
  %distance = arith.sitofp %number : i32 to f16
  return %distance : f16
}

// IREE's third score dimension is the keys', d3.
// CHECK-LABEL: func.func @newer_spelling
// CHECK:         arith.truncf %score : f32 to f16
// CHECK-NEXT:    %query = attn.index 1
// CHECK-NEXT:    %key = attn.index 3
// CHECK-NEXT:    arith.subi %query, %key
// CHECK:         %[[WIDE:.*]] = arith.extf
// CHECK-NEXT:    attn.yield %[[WIDE]] : f32
func.func @newer_spelling(%t: !t, %scale: f32) -> !t {
  %out = iree_linalg_ext.attention <indexing_maps = [#q, #k, #v, #s, #o]>
      ins(%t, %t, %t, %scale : !t, !t, !t, f32) outs(%t : !t) {
  ^bb0(%score: f16):
    %query = iree_linalg_ext.index 1 : index
    %key = iree_linalg_ext.index 2 : index
    %bias = func.call @distance(%query, %key) : (index, index) -> f16
    %biased = arith.subf %score, %bias : f16
    iree_linalg_ext.yield %biased : f16
  } -> !t
  return %out : !t
}

// CHECK-LABEL: func.func @maximum_in_base_2
// CHECK:       %[[NATURAL:.*]] = linalg.generic {{.*}} ins(%max :
// CHECK:         arith.constant 0.693147182 : f32
// CHECK:       %[[STATE:.*]]:3 = attn.online_attention {{.*}} outs(%t, %[[NATURAL]], %sum :
// CHECK:       %[[BASE_2:.*]] = linalg.generic {{.*}} ins(%[[STATE]]#1 :
// CHECK:         arith.constant 1.44269502 : f32
// CHECK:       return %[[BASE_2]]
func.func @maximum_in_base_2(%t: !t, %scale: f32, %max: !row, %sum: !row) -> !row {
  %state:3 = iree_linalg_ext.online_attention <indexing_maps = [#q, #k, #v, #s, #o, #row, #row]>
      ins(%t, %t, %t, %scale : !t, !t, !t, f32) outs(%t, %max, %sum : !t, !row, !row) {
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  } -> !t, !row, !row
  return %state#1 : !row
}

// CHECK-LABEL: func.func @maximum_in_natural_units
// CHECK-NEXT:  %state:3 = attn.online_attention {{.*}} outs(%t, %max, %sum :
// CHECK:       return %state#1
func.func @maximum_in_natural_units(%t: !t, %scale: f32, %max: !row, %sum: !row) -> !row {
  %state:3 = iree_linalg_ext.online_attention {
      indexing_maps = [#q, #k, #v, #s, #o, #row, #row], decomposition_config = {use_exp2 = false}}
      ins(%t, %t, %t, %scale : !t, !t, !t, f32) outs(%t, %max, %sum : !t, !row, !row) {
  ^bb0(%score: f32):
    iree_linalg_ext.yield %score : f32
  } -> !t, !row, !row
  return %state#1 : !row
}
