#include "collective/settings.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <sstream>

namespace narrowcast::collective {
namespace {

/// Resolves the default options with "NAME=value ..." in the environment.
Settings resolve_with(const std::string& variables) {
  struct Environment {
    std::vector<std::string> names;
    ~Environment() {
      for (const std::string& name : names) unsetenv(name.c_str());
    }
  } environment;
  std::istringstream list(variables);
  for (std::string name, value; std::getline(list >> std::ws, name, '=') && list >> value;) {
    environment.names.push_back(name);
    setenv(name.c_str(), value.c_str(), 1);
  }
  return resolve_settings({});
}

void expect_refusal(const std::string& variables, const std::string& cause) {
  try {
    resolve_with(variables);
    ADD_FAILURE() << "accepted " << variables;
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find(cause), std::string::npos) << error.what();
  }
}

TEST(Settings, EachLauncherGivesARankAndASocketOfItsJobsOwn) {
  for (const std::string launch :
       {"OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 OMPI_COMM_WORLD_LOCAL_SIZE=3 "
        "PMIX_NAMESPACE=",
        "SLURM_PROCID=2 SLURM_NTASKS=8 SLURM_STEP_NUM_TASKS=3 SLURM_JOB_ID=5 SLURM_STEP_ID=",
        "RANK=2 WORLD_SIZE=3 LOCAL_WORLD_SIZE=3 SLURM_PROCID=0 SLURM_STEP_ID=0 MASTER_PORT="}) {
    const Settings settings = resolve_with(launch + "1");
    EXPECT_EQ(settings.rank, 2) << launch;
    EXPECT_EQ(settings.size, 3) << launch;
    EXPECT_EQ(settings.meeting.socket_name, resolve_with(launch + "1").meeting.socket_name);
    EXPECT_NE(settings.meeting.socket_name, resolve_with(launch + "2").meeting.socket_name);
  }
}

TEST(Settings, ABatchScriptIsAWorldOfOne) {
  EXPECT_EQ(resolve_with("SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_JOB_ID=5").size, 1);
  EXPECT_EQ(resolve_with("SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_STEP_ID=4294967290").size, 1);
}

TEST(Settings, AJobOnSeveralHostsIsToldWhatToSet) {
  const std::string job = "RANK=0 WORLD_SIZE=4 LOCAL_WORLD_SIZE=2 NARROWCAST_RENDEZVOUS=a:1";
  expect_refusal(job, "NARROWCAST_TOKEN");
  expect_refusal("SLURM_PROCID=0 SLURM_NTASKS=2 SLURM_STEP_ID=0 SLURM_STEP_NUM_NODES=2",
                 "NARROWCAST_RENDEZVOUS");
  EXPECT_EQ(resolve_with(job + " NARROWCAST_TOKEN=t").meeting.token, "t");
}

TEST(Settings, BadValuesAreNamed) {
  expect_refusal("NARROWCAST_RANK=0", "NARROWCAST_SIZE is not");
  expect_refusal("NARROWCAST_RANK=0 NARROWCAST_SIZE=2", "NARROWCAST_RENDEZVOUS is not set");
  expect_refusal("NARROWCAST_RANK=1 NARROWCAST_SIZE=1", "has ranks 0 to 0");
  expect_refusal("NARROWCAST_RANK=0 NARROWCAST_SIZE=2 NARROWCAST_RENDEZVOUS=host", "\"host\"");
  expect_refusal("NARROWCAST_TIMEOUT=5m", "\"5m\"");
  expect_refusal("NARROWCAST_TRANSPORT=udp", "auto, shm, tcp or nccl");
  EXPECT_EQ(resolve_with("NARROWCAST_TIMEOUT=0.25").timeout, std::chrono::milliseconds(250));
}

}  // namespace
}  // namespace narrowcast::collective
