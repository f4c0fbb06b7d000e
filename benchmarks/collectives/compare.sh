#!/usr/bin/env bash
# Times allreduce beside Open MPI and Gloo, in alternating rounds, and prints the medians.
#
#     benchmarks/collectives/compare.sh [ROUNDS [small|large|crowded|tcp|link]...]
#
# Needs Debian's libopenmpi-dev, openmpi-bin and libgloo-dev; `link` needs iproute2 and root.
set -euo pipefail

here=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
jar=$here/../../cli/target/narrowcast-cli.jar
build=$here/../target/collectives
rounds=${1:-5}
scenes=("${@:2}")
if [ ${#scenes[@]} = 0 ]; then scenes=(small large crowded tcp link); fi

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
prefix=()
mpi_options=()

[ -f "$jar" ] || "$here/../../narrowcast" --version >/dev/null
mkdir -p "$build"
if [ ! "$build/peers" -nt "$here/peers.cc" ]; then
  mpicxx -std=c++17 -O3 -march=native -DOMPI_SKIP_MPICXX "$here/peers.cc" -lgloo -o "$build/peers"
fi
javac -cp "$jar" -d "$build" "$here/AllReduceTimer.java"

# mpirun starts every contender, so that all are bound to cores alike.
launch() { "${prefix[@]}" mpirun -np "$ranks" --oversubscribe "${mpi_options[@]}" "$@"; }

# Prints "label contender microseconds" for each LABEL=WORK.
measure() {
  local contender=$1 command
  shift
  case $contender in
    narrowcast) command=(java -cp "$jar:$build" AllReduceTimer) ;;
    *) command=("$build/peers" "$contender" 127.0.0.1) ;;
  esac
  launch "${wrapper[@]}" "${command[@]}" "${@#*=}" >"$build/times"
  printf "%s $contender\n" "${@%%=*}" | paste -d ' ' - "$build/times"
}

small() {
  local ranks=2 mpi_options=(--mca btl "self,vader")
  local sizes=(shm/8B=2:50000:f32 shm/4KiB=1024:5000:f32 shm/1MiB=262144:50:f32)
  measure mpi "${sizes[@]}"
  measure narrowcast "${sizes[@]}"
}

large() {
  local ranks=2 mpi_options=(--mca btl "self,vader")
  measure mpi shm/64MiB=16777216:1:f32 shm/e4m3b15=16777216:1:f32
  measure narrowcast shm/64MiB=16777216:2:f32 shm/e4m3b15=16777216:5:e4m3b15 \
    shm/64MiB/bf16=16777216:2:f32:bf16 shm/64MiB/int8=16777216:2:f32:int8/128
}

crowded() {
  local ranks=$((2 * $(nproc))) mpi_options=(--mca btl "self,vader")
  local sizes=(crowded/4KiB=1024:1000:f32 crowded/1MiB=262144:50:f32)
  measure mpi "${sizes[@]}"
  measure narrowcast "${sizes[@]}"
}

tcp() {
  local ranks=2 mpi_options=(--mca btl "self,tcp" --mca btl_tcp_if_include lo
    -x NARROWCAST_TRANSPORT=tcp)
  local sizes=(tcp/1MiB=262144:50:f32 tcp/64MiB=16777216:2:f32)
  measure mpi "${sizes[@]}"
  measure narrowcast "${sizes[@]}" tcp/64MiB/bf16=16777216:2:f32:bf16 \
    tcp/64MiB/int8=16777216:2:f32:int8/128
  # Gloo has a thread of its own for the network, so it must not be bound to one core.
  mpi_options+=(--bind-to none)
  measure gloo "${sizes[@]}"
}

# Rank r runs in network namespace r, and a veth pair of 1 Gbit/s each way joins the two.
space=narrowcast-bench-$$-
make_link() {
  trap 'ip netns delete "${space}0"; ip netns delete "${space}1"' EXIT
  ip netns add "${space}0"
  ip netns add "${space}1"
  ip link add wire netns "${space}0" type veth peer name wire netns "${space}1"
  for rank in 0 1; do
    ip -n "$space$rank" address add "10.77.0.$((rank + 1))/24" dev wire
    ip -n "$space$rank" link set lo up
    ip -n "$space$rank" link set wire up
    tc -n "$space$rank" qdisc add dev wire root tbf rate 1gbit burst 256kb latency 10ms
  done
}

link() {
  local ranks=2 prefix=(ip netns exec "${space}0" env PMIX_MCA_ptl_tcp_remote_connections=1
    PMIX_MCA_ptl_tcp_if_include=wire)
  local mpi_options=(--mca btl "self,tcp" --mca btl_tcp_if_include wire
    -x NARROWCAST_RENDEZVOUS=10.77.0.1:29500 -x NARROWCAST_TOKEN=bench)
  local wrapper=(bash -c "exec ip netns exec $space\$OMPI_COMM_WORLD_RANK \"\$@\"" rank)
  measure mpi link/64MiB/int8=16777216:1:f32
  measure narrowcast link/64MiB/int8=16777216:1:f32:int8/128
}

# Prints each label's median and best times, and the median of the rounds' ratios to the better peer.
summarize() {
  awk '
    function median(list,    values, n, i, j, swap) {
      n = split(list, values, " ")
      for (i = 2; i <= n; i++)
        for (j = i; j > 1 && values[j - 1] + 0 > values[j] + 0; j--) {
          swap = values[j]; values[j] = values[j - 1]; values[j - 1] = swap
        }
      best = values[1]
      return values[int((n + 1) / 2)]
    }
    function cell(list,    middle) {
      if (list == "") return "-"
      middle = median(list)
      return sprintf(middle < 100 ? "%.2f (%.2f)" : "%.0f (%.0f)", middle, best)
    }
    !($1 in seen) { seen[$1]; labels[++count] = $1 }
    { times[$1, $2] = times[$1, $2] " " $3 }
    END {
      row = "%-18s %18s %18s %18s %9s\n"
      printf row, "us: median (best)", "Narrowcast", "Open MPI", "Gloo", "speed-up"
      for (k = 1; k <= count; k++) {
        label = labels[k]
        n = split(times[label, "narrowcast"], ours, " ")
        has_peer = split(times[label, "mpi"], mpi, " ")
        has_gloo = split(times[label, "gloo"], gloo, " ")
        ratios = ""
        for (i = 1; has_peer && i <= n; i++)
          ratios = ratios " " (has_gloo && gloo[i] + 0 < mpi[i] + 0 ? gloo[i] : mpi[i]) / ours[i]
        printf row, label, cell(times[label, "narrowcast"]), cell(times[label, "mpi"]),
          cell(times[label, "gloo"]), has_peer ? sprintf("%.2f", median(ratios)) : "-"
      }
    }' "$1"
}

wrapper=()
: >"$build/rounds"
for scene in "${scenes[@]}"; do
  case $scene in
    small | large | crowded | tcp) ;;
    link) make_link ;;
    *) echo "There is no scene $scene: choose small, large, crowded, tcp or link." >&2 && exit 2 ;;
  esac
  for ((round = 1; round <= rounds; round++)); do
    echo "$scene: round $round of $rounds" >&2
    "$scene" >>"$build/rounds"
  done
done
summarize "$build/rounds"
