#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace plexus {

// Many short strings in one allocation, under 4 GiB in all. Adding one invalidates earlier views.
class StringList {
 public:
  void Add(std::string_view text) {
    bytes_.append(text);
    offsets_.push_back(static_cast<uint32_t>(bytes_.size()));
  }

  std::string_view operator[](size_t index) const {
    return {bytes_.data() + offsets_[index], offsets_[index + 1] - offsets_[index]};
  }

  int size() const { return static_cast<int>(offsets_.size()) - 1; }

 private:
  std::string bytes_;
  std::vector<uint32_t> offsets_ = {0};
};

}  // namespace plexus
