// What the names of GGUF files say about them.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace plexus::gguf {

// A name without its ".gguf" and, for a part of a split file, without its "-00001-of-00003".
std::string_view Stem(std::string_view name);

// The names of all parts of the file that `name` is one part of, in order.
std::vector<std::string> PartNames(std::string_view name);

// The first part of each GGUF file in a folder, sorted.
struct FolderFiles {
  std::vector<std::string> models;
  std::vector<std::string> projectors;  // Those with "mmproj" in their names.
};
FolderFiles SortFiles(std::span<const std::string> names);

}  // namespace plexus::gguf
