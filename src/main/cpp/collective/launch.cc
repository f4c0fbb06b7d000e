#include "collective/launch.h"

#include <unistd.h>

#include <algorithm>
#include <initializer_list>
#include <limits>

#include "base/environment.h"

namespace narrowcast::collective {
namespace {

/// What a launcher tells its ranks.
struct Launch {
  const char* launcher;
  int rank;
  int size;
  bool is_on_one_host;
  /// Differs between jobs that run at the same time.
  std::string job;
};

bool is_set(const char* name) { return environment_text(name).has_value(); }

int required_number(const char* name, const char* companion) {
  const auto number = environment_integer(name, 0, std::numeric_limits<int>::max());
  if (!number) fail(NCAST_INVALID_ARGUMENT, companion, " is set, but ", name, " is not");
  return static_cast<int>(*number);
}

Launch read_launch(const char* launcher, const char* rank_name, const char* size_name,
                   const char* local_size_name, std::initializer_list<const char*> job_names) {
  Launch launch{launcher, required_number(rank_name, size_name),
                required_number(size_name, rank_name), true, ""};
  if (local_size_name != nullptr && is_set(local_size_name)) {
    launch.is_on_one_host = required_number(local_size_name, rank_name) == launch.size;
  }
  for (const char* name : job_names) {
    if (const auto value = environment_text(name)) launch.job += *value + '\n';
  }
  // Where a launcher gives no job id, its ranks on a host are children of one process.
  if (launch.job.empty()) launch.job = std::to_string(getppid());
  return launch;
}

std::optional<Launch> read_slurm_launch() {
  // A batch script or an interactive shell has the variables of a rank, but no step of its own.
  constexpr int64_t kFirstSpecialStep = 0xFFFFFFF0;
  const char* step_name = is_set("SLURM_STEP_ID") ? "SLURM_STEP_ID" : "SLURM_STEPID";
  const auto step = environment_integer(step_name, std::numeric_limits<int32_t>::min(),
                                        std::numeric_limits<uint32_t>::max());
  if (!is_set("SLURM_PROCID") || !step || *step < 0 || *step >= kFirstSpecialStep) return {};
  Launch launch =
      read_launch("srun", "SLURM_PROCID",
                  is_set("SLURM_STEP_NUM_TASKS") ? "SLURM_STEP_NUM_TASKS" : "SLURM_NTASKS", nullptr,
                  {"SLURM_JOB_ID", step_name});
  const char* hosts_name = is_set("SLURM_STEP_NUM_NODES") ? "SLURM_STEP_NUM_NODES" : "SLURM_NNODES";
  launch.is_on_one_host = environment_text(hosts_name).value_or("1") == "1";
  return launch;
}

/// Launchers nest (srun starts torchrun), so the innermost kinds come first.
std::optional<Launch> detect_launch() {
  if (is_set("NARROWCAST_RANK") || is_set("NARROWCAST_SIZE")) {
    Launch launch = read_launch(nullptr, "NARROWCAST_RANK", "NARROWCAST_SIZE", nullptr, {});
    if (launch.size > 1 && !is_set("NARROWCAST_RENDEZVOUS")) {
      fail(NCAST_INVALID_ARGUMENT, "NARROWCAST_SIZE is ", launch.size,
           ", but NARROWCAST_RENDEZVOUS is not set: set it to a host:port for rank 0 to listen at");
    }
    return launch;
  }
  if (is_set("RANK") && is_set("WORLD_SIZE")) {
    return read_launch("torchrun", "RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE",
                       {"TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "MASTER_PORT"});
  }
  if (is_set("OMPI_COMM_WORLD_RANK")) {
    return read_launch("mpirun", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
                       "OMPI_COMM_WORLD_LOCAL_SIZE",
                       {"PMIX_NAMESPACE", "OMPI_MCA_ess_base_jobid", "OMPI_MCA_orte_hnp_uri"});
  }
  if (is_set("PMI_RANK") && is_set("MPI_LOCALNRANKS")) {
    return read_launch("mpirun", "PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS", {});
  }
  return read_slurm_launch();
}

Meeting meeting_of(const Launch& launch) {
  Meeting meeting;
  meeting.is_held_by_rank_zero = true;
  meeting.token = environment_text("NARROWCAST_TOKEN").value_or("");
  const auto address = environment_text("NARROWCAST_RENDEZVOUS");
  if (!launch.is_on_one_host && (!address || meeting.token.empty())) {
    fail(NCAST_INVALID_ARGUMENT, "this ", launch.launcher, " job spans several hosts, so every ",
         "rank needs NARROWCAST_RENDEZVOUS (a host:port for rank 0 to listen at) and ",
         "NARROWCAST_TOKEN (a shared secret)");
  }
  if (address) {
    try {
      meeting.endpoint = transport::Endpoint::parse(*address);
    } catch (const Error& error) {
      fail(error.status(), "NARROWCAST_RENDEZVOUS: ", error.what());
    }
  } else if (launch.size > 1) {
    const transport::Digest job = transport::sha256(text(geteuid(), launch.launcher, launch.job));
    transport::Nonce name{};
    std::copy_n(job.begin(), name.size(), name.begin());
    meeting.socket_name = "narrowcast-job-" + transport::to_hex(name);
  }
  return meeting;
}

}  // namespace

void follow_launcher(Settings& settings) {
  const std::optional<Launch> launch = detect_launch();
  if (!launch) return;
  settings.rank = launch->rank;
  settings.size = launch->size;
  settings.meeting = meeting_of(*launch);
}

}  // namespace narrowcast::collective
