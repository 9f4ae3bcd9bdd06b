// RUN: attn-opt %s --split-input-file --verify-diagnostics

func.func @bad_encoding() {
  // expected-error @+1 {{#attn_gpu.mma has more rows than its warps}}
  %rows = attn.iota -> tensor<64xi32, #attn_gpu.mma<warps = 1, rows = 64, warp_rows = 16>>
  return
}

// -----

func.func @no_encoding(%n: i32) {
  attn_gpu.kernel {stage = "pipelined", target = "sm_80", warps = 4} count(%n : i32) {
  ^bb0(%tile: i32):
    // expected-error @+1 {{has a tile without an encoding}}
    %rows = attn.iota -> tensor<64xi32>
    attn.yield
  }
  return
}

// -----

func.func @other_warps(%n: i32) {
  attn_gpu.kernel {stage = "pipelined", target = "sm_80", warps = 8} count(%n : i32) {
  ^bb0(%tile: i32):
    // expected-error @+1 {{has a layout for another number of warps than the 8 that run it}}
    %columns = attn.iota -> tensor<1x8xi32, #attn_gpu.mma<warps = 4, lanes_per_row = 4, run = 2, rows = 64, warp_rows = 16>>
    attn.yield
  }
  return
}

// -----

func.func @two_layouts(%n: i32) {
  attn_gpu.kernel {stage = "pipelined", target = "sm_80", warps = 4} count(%n : i32) {
  ^bb0(%tile: i32):
    %columns = attn.iota -> tensor<1x8xi32, #attn_gpu.blocked<warps = 4, lanes_per_row = 8>>
    // expected-error @+1 {{has tiles in different layouts}}
    %all = attn.broadcast %columns : tensor<1x8xi32, #attn_gpu.blocked<warps = 4, lanes_per_row = 8>> -> tensor<64x8xi32, #attn_gpu.mma<warps = 4, lanes_per_row = 4, run = 2, rows = 64, warp_rows = 16>>
    attn.yield
  }
  return
}

// -----

