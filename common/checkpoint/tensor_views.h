// Shows a tensor in another arrangement than its file's. Nothing is read until the view is, and a
// row is all that has one index in the first dimension. The tensors must have a type and values.
#pragma once

#include "common/checkpoint/stored_tensor.h"

namespace plexus {

// The same values in the same order. `shape` must have as many.
StoredTensor Reshaped(StoredTensor tensor, Shape shape);

// `count` rows from `first` on, of a tensor that is no view.
StoredTensor RowRange(StoredTensor tensor, int64_t first, int64_t count);

// A tensor of `rows` rows, whose row i is the given one's row `source(i)`.
StoredTensor GatheredRows(const StoredTensor& tensor, int64_t rows,
                          std::function<int64_t(int64_t)> source);

// Takes every row as a matrix of `outer` rows, and transposes that. The type must not be quantised,
// and `shape` must have as many rows and values as before.
StoredTensor TransposedRows(const StoredTensor& tensor, int64_t outer, Shape shape);

// The values after `function`, in F32.
StoredTensor Mapped(const StoredTensor& tensor, float (*function)(float));

// Copies [rows, cols] elements of `size` bytes to [cols, rows].
void Transpose(const void* in, int64_t rows, int64_t cols, int64_t size, void* out);

}  // namespace plexus
