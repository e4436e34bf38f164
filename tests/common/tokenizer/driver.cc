// Runs the tokenizer for the Python tests, and times it by hand.
//
//   tokenizer_driver MODE TOKENIZER_JSON_OR_GGUF
//
//   trusted, untrusted  Reads texts, one a line in hexadecimal, and prints a line of ids for each.
//   bytes               Prints each token's bytes in hexadecimal, one token a line.
//   prefix              Prints the ids that go before a prompt.
//   benchmark           Prints the time to load, and to encode texts of growing size.

#include <ctime>
#include <iostream>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "common/base/file.h"
#include "common/checkpoint/gguf/vocabulary.h"
#include "common/tokenizer/tokenizer.h"

namespace plexus {
namespace {

// Processor time, which other load on the machine disturbs less than it does the wall clock.
double MillisecondsSince(std::clock_t start) {
  return 1000.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
}

absl::Status EncodeLines(const Tokenizer& tokenizer, bool untrusted) {
  for (std::string line; std::getline(std::cin, line);) {
    MarkedText text;
    if (!absl::HexStringToBytes(line, &text.text)) return Invalid("a line is not hexadecimal");
    if (untrusted && !text.text.empty()) text.untrusted = {{0, text.text.size()}};
    ASSIGN_OR_RETURN(const std::vector<TokenId> ids, tokenizer.Encode(text));
    std::cout << absl::StrJoin(ids, " ") << '\n';
  }
  return absl::OkStatus();
}

// Draws from `units` at random until the text has `size` bytes.
std::string Draw(const std::vector<std::string_view>& units, size_t size) {
  std::mt19937 random(1);
  std::string text;
  while (text.size() < size) text += units[random() % units.size()];
  text.resize(size);
  return text;
}

absl::Status Benchmark(const Tokenizer& tokenizer) {
  const std::vector<std::pair<std::string_view, std::vector<std::string_view>>> kinds = {
      {"paragraph",
       {" the", " of", " harbour", " lights", " were", " slowly", " fading,", " and", " nobody",
        " remembered", " 1984", " why.", " Afterwards", " it's", " uncharacteristically"}},
      {"one letter", {"a"}},
      {"spaces", {" "}}};
  for (const auto& [name, units] : kinds) {
    for (const size_t size : {250'000, 500'000, 1'000'000, 10'000'000}) {
      const MarkedText text{Draw(units, size)};
      const std::clock_t start = std::clock();
      ASSIGN_OR_RETURN(const std::vector<TokenId> ids, tokenizer.Encode(text));
      absl::PrintF("%-10s %8d bytes %8d tokens %8.1f ms\n", name, size, ids.size(),
                   MillisecondsSince(start));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadJson(std::string_view path) {
  if (!path.ends_with(".gguf")) return ReadTextFile(path);
  ASSIGN_OR_RETURN(const gguf::GgufFile file, gguf::GgufFile::Open(path));
  ASSIGN_OR_RETURN(gguf::Vocabulary vocabulary, gguf::Vocabulary::Read(file));
  ASSIGN_OR_RETURN(TextAssets assets, gguf::ReadTextAssets(file, std::move(vocabulary)));
  return std::move(assets.tokenizer_json);
}

absl::Status Run(std::string_view mode, const char* path) {
  ASSIGN_OR_RETURN(const std::string json, ReadJson(path));
  const std::clock_t start = std::clock();
  ASSIGN_OR_RETURN(const auto tokenizer, Tokenizer::FromJson(json));
  if (mode == "benchmark") {
    absl::PrintF("loaded in %.1f ms\n", MillisecondsSince(start));
    return Benchmark(*tokenizer);
  }
  if (mode == "trusted" || mode == "untrusted") return EncodeLines(*tokenizer, mode != "trusted");
  if (mode == "prefix") {
    std::cout << absl::StrJoin(tokenizer->prompt_prefix(), " ") << '\n';
    return absl::OkStatus();
  }
  if (mode != "bytes") return Invalid("there is no mode \"%s\"", mode);
  for (TokenId id = 0; id < tokenizer->size(); ++id) {
    std::cout << absl::BytesToHexString(tokenizer->Bytes(id)) << '\n';
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace plexus

int main(int argc, char** argv) {
  std::ios::sync_with_stdio(false);
  const absl::Status status = argc == 3 ? plexus::Run(argv[1], argv[2])
                                        : plexus::Invalid("usage: tokenizer_driver MODE FILE");
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
