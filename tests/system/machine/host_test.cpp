#include "runners/system/machine/host.hpp"

#include <gtest/gtest.h>

#include "runners/system/files/files.hpp"

namespace trainbench {
namespace {

std::uint64_t available_with(const std::map<std::string, std::string>& files) {
  const ScratchFolder root;
  write_atomically(root.path() / "proc/meminfo", "MemAvailable:   1000 kB\n");
  for (const auto& [name, text] : files) write_atomically(root.path() / name, text);
  return available_memory_bytes(root.path());
}

TEST(AvailableMemory, IsTheLowestLimitOfAnyGroupAboveTheProcess) {
  EXPECT_EQ(available_with({}), 1024000);
  EXPECT_EQ(available_with({{"proc/self/cgroup", "0::/slurm/job/step\n"},
                            {"sys/fs/cgroup/slurm/memory.max", "9000\n"},
                            {"sys/fs/cgroup/slurm/job/memory.max", "5000\n"},
                            {"sys/fs/cgroup/slurm/job/step/memory.max", "max\n"}}),
            5000);
  EXPECT_EQ(available_with({{"proc/self/cgroup", "5:cpu:/other\n4:memory:/job/step\n"},
                            {"sys/fs/cgroup/memory/other/memory.limit_in_bytes", "1\n"},
                            {"sys/fs/cgroup/memory/job/memory.limit_in_bytes", "7000\n"}}),
            7000);
}

}  // namespace
}  // namespace trainbench
