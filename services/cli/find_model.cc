#include "common/checkpoint/hub/locate.h"
#include "services/cli/commands.h"

namespace plexus::cli {

absl::StatusOr<NamedModel> FindModel(const ModelFlags& flags) {
  ASSIGN_OR_RETURN(const LocatedModel located, LocateModel(flags.model));
  ModelOptions options = flags.options;
  if (!options.projector) options.projector = located.projector;
  ASSIGN_OR_RETURN(Model model, OpenModel(located.path, options));
  return NamedModel{located.name, std::move(model)};
}

}  // namespace plexus::cli
