// RUN: attn-opt %s --attn-differentiate="only=backward" --attn-select-schedule="target=sm_90 keep_ds=groups" \
// RUN:   --attn-decompose | tee %t | FileCheck %s
// RUN: attn-opt %t --attn-gpu-assign-layouts="direct=true" --attn-gpu-pack-operands-in-branches \
// RUN:   --attn-gpu-store-by-tma --attn-gpu-pipeline | FileCheck %s --check-prefix=GPU

#q = affine_map<(b, m, k1, k2, n) -> (b, m, k1)>
#k = affine_map<(b, m, k1, k2, n) -> (b, k2, k1)>
#v = affine_map<(b, m, k1, k2, n) -> (b, k2, n)>
#s = affine_map<(b, m, k1, k2, n) -> ()>
#o = affine_map<(b, m, k1, k2, n) -> (b, m, n)>
!t = tensor<40x8192x128xbf16>

// Three chunks of 14 heads or fewer. A head has 32 strips, and the causal band hides nearly half of their rows.
// CHECK:       tensor.empty() : tensor<14x139136x256xbf16>
// CHECK:       scf.for %{{.*}} to %c3_i32
// CHECK:         %[[SWEEP:.*]]:3 = attn.grid {{.*}}in_place
// CHECK-COUNT-4:   attn.matmul
// CHECK:           attn.store {{.*}}unordered} %{{.*}} : tensor<128x64xbf16>
// CHECK:         attn.grid {{.*}}in_place
// CHECK:           %ds = attn.load {{.*}} %[[SWEEP]]#2
// CHECK:           attn.matmul {transpose_lhs} ins(%ds, %key : tensor<64x256xbf16>, tensor<64x128xbf16>)
// CHECK-NOT:   attn.{{grid|matmul}}

// Consumers only write dS to shared memory, from the registers that dK's matmul will read. Another warp stores it.
// GPU:         attn_gpu.role {label = "stores"
// GPU:           %[[PANEL:.*]] = attn_gpu.wait {proxy_fence} %store_pipeline
// GPU:           attn_gpu.store_panel %[[PANEL]]
// GPU:         attn_gpu.ping_pong {action = "pass"}
// GPU:         %[[DS:.*]] = attn_gpu.from_operand
// GPU-NEXT:    attn_gpu.acquire %store_pipeline
// GPU-NEXT:    attn_gpu.write_panel %[[DS]]
// GPU:         attn_gpu.wgmma {transpose_lhs}
func.func @causal(%q: !t, %k: !t, %v: !t) -> !t {
  %scale = arith.constant 0.125 : f32
  %init = tensor.empty() : !t
  %out = attn.attention {band = #attn.band<right = 0>, indexing_maps = [#q, #k, #v, #s, #o]}
      ins(%q, %k, %v, %scale : !t, !t, !t, f32) outs(%init : !t) {
  ^bb0(%score: f32):
    attn.yield %score : f32
  } -> !t
  return %out : !t
}
