// Usage: mutate PARSER TRIALS FILE...
//
// Gives a parser each file, which it must accept, and then seeded damaged copies. Prints how many
// of those it accepted.
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "common/base/file.h"
#include "tests/fuzz/parsers.h"

namespace {

void Damage(std::string& text, const std::string& other, std::mt19937& random) {
  constexpr const char* kNumbers[] = {"0", "-1", "65536", "2147483648", "9223372036854775807"};
  const size_t place = random() % (text.size() + 1);
  const size_t length = size_t{1} << random() % 6;
  const size_t digit = text.find_first_of("0123456789", place);
  switch (random() % 5) {
    case 0:
      text.replace(place, 1, 1, static_cast<char>(random()));
      break;
    case 1:
      text.replace(place, length, length, random() % 2 == 0 ? '\0' : '\xff');
      break;
    case 2:
      text.erase(place, length);
      break;
    case 3:
      text.insert(place, other, random() % (other.size() + 1), length);
      break;
    default:
      if (digit < text.size()) text.replace(digit, 1, kNumbers[random() % std::size(kNumbers)]);
  }
}

}  // namespace

int main(int argc, char** argv) {
  QCHECK(argc > 3) << "usage: mutate PARSER TRIALS FILE...";
  const plexus::fuzz::Parser parse = plexus::fuzz::FindParser(argv[1]);
  std::vector<std::string> seeds;
  for (int i = 3; i < argc; ++i) {
    seeds.push_back(plexus::ReadFile(argv[i]).value());
    QCHECK(parse(seeds.back())) << argv[i] << " was refused";
  }
  std::mt19937 random(1);
  int accepted = 0;
  for (int trials = std::stoi(argv[2]); trials > 0; --trials) {
    std::string input = seeds[random() % seeds.size()];
    do {
      Damage(input, seeds[random() % seeds.size()], random);
    } while (random() % 2 == 0);
    accepted += static_cast<int>(parse(input));
  }
  std::cout << accepted << "\n";
}
