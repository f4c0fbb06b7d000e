#include "os/linux/cgroup.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

namespace narrowcast::os {
namespace {

/// A made-up /proc and /sys in a temporary folder.
class Cgroup : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(root_); }

  void write(const std::string& path, const std::string& content) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << content << '\n';
  }

  std::optional<int64_t> memory() const { return cgroup::memory_bytes(root_); }
  std::optional<int64_t> cores() const { return cgroup::cores(root_); }

 private:
  std::string root_ = testing::TempDir() + "cgroup-" + std::to_string(getpid());
};

TEST_F(Cgroup, HasNoLimitsWithoutItsFiles) {
  EXPECT_EQ(memory(), std::nullopt);
  EXPECT_EQ(cores(), std::nullopt);
}

TEST_F(Cgroup, Version2TakesTheTightestAncestorAndIgnoresSiblings) {
  write("/proc/self/cgroup", "0::/slurm/job:7/step 0");
  write("/proc/self/mountinfo",
        "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
        "30 22 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate");
  write("/sys/fs/cgroup/slurm/job:7/step 0/memory.max", "max");
  write("/sys/fs/cgroup/slurm/job:7/step 0/cpu.max", "max 100000");
  write("/sys/fs/cgroup/slurm/job:8/memory.max", "4096");
  EXPECT_EQ(memory(), std::nullopt);
  EXPECT_EQ(cores(), std::nullopt);

  write("/sys/fs/cgroup/slurm/job:7/memory.max", "8589934592");
  write("/sys/fs/cgroup/slurm/memory.max", "17179869184");
  write("/sys/fs/cgroup/slurm/job:7/cpu.max", "400000 50000");
  write("/sys/fs/cgroup/slurm/cpu.max", "250000 100000");
  EXPECT_EQ(memory(), int64_t{8} << 30);
  EXPECT_EQ(cores(), 3);
}

TEST_F(Cgroup, Version2InANamespaceIsAtTheTopOfItsMount) {
  write("/proc/self/cgroup", "0::/");
  write("/proc/self/mountinfo", "30 22 0:26 / /my\\040groups rw - cgroup2 cgroup rw");
  write("/my groups/memory.max", "1048576");
  write("/my groups/cpu.max", "10000 100000");
  EXPECT_EQ(memory(), 1 << 20);
  EXPECT_EQ(cores(), 1);
}

TEST_F(Cgroup, Version1FindsEachControllersOwnGroupBelowAMountedSubtree) {
  write("/proc/self/cgroup", "5:cpuset:/\n4:memory:/docker/abc/app\n3:cpu,cpuacct:/a/b\n0::/");
  write("/proc/self/mountinfo",
        "31 22 0:27 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n"
        "32 22 0:28 /docker/ab /other rw - cgroup cgroup rw,memory\n"
        "33 22 0:28 /docker/abc /sys/fs/cgroup/memory rw master:9 - cgroup cgroup rw,memory\n"
        "34 22 0:29 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
        "35 22 0:30 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw");
  write("/other/memory.limit_in_bytes", "4096");
  write("/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712");
  write("/sys/fs/cgroup/memory/app/memory.limit_in_bytes", "2097152");
  write("/sys/fs/cgroup/cpu,cpuacct/a/b/cpu.cfs_quota_us", "-1");
  write("/sys/fs/cgroup/cpu,cpuacct/a/b/cpu.cfs_period_us", "100000");
  write("/sys/fs/cgroup/cpu,cpuacct/a/cpu.cfs_quota_us", "200000");
  write("/sys/fs/cgroup/cpu,cpuacct/a/cpu.cfs_period_us", "100000");
  EXPECT_EQ(memory(), 2 << 20);
  EXPECT_EQ(cores(), 2);
}

}  // namespace
}  // namespace narrowcast::os
