#pragma once

#include <cstdlib>
#include <initializer_list>
#include <string>

namespace plexus {

// The value of the first of these environment variables that is set and not empty.
inline std::string EnvironmentValue(std::initializer_list<const char*> names,
                                    std::string otherwise = "") {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return otherwise;
}

}  // namespace plexus
