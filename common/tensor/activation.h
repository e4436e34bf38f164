#pragma once

namespace plexus {

// A function applied to each value.
enum class Activation {
  kNone,
  kGelu,  // The tanh approximation.
  kSilu,
  kSigmoid,
  kRelu,
  kTanh,
};

}  // namespace plexus
