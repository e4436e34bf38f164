// From llama.cpp's names for tensors to transformers'. A name that has no counterpart is kept, so
// that loading refuses it.
#pragma once

#include <string>
#include <string_view>

namespace plexus::gguf {

// `prefix` is what the names of the backbone's tensors are to start with.
std::string DecoderTensorName(std::string_view architecture, std::string_view prefix,
                              std::string_view name);

// `architecture` is the decoder's: the families use some names for different tensors.
std::string ProjectorTensorName(std::string_view architecture, std::string_view name);

}  // namespace plexus::gguf
