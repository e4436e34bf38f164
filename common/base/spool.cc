#include "common/base/spool.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <map>
#include <mutex>
#include <random>
#include <system_error>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/cleanup/cleanup.h"
#include "common/base/environment.h"

namespace plexus {
namespace {

absl::Status NoRoom() {
  return absl::ResourceExhaustedError("cannot keep an upload in TMPDIR: " +
                                      std::generic_category().message(errno));
}

struct Loans {
  std::mutex mutex;
  std::map<std::string, SpooledBytes> by_name;
};

Loans& AllLoans() {
  static absl::NoDestructor<Loans> loans;
  return *loans;
}

}  // namespace

Spool::~Spool() {
  if (mapped_ != nullptr) munmap(mapped_, written_);
  if (descriptor_ >= 0) close(descriptor_);
}

absl::StatusOr<std::unique_ptr<Spool>> Spool::Read(const std::string& path) {
  const auto unreadable = [&] { return absl::ErrnoToStatus(errno, "cannot read " + path); };
  const int input = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (input < 0) return unreadable();
  const absl::Cleanup closer = [input] { close(input); };
  auto spool = std::make_unique<Spool>();
  std::string block(kMostHeldBytes / 4, '\0');
  for (ssize_t count = 0; (count = read(input, block.data(), block.size())) != 0;) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return unreadable();
    RETURN_IF_ERROR(spool->Append(std::string_view(block).substr(0, count)));
  }
  return spool;
}

absl::Status Spool::Append(std::string_view bytes) {
  held_ += bytes;
  return held_.size() > kMostHeldBytes ? Flush() : absl::OkStatus();
}

absl::Status Spool::Flush() {
  if (descriptor_ < 0) {
    std::string name = EnvironmentValue({"TMPDIR"}, "/tmp") + "/plexus-XXXXXX";
    descriptor_ = mkostemp(name.data(), O_CLOEXEC);
    if (descriptor_ < 0) return NoRoom();
    unlink(name.c_str());
  }
  for (std::string_view rest = held_; !rest.empty();) {
    const ssize_t count = write(descriptor_, rest.data(), rest.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return NoRoom();
    rest.remove_prefix(count);
    written_ += count;
  }
  held_.clear();
  return absl::OkStatus();
}

absl::StatusOr<std::string_view> Spool::View() {
  if (descriptor_ < 0) return held_;
  if (mapped_ == nullptr) {
    RETURN_IF_ERROR(Flush());
    held_.shrink_to_fit();
    void* memory = mmap(nullptr, written_, PROT_READ, MAP_SHARED, descriptor_, 0);
    if (memory == MAP_FAILED) return NoRoom();
    mapped_ = memory;
  }
  return std::string_view(static_cast<const char*>(mapped_), written_);
}

void Spool::Unload() const {
  if (mapped_ != nullptr) madvise(mapped_, written_, MADV_DONTNEED);
}

int64_t UsualUploadDisk(int64_t largest) {
  return 4 * std::clamp(largest, int64_t{2} << 30, int64_t{1} << 50);
}

SpoolLoan::SpoolLoan(SpooledBytes lent) {
  std::random_device random;
  for (int i = 0; i < 4; ++i) absl::StrAppendFormat(&name_, "%08x", random());
  const std::scoped_lock lock(AllLoans().mutex);
  AllLoans().by_name.emplace(name_, std::move(lent));
}

SpoolLoan::~SpoolLoan() {
  const std::scoped_lock lock(AllLoans().mutex);
  AllLoans().by_name.erase(name_);
}

std::optional<SpooledBytes> SpoolLoan::Find(const std::string& name) {
  const std::scoped_lock lock(AllLoans().mutex);
  const auto found = AllLoans().by_name.find(name);
  if (found == AllLoans().by_name.end()) return std::nullopt;
  return found->second;
}

}  // namespace plexus