func.func @small_encoding(%n: i32) {
  attn_gpu.kernel {stage = "pipelined", target = "sm_80", warps = 4} count(%n : i32) {
  ^bb0(%tile: i32):
    // expected-error @+1 {{has a tile that its encoding cannot hold}}
    %buffer = attn_gpu.buffer {stages = 1, tiles = [tensor<32x64xf16, #attn_gpu.padded<rows = 16, columns = 64>>]} -> !attn_gpu.handle
    attn.yield
  }
  return
}

// -----

!padded = tensor<16x64xf16, #attn_gpu.padded<rows = 16, columns = 64>>
func.func @overlap(%n: i32) {
  attn_gpu.kernel {stage = "pipelined", target = "sm_80", warps = 4} count(%n : i32) {
  ^bb0(%tile: i32):
    %first = attn_gpu.buffer {offset = 0, stages = 2, tiles = [!padded]} -> !attn_gpu.handle
    // expected-error @+1 {{starts at byte 2304, within the bytes 0 to 4608 of another}}
    %second = attn_gpu.buffer {offset = 2304, stages = 1, tiles = [!padded]} -> !attn_gpu.handle
    attn.yield
  }
  return
}

// -----

func.func @too_early(%n: i32) {
  attn_gpu.kernel {stage = "layouts", target = "sm_80", warps = 4} count(%n : i32) {
  ^bb0(%tile: i32):
    // expected-error @+1 {{belongs to the stage "pipelined", but its kernel is at "layouts"}}
    attn_gpu.commit_group
    attn.yield
  }
  return
}

// -----

func.func @roles_for_too_few(%n: i32) {
  attn_gpu.kernel {stage = "pipelined", target = "sm_80", warps = 4} count(%n : i32) {
  ^bb0(%tile: i32):
    // expected-error @+1 {{has roles for 2 warps, but 4 run it}}
    attn_gpu.specialize {warps = 4} {
      attn_gpu.role {label = "half", warps = 2} {
        attn.yield
      }
      attn.yield
    }
    attn.yield
  }
  return
}

// -----

func.func @barrier_in_one_warp(%n: i32) {
  attn_gpu.kernel {stage = "pipelined", target = "sm_80", warps = 4} count(%n : i32) {
  ^bb0(%tile: i32):
    %warp = attn_gpu.warp_id -> i32
    %is_chosen = arith.cmpi eq, %warp, %n : i32
    scf.if %is_chosen {
      // expected-error @+1 {{would wait forever: only some warps come to it}}
      attn_gpu.barrier
    }
    attn.yield
  }
  return
}

// -----

// The cases that follow each break this one.
!vector = tensor<1x64xf32, #attn_gpu.vector<>>
func.func @right(%x: tensor<?xf32>, %n: i32) {
  attn_gpu.kernel {stage = "pipelined", target = "sm_90", warps = 2} count(%n : i32) {
  ^bb0(%tile: i32):
    %pipeline = attn_gpu.pipeline {readers = 1, stages = 2, tiles = [!vector], writers = 32} -> !attn_gpu.handle
    attn_gpu.barrier {init}
    attn_gpu.specialize {warps = 2} {
      attn_gpu.role {label = "producer", warps = 1} {
        %free = attn_gpu.acquire %pipeline : !attn_gpu.handle -> !vector
        attn_gpu.copy {asynchronous, columns = array<i64: 0>} %x : tensor<?xf32> at(%tile : i32) into(%free : !vector)
        attn_gpu.commit {asynchronous} %free : !vector
        attn.yield
      }
      attn_gpu.role {label = "consumer", warps = 1} {
        %full = attn_gpu.wait %pipeline : !attn_gpu.handle -> !vector
        %row = attn_gpu.read %full : !vector -> tensor<1x64xf32, #attn_gpu.mma<warps = 1, lanes_per_row = 4, run = 2, rows = 16, warp_rows = 16>>
        attn_gpu.release %full : !vector
        attn.yield
      }
      attn.yield
    }
    attn.yield
  }
  return
}

// -----

!vector = tensor<1x64xf32, #attn_gpu.vector<>>
func.func @no_commit(%x: tensor<?xf32>, %n: i32) {
  attn_gpu.kernel {stage = "pipelined", target = "sm_90", warps = 2} count(%n : i32) {
  ^bb0(%tile: i32):
    %pipeline = attn_gpu.pipeline {readers = 1, stages = 2, tiles = [!vector], writers = 32} -> !attn_gpu.handle
    attn_gpu.barrier {init}
    attn_gpu.specialize {warps = 2} {
      attn_gpu.role {label = "producer", warps = 1} {
        %free = attn_gpu.acquire %pipeline : !attn_gpu.handle -> !vector
        attn_gpu.copy {asynchronous, columns = array<i64: 0>} %x : tensor<?xf32> at(%tile : i32) into(%free : !vector)
        attn.yield
      }
      attn_gpu.role {label = "consumer", warps = 1} {
        // expected-error @+1 {{would wait forever: its stage gets 0 of the 32 arrivals}}
        %full = attn_gpu.wait %pipeline : !attn_gpu.handle -> !vector
        attn_gpu.release %full : !vector
        attn.yield
      }
      attn.yield
    }
    attn.yield
  }
  return
}

// -----

!vector = tensor<1x64xf32, #attn_gpu.vector<>>
func.func @nothing_written(%x: tensor<?xf32>, %n: i32) {
  attn_gpu.kernel {stage = "pipelined", target = "sm_90", warps = 2} count(%n : i32) {
  ^bb0(%tile: i32):
    %pipeline = attn_gpu.pipeline {readers = 1, stages = 2, tiles = [!vector], writers = 32} -> !attn_gpu.handle
    attn_gpu.barrier {init}
    attn_gpu.specialize {warps = 2} {
      attn_gpu.role {label = "producer", warps = 1} {
        %free = attn_gpu.acquire %pipeline : !attn_gpu.handle -> !vector
        // expected-error @+1 {{makes a stage full before each of its tiles is written}}
        attn_gpu.commit {asynchronous} %free : !vector
        attn.yield
      }
      attn_gpu.role {label = "consumer", warps = 1} {
        %full = attn_gpu.wait %pipeline : !attn_gpu.handle -> !vector
        attn_gpu.release %full : !vector
        attn.yield
      }
      attn.yield
    }
    attn.yield
  }
  return
}

// -----

!vector = tensor<1x64xf32, #attn_gpu.vector<>>
func.func @read_after_release(%x: tensor<?xf32>, %n: i32) {
  attn_gpu.kernel {stage = "pipelined", target = "sm_90", warps = 2} count(%n : i32) {
  ^bb0(%tile: i32):
    %pipeline = attn_gpu.pipeline {readers = 1, stages = 2, tiles = [!vector], writers = 32} -> !attn_gpu.handle
    attn_gpu.barrier {init}
    attn_gpu.specialize {warps = 2} {
      attn_gpu.role {label = "producer", warps = 1} {
        %free = attn_gpu.acquire %pipeline : !attn_gpu.handle -> !vector
        attn_gpu.copy {asynchronous, columns = array<i64: 0>} %x : tensor<?xf32> at(%tile : i32) into(%free : !vector)
        attn_gpu.commit {asynchronous} %free : !vector
        attn.yield
      }
      attn_gpu.role {label = "consumer", warps = 1} {
        %full = attn_gpu.wait %pipeline : !attn_gpu.handle -> !vector
        attn_gpu.release %full : !vector
        // expected-error @+1 {{uses a stage after its release}}
        %row = attn_gpu.read %full : !vector -> tensor<1x64xf32, #attn_gpu.mma<warps = 1, lanes_per_row = 4, run = 2, rows = 16, warp_rows = 16>>
        attn.yield
      }
      attn.yield
    }
    attn.yield
  }
  return
}

// -----

!vector = tensor<1x64xf32, #attn_gpu.vector<>>
func.func @too_many_readers(%x: tensor<?xf32>, %n: i32) {
  attn_gpu.kernel {stage = "pipelined", target = "sm_90", warps = 2} count(%n : i32) {
  ^bb0(%tile: i32):
    %pipeline = attn_gpu.pipeline {readers = 2, stages = 2, tiles = [!vector], writers = 32} -> !attn_gpu.handle
    attn_gpu.barrier {init}
    attn_gpu.specialize {warps = 2} {
      attn_gpu.role {label = "producer", warps = 1} {
        %free = attn_gpu.acquire %pipeline : !attn_gpu.handle -> !vector
        attn_gpu.copy {asynchronous, columns = array<i64: 0>} %x : tensor<?xf32> at(%tile : i32) into(%free : !vector)
        attn_gpu.commit {asynchronous} %free : !vector
        attn.yield
      }
      attn_gpu.role {label = "consumer", warps = 1} {
        // expected-error @+1 {{takes a stage that is released by 1 of its 2 readers}}
        %full = attn_gpu.wait %pipeline : !attn_gpu.handle -> !vector
        attn_gpu.release %full : !vector
        attn.yield
      }
      attn.yield
    }
    attn.yield
  }
  return
}

// -----

!vector = tensor<1x64xf32, #attn_gpu.vector<>>
func.func @no_initialization(%x: tensor<?xf32>, %n: i32) {
  attn_gpu.kernel {stage = "pipelined", target = "sm_90", warps = 2} count(%n : i32) {
  ^bb0(%tile: i32):
    // expected-error @+1 {{needs an attn_gpu.barrier {init} before}}
    %pipeline = attn_gpu.pipeline {readers = 1, stages = 2, tiles = [!vector], writers = 32} -> !attn_gpu.handle
    attn_gpu.specialize {warps = 2} {
      attn_gpu.role {label = "producer", warps = 1} {
        %free = attn_gpu.acquire %pipeline : !attn_gpu.handle -> !vector
        attn_gpu.copy {asynchronous, columns = array<i64: 0>} %x : tensor<?xf32> at(%tile : i32) into(%free : !vector)
        attn_gpu.commit {asynchronous} %free : !vector
        attn.yield
      }
      attn_gpu.role {label = "consumer", warps = 1} {
        %full = attn_gpu.wait %pipeline : !attn_gpu.handle -> !vector
        attn_gpu.release %full : !vector
        attn.yield
      }
      attn.yield
    }
    attn.yield
  }
  return
}
