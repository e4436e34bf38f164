// Kinds of flag that many commands have.
#pragma once

#include <CLI/CLI.hpp>
#include <map>
#include <string>
#include <vector>

namespace plexus::cli {

// An option whose value is one of a few names.
template <typename T>
CLI::Option* AddChoice(CLI::App& command, const std::string& name, T& value,
                       const std::map<std::string, T>& choices, const std::string& help) {
  std::vector<std::string> names;
  names.reserve(choices.size());
  for (const auto& choice : choices) names.push_back(choice.first);
  const auto assign = [&value, choices](const std::string& chosen) { value = choices.at(chosen); };
  return command.add_option_function<std::string>(name, assign, help)
      ->transform(CLI::IsMember(names, CLI::ignore_case));
}

template <typename T>
void AddSize(CLI::App& command, const char* name, T& value, const char* help) {
  command.add_option(name, value, help)
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->type_name("SIZE");
}

inline void AddSeconds(CLI::App& command, const char* name, double& value, double least,
                       const char* help) {
  command.add_option(name, value, help)->check(CLI::Range(least, 1e7))->capture_default_str();
}

template <typename T>
CLI::Option* AddCount(CLI::App& command, const char* name, T& value, int least, int most,
                      const char* help) {
  return command.add_option(name, value, help)
      ->check(CLI::Range(least, most))
      ->capture_default_str();
}

// May be repeated, or have commas between its values.
inline CLI::Option* AddList(CLI::App& command, const char* name, std::vector<std::string>& values,
                            const char* help) {
  return command.add_option(name, values, help)
      ->delimiter(',')
      ->allow_extra_args(false)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

}  // namespace plexus::cli
