#include "common/models/layers/tap.h"

#include "common/backend/transfer.h"

namespace plexus {

void Tap::Record(ConstView x, const std::string& name) const {
  // The device's status is sticky, so the step reports a failure here by itself.
  if (const auto values = Download(*backend_, x); values.ok()) {
    sink_->Append(name, x.cols(), *values);
  }
}

}  // namespace plexus
