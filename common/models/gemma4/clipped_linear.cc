#include "common/models/gemma4/clipped_linear.h"

namespace plexus::gemma4 {

Linear WithBounds(const Weights& module, Linear linear) {
  linear.input = {module.Scalar("input_min"), module.Scalar("input_max")};
  linear.output = {module.Scalar("output_min"), module.Scalar("output_max")};
  return linear;
}

}  // namespace plexus::gemma4
