#pragma once

#include <functional>
#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "common/backend/backend.h"
#include "common/tensor/precision.h"

namespace plexus {

// One back end, set up in one way.
struct Subject {
  std::string name;
  Precision precision;
  // Whether it rounds activations to BF16 for BF16 weights.
  bool bf16_products;
  std::function<std::unique_ptr<Backend>(int threads)> make;
};

inline void PrintTo(const Subject& subject, std::ostream* out) { *out << subject.name; }

// Everything that this machine can run. A back end joins the whole suite by being listed here.
std::vector<Subject> AllSubjects();

}  // namespace plexus
