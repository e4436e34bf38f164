#include "common/base/cpu_count.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <thread>

namespace plexus {

std::optional<int> CgroupCoreLimit(const std::filesystem::path& mount) {
  // Without a limit, version 2 says "max" and version 1 says -1.
  int64_t quota = 0;
  int64_t period = 0;
  if (!(std::ifstream(mount / "cpu.max") >> quota >> period)) {
    std::ifstream(mount / "cpu" / "cpu.cfs_quota_us") >> quota;
    std::ifstream(mount / "cpu" / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return std::max<int64_t>(1, quota / period);
}

int UsableCores() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : std::max<int>(1, std::thread::hardware_concurrency());
  return std::min(cores, CgroupCoreLimit("/sys/fs/cgroup").value_or(cores));
}

}  // namespace plexus
