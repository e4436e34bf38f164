#include "tests/support/temp_dir.h"

#include <cstdlib>
#include <fstream>
#include <string>
#include <system_error>

#include "absl/log/check.h"

namespace plexus {

TempDir::TempDir() {
  std::string pattern = std::filesystem::temp_directory_path() / "plexus-XXXXXX";
  CHECK(mkdtemp(pattern.data()) != nullptr);
  path_ = pattern;
}

TempDir::~TempDir() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::filesystem::path TempDir::Write(const std::filesystem::path& name,
                                     std::string_view content) const {
  std::filesystem::path file = path_ / name;
  std::filesystem::create_directories(file.parent_path());
  CHECK(std::ofstream(file, std::ios::binary) << content);
  return file;
}

}  // namespace plexus
