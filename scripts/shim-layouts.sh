#!/usr/bin/env bash
# The two ways in which the shim's checks lay their ranks out on one machine. They source this file.

# Prints the variables of one rank, a line each: variables_of SHIM_DIR NODES RANK RANKS
variables_of() {
  echo "LD_PRELOAD=$1/libnccl.so.2"
  echo "RANK_GPU=$(($3 % gpu_count))"
  if [ "$2" -eq 1 ]; then
    echo NARROWCAST_NCCL_LIBRARY=
    return
  fi
  echo "NARROWCAST_NCCL_LIBRARY=$real_nccl"
  echo "NARROWCAST_HOST_ID=node-$(($3 * $2 / $4))"
  # NCCL takes several ranks on one GPU only if each seems to be on a host of its own.
  printf '%s\n' "NCCL_HOSTID=rank-$3" NCCL_SOCKET_IFNAME=lo NCCL_IB_DISABLE=1
}

gpu_count=$(nvidia-smi --list-gpus | wc -l)
real_nccl=${NARROWCAST_NCCL_LIBRARY:-$(python3 -c \
  'import nvidia.nccl; print(nvidia.nccl.__path__[0])')/lib/libnccl.so.2}
