#include "bootstrap/settings.h"

#include <gtest/gtest.h>

#include "bootstrap/variables.h"
#include "os/other_hosts.h"

namespace narrowcast::bootstrap {
namespace {

/// Resolves the default options with "NAME=value ..." in the environment.
Settings resolve_with(const std::string& variables) {
  const Variables environment(variables);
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

TEST(Settings, EncryptionIsAutomaticUnlessNamed) {
  EXPECT_EQ(resolve_with("").encryption, net::Encryption::kAuto);
  if (os::reaches_other_hosts()) {
    EXPECT_EQ(resolve_with("NARROWCAST_ENCRYPT=ON").encryption, net::Encryption::kOn);
  } else {
    expect_refusal("NARROWCAST_ENCRYPT=ON", "encryption needs Linux");
  }
  EXPECT_EQ(resolve_with("NARROWCAST_ENCRYPT=0").encryption, net::Encryption::kOff);
  expect_refusal("NARROWCAST_ENCRYPT=of", "not auto, on or off");
}

TEST(Settings, ABatchScriptIsAWorldOfOne) {
  EXPECT_EQ(resolve_with("SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_JOB_ID=5").size, 1);
  EXPECT_EQ(resolve_with("SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_STEP_ID=4294967290").size, 1);
}

TEST(Settings, AJobOnSeveralHostsIsToldWhatToSet) {
  if (!os::reaches_other_hosts()) {
    return expect_refusal("RANK=0 WORLD_SIZE=4 LOCAL_WORLD_SIZE=2", "spans hosts needs Linux");
  }
  const std::string job = "RANK=0 WORLD_SIZE=4 LOCAL_WORLD_SIZE=2 NARROWCAST_RENDEZVOUS=a:1";
  expect_refusal(job, "NARROWCAST_TOKEN");
  expect_refusal("SLURM_PROCID=0 SLURM_NTASKS=2 SLURM_STEP_ID=0 SLURM_STEP_NUM_NODES=2",
                 "NARROWCAST_RENDEZVOUS");
  EXPECT_EQ(resolve_with(job + " NARROWCAST_TOKEN=t").meeting.token, "t");
}

TEST(Settings, PodsMeetAtTheMasterGivenAToken) {
  if (!os::reaches_other_hosts()) GTEST_SKIP() << "pods are hosts of their own";
  const std::string pod = "RANK=1 WORLD_SIZE=2 MASTER_ADDR=job-master-0 MASTER_PORT=23456";
  expect_refusal(pod, "set NARROWCAST_TOKEN");
  const auto place_of = [](const std::string& variables) {
    const Meeting meeting = resolve_with(variables + " NARROWCAST_TOKEN=t").meeting;
    return meeting.endpoint ? meeting.endpoint->to_string() : "this host";
  };
  EXPECT_EQ(place_of(pod), "job-master-0:25456");
  EXPECT_EQ(place_of(pod + " MASTER_ADDR=fd00::1 MASTER_PORT=29500"), "[fd00::1]:22500");
  EXPECT_EQ(place_of(pod + " TORCHELASTIC_RUN_ID=a LOCAL_WORLD_SIZE=1"), "job-master-0:25456");
  EXPECT_EQ(place_of(pod + " NARROWCAST_RENDEZVOUS=a:1"), "a:1");
  EXPECT_EQ(place_of(pod + " LOCAL_WORLD_SIZE=2"), "this host");
  EXPECT_EQ(place_of(pod + " MASTER_ADDR=127.0.0.1"), "this host");
}

TEST(Settings, AJobKeepsAwayFromTheRendezvousOfTheJobAroundIt) {
  const Meeting inner = resolve_with(
                            "NARROWCAST_RANK=0 NARROWCAST_SIZE=1 NARROWCAST_RENDEZVOUS=127.0.0.1:9 "
                            "NARROWCAST_RUN=127.0.0.1:9 NARROWCAST_TOKEN=t PMI_RANK=1 PMI_SIZE=2")
                            .meeting;
  EXPECT_FALSE(inner.endpoint);
  EXPECT_FALSE(inner.socket_name.empty());
}

TEST(Settings, SignsOfSeveralRanksNeverMakeAWorldOfOne) {
  for (const std::string sign : {"WORLD_SIZE=2", "RANK=1", "LOCAL_RANK=1", "PMI_SIZE=2", "PMI_ID=1",
                                 "OMPI_COMM_WORLD_SIZE=2", "SLURM_PROCID=1"}) {
    expect_refusal(sign, sign);
    EXPECT_EQ(resolve_with(sign + " NARROWCAST_RANK=0 NARROWCAST_SIZE=1").size, 1);
  }
  for (const std::string rank : {"PMI_RANK", "PMIX_RANK"}) {
    expect_refusal(rank + "=0", "set it to the number of ranks");
    expect_refusal(rank + "=0 RANK=0 WORLD_SIZE=1", "set it to the number of ranks");
    EXPECT_EQ(resolve_with(rank + "=2 NARROWCAST_SIZE=3").rank, 2);
  }
  EXPECT_EQ(resolve_with("RANK=captain").size, 1);
}

TEST(Settings, BadValuesAreNamed) {
  expect_refusal("NARROWCAST_SIZE=2", "NARROWCAST_RANK is not");
  expect_refusal("NARROWCAST_SIZE=2 PMI_RANK=0 PMI_SIZE=3", "PMI_RANK is a rank of 3");
  expect_refusal("PMI_RANK=first PMI_SIZE=3", "\"first\"");
  expect_refusal("NARROWCAST_RANK=0", "NARROWCAST_SIZE is not");
  expect_refusal("NARROWCAST_RANK=0 NARROWCAST_SIZE=2", "NARROWCAST_RENDEZVOUS is not set");
  expect_refusal("NARROWCAST_RANK=1 NARROWCAST_SIZE=1", "has ranks 0 to 0");
  expect_refusal("NARROWCAST_RANK=0 NARROWCAST_SIZE=2 NARROWCAST_RENDEZVOUS=host", "\"host\"");
  expect_refusal("NARROWCAST_TIMEOUT=5m", "\"5m\"");
  expect_refusal("NARROWCAST_HOST_TIMEOUT=soon", "NARROWCAST_HOST_TIMEOUT is \"soon\"");
  expect_refusal("NARROWCAST_HOST_TIMEOUT=2", "at least 3");
  EXPECT_EQ(resolve_with("NARROWCAST_HOST_TIMEOUT=4.5").host_timeout,
            std::chrono::milliseconds(4500));
  expect_refusal("NARROWCAST_TRANSPORT=udp", "auto, shm, tcp or nccl");
  EXPECT_EQ(resolve_with("NARROWCAST_TIMEOUT=0.25").timeout, std::chrono::milliseconds(250));
}

}  // namespace
}  // namespace narrowcast::bootstrap
