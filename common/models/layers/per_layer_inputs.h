// Per-layer embeddings (PLE): each position has an input of its own for every layer.
#pragma once

#include "common/models/layers/pass.h"
#include "common/models/layers/weights.h"

namespace plexus {

// Makes the inputs. Their table is almost half of a model and a token needs one row of it, so it
// stays in its file.
class PerLayerInputs {
 public:
  PerLayerInputs(const Weights& weights, const DecoderRecipe& recipe);

  // Reads a row of the table, [layers * ple_dim], on the host. Thread-safe.
  absl::Status ReadRow(int64_t row, std::span<float> out) const;

  // ple = (table_rows * sqrt(ple_dim) + norm(project(embeddings) / sqrt(hidden))) / sqrt(2)
  void Apply(const Pass& pass, ConstView embeddings, ConstView table_rows, TensorView ple) const;

 private:
  StoredTensor table_;
  Linear projection_;
  Norm norm_;
};

// The branch through which one layer takes its input.
class PerLayerGate {
 public:
  // `weights` are the layer's.
  PerLayerGate(const Weights& weights, const DecoderRecipe& recipe, int layer);

  // Adds norm(project(activation(gate(x)) * the layer's input)) to each plane of `y`, which may be
  // `x`.
  void AddTo(const Pass& pass, ConstView x, TensorView y) const;

 private:
  int layer_;
  Linear gate_;
  Linear projection_;
  Norm norm_;
};

}  // namespace plexus
