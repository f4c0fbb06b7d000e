package org.narrowcast.cli;

import static org.bytedeco.cuda.global.cudart.cudaMalloc;
import static org.bytedeco.cuda.global.cudart.cudaMemcpyAsync;
import static org.bytedeco.cuda.global.cudart.cudaMemcpyDefault;
import static org.bytedeco.cuda.global.cudart.cudaStreamCreate;
import static org.bytedeco.cuda.global.cudart.cudaStreamSynchronize;
import static org.bytedeco.cuda.global.nccl.ncclAllReduce;
import static org.bytedeco.cuda.global.nccl.ncclCommDestroy;
import static org.bytedeco.cuda.global.nccl.ncclCommInitRank;
import static org.bytedeco.cuda.global.nccl.ncclGetLastError;
import static org.bytedeco.cuda.global.nccl.ncclGetUniqueId;
import static org.bytedeco.cuda.global.nccl.ncclGroupEnd;
import static org.bytedeco.cuda.global.nccl.ncclGroupStart;
import static org.bytedeco.cuda.global.nccl.ncclSum;

import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import org.bytedeco.cuda.cudart.CUstream_st;
import org.bytedeco.cuda.nccl.ncclComm;
import org.bytedeco.cuda.nccl.ncclUniqueId;
import org.bytedeco.javacpp.BytePointer;
import org.bytedeco.javacpp.Pointer;
import org.narrowcast.DataType;

/**
 * A program of bytedeco's presets. Each argument is one rank's e4m3b15 codes in hexadecimal; it
 * sums them on the GPU and prints each rank's result.
 */
final class PresetAllReduce {
  private static final int E4M3B15 = 256 + DataType.FLOAT8_E4M3B15.id();

  private record Rank(ncclComm comm, CUstream_st stream, Pointer onGpu, BytePointer onHost) {}

  private PresetAllReduce() {}

  public static void main(String[] inputs) {
    long count = inputs[0].length() / 2;
    ncclUniqueId id = new ncclUniqueId();
    check(ncclGetUniqueId(id));
    List<Rank> ranks = new ArrayList<>();
    check(ncclGroupStart());
    for (String input : inputs) {
      BytePointer codes = new BytePointer(HexFormat.of().parseHex(input));
      Rank rank = new Rank(new ncclComm(), new CUstream_st(), new Pointer(), codes);
      check(cudaStreamCreate(rank.stream));
      check(cudaMalloc(rank.onGpu, count));
      check(cudaMemcpyAsync(rank.onGpu, codes, count, cudaMemcpyDefault, rank.stream));
      check(ncclCommInitRank(rank.comm, inputs.length, id, ranks.size()));
      ranks.add(rank);
    }
    check(ncclGroupEnd());

    check(ncclGroupStart());
    for (Rank rank : ranks) {
      check(ncclAllReduce(rank.onGpu, rank.onGpu, count, E4M3B15, ncclSum, rank.comm, rank.stream));
    }
    check(ncclGroupEnd());

    for (Rank rank : ranks) {
      check(cudaMemcpyAsync(rank.onHost, rank.onGpu, count, cudaMemcpyDefault, rank.stream));
      check(cudaStreamSynchronize(rank.stream));
      byte[] sums = new byte[(int) count];
      rank.onHost.get(sums);
      System.out.println(HexFormat.of().formatHex(sums));
    }
    ranks.forEach(rank -> check(ncclCommDestroy(rank.comm)));
  }

  private static void check(int result) {
    if (result != 0) {
      throw new IllegalStateException(result + ": " + ncclGetLastError(null).getString());
    }
  }
}
